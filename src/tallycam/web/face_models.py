"""Face models that stay loaded between a camera's frames, and the frames that browsers send."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from PIL import Image
from sqlalchemy import func, select

from tallycam.attendance.face_models import FaceModels
from tallycam.boxes import Pixels
from tallycam.errors import TallycamError
from tallycam.faces.liveness.mesh import FaceMesh
from tallycam.settings import DEFAULT_DEVICE
from tallycam.store.rows import read_fact
from tallycam.store.site import Site
from tallycam.store.tables import learned

_FRAME_SIDES_PX = range(64, 2049)
_MAX_SETS = 2  # One already uses every core. A second lets frames be answered while the first saves a mark.


@dataclass
class Models:
    methods: FaceModels
    borrowers: int = 0
    turn: threading.Lock = field(default_factory=threading.Lock)

    @cached_property
    def mesh(self) -> FaceMesh:
        return FaceMesh(DEFAULT_DEVICE)

    @contextmanager
    def released(self) -> Iterator[None]:
        """Others may use them while their borrower waits."""
        self.turn.release()
        try:
            yield
        finally:
            self.turn.acquire()


class ModelPool:
    """A set of models serves one thread at a time, and further borrowers take turns with it, frame by frame."""

    def __init__(self, site: Site) -> None:
        self._site, self._sets, self._lock = site, list[Models](), threading.Lock()
        self._made_for: object = None

    @contextmanager
    def borrowed(self) -> Iterator[Models]:
        with self._site.reading() as db:
            lesson_learned = db.scalar(select(func.substr(learned.c.sealed, 1, 16)))
            wanted = (read_fact(db, "detector"), read_fact(db, "recogniser"), lesson_learned)
        with self._lock:
            if self._made_for != wanted:
                self._sets, self._made_for = [], wanted
            if len(self._sets) < _MAX_SETS and all(models.borrowers for models in self._sets):
                self._sets.append(Models(FaceModels.load(self._site, None, None, DEFAULT_DEVICE)))
            models = min(self._sets, key=lambda models: models.borrowers)
            models.borrowers += 1
        try:
            with models.turn:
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
