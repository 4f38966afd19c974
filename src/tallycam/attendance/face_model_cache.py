"""Keeping a site's face models loaded in a program that runs for a long time."""

import threading
from pathlib import Path

from sqlalchemy import func, select

from tallycam.attendance.face_models import FaceModels
from tallycam.faces.liveness.mesh import FaceMesh
from tallycam.learn.rcnn import model as rcnn
from tallycam.store.rows import read_fact
from tallycam.store.site import Site
from tallycam.store.tables import learned

_LOAD_LOCK = threading.Lock()  # All caches share it, so that two do not download the same model at once.
_VERSION_BYTES = 16  # Each encrypted value begins with a new random nonce, so its start identifies it.


class FaceModelCache:
    """One copy of a site's face models, loaded on first use.

    `detector_folder` is the site folder that holds any trained detectors, if that is not the folder of `site`.
    """

    def __init__(self, site: Site, device: str, detector_folder: Path | None = None) -> None:
        self._site, self._device, self._detector_folder = site, device, detector_folder
        self._entry: tuple[object, FaceModels] | None = None  # the site's version, and the models for it
        self._mesh: FaceMesh | None = None

    def get_models(self) -> FaceModels:
        """The site's current models. They are reloaded after `reembed`, and when the recogniser has been retrained."""
        with self._site.reading() as db:
            detector = read_fact(db, "detector")
            trained_state = db.scalar(select(func.substr(learned.c.sealed, 1, _VERSION_BYTES)))
            version = (detector, read_fact(db, "recogniser"), trained_state)
        if (entry := self._entry) and entry[0] == version:
            return entry[1]
        with _LOAD_LOCK:
            if self._entry is None or self._entry[0] != version:
                self._entry = version, FaceModels.load(self._site, self._find_detector(detector), None, self._device)
            return self._entry[1]

    def get_mesh(self) -> FaceMesh:
        if self._mesh is None:
            with _LOAD_LOCK:
                self._mesh = self._mesh or FaceMesh(self._device)
        return self._mesh

    def _find_detector(self, name: str | None) -> str | None:
        """The file of a trained detector in `detector_folder`, or None to load the site's detector by its name."""
        if self._detector_folder and name and name in rcnn.METHODS:
            return str(rcnn.site_model_path(self._detector_folder, name, True))
        return None
