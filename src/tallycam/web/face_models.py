"""Face models that stay loaded between a camera's frames, and the frames that browsers send."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image
from sqlalchemy import func, select

from tallycam.attendance.site_methods import SiteMethods
from tallycam.boxes import Pixels
from tallycam.errors import TallycamError
from tallycam.faces.liveness.mesh import FaceMesh
from tallycam.settings import DEFAULT_DEVICE
from tallycam.store.rows import read_fact
from tallycam.store.site import Site
from tallycam.store.tables import learned

_FRAME_SIDES_PX = range(64, 2049)


@dataclass
class Models:
    methods: SiteMethods
    made_for: object

    @cached_property
    def mesh(self) -> FaceMesh:
        return FaceMesh(DEFAULT_DEVICE)


class ModelPool:
    """A set of models serves one thread at a time, so there are as many as are needed at once."""

    def __init__(self, site: Site) -> None:
        self._site, self._idle = site, list[Models]()

    @contextmanager
    def borrowed(self) -> Iterator[Models]:
        with self._site.reading() as db:
            lesson_learned = db.scalar(select(func.substr(learned.c.sealed, 1, 16)))
            wanted = (read_fact(db, "detector"), read_fact(db, "recogniser"), lesson_learned)
        models = None
        with suppress(IndexError):
            models = self._idle.pop()
        if models is None or models.made_for != wanted:
            models = Models(SiteMethods.of(self._site, None, None, DEFAULT_DEVICE), wanted)
        try:
            yield models
        finally:
            self._idle.append(models)


def camera_pixels(jpeg: bytes) -> Pixels:
    with (
        suppress(OSError, ValueError, Image.DecompressionBombError),
        Image.open(io.BytesIO(jpeg), "r", ["JPEG"]) as image,
    ):
        if all(side in _FRAME_SIDES_PX for side in image.size):
            return np.ascontiguousarray(np.asarray(image.convert("RGB"))[..., ::-1])
    raise TallycamError(f"A frame is a JPEG with sides of {_FRAME_SIDES_PX[0]} to {_FRAME_SIDES_PX[-1]} pixels.")
