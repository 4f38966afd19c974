"""Sharing face models between kiosks, and decoding the frames that browsers send."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from tallycam.attendance.face_model_cache import FaceModelCache
from tallycam.boxes import Pixels
from tallycam.errors import TallycamError
from tallycam.settings import DEFAULT_DEVICE
from tallycam.store.site import Site

_FRAME_SIDES_PX = range(64, 2049)
_POOL_SIZE = 2  # One copy already uses every core. A second lets frames be answered while the first saves a mark.


@dataclass
class PooledModels:
    cache: FaceModelCache
    borrowers: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)

    @contextmanager
    def released(self) -> Iterator[None]:
        """Let other threads use the models while this one waits."""
        self.lock.release()
        try:
            yield
        finally:
            self.lock.acquire()


class ModelPool:
    """Each copy of the models serves one thread at a time. Further borrowers share it, frame by frame."""

    def __init__(self, site: Site) -> None:
        self._copies = [PooledModels(FaceModelCache(site, DEFAULT_DEVICE)) for _ in range(_POOL_SIZE)]
        self._lock = threading.Lock()

    @contextmanager
    def borrowed(self) -> Iterator[PooledModels]:
        """The first copy wins a tie, so the second is loaded only when two kiosks are in use at once."""
        with self._lock:
            models = min(self._copies, key=lambda copy: copy.borrowers)
            models.borrowers += 1
        try:
            with models.lock:
                yield models
        finally:
            with self._lock:
                models.borrowers -= 1


def decode_webcam_frame(jpeg: bytes) -> Pixels:
    with (
        suppress(OSError, ValueError, Image.DecompressionBombError),
        Image.open(io.BytesIO(jpeg), "r", ["JPEG"]) as image,
    ):
        if all(side in _FRAME_SIDES_PX for side in image.size):
            return np.ascontiguousarray(np.asarray(image.convert("RGB"))[..., ::-1])
    raise TallycamError(f"A frame is a JPEG with sides of {_FRAME_SIDES_PX[0]} to {_FRAME_SIDES_PX[-1]} pixels.")
