"""The models, which the cameras share."""

import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
from sqlalchemy import select

from tallycam.attendance.face_models import FaceModels
from tallycam.boxes import Detections
from tallycam.faces.liveness.mesh import FaceMesh
from tallycam.learn.rcnn import model as rcnn
from tallycam.live.config_schema import CameraRole
from tallycam.media.frame import Frame
from tallycam.objects.methods import DETECTORS, load_road_detector
from tallycam.store.rows import read_fact
from tallycam.store.site import Site
from tallycam.store.tables import learned
from tallycam.tracking.detector import Detector
from tallycam.tracking.single_image import detect_in_image


class CameraModels:
    """`register` has the faces, and `folder` is the site's, which has any detectors that were trained in it."""

    def __init__(self, register: Site, folder: Path, device: str) -> None:
        self._site, self._folder, self._device = register, folder, device
        self._loading = threading.Lock()
        self._detectors: dict[str, Detector] = {}
        self._faces: dict[CameraRole, tuple[object, FaceModels]] = {}
        self._mesh: FaceMesh | None = None

    def road_detector(self, name: str | None) -> Detector:
        name = name or DETECTORS.default
        with self._loading:
            detector = self._detectors.get(name) or _LiveDetector(load_road_detector(name, self._device, self._folder))
            if detector.models:  # One that needs no model learns its own camera's road.
                self._detectors[name] = detector
            return detector

    def faces(self, role: CameraRole) -> FaceModels:
        """Those of the site as it is now: after `reembed`, the earlier ones could not read its templates.

        Doors share one copy and rooms another, so that no challenge waits behind a hall full of faces.
        """
        with self._site.reading() as db:
            state = read_fact(db, "detector"), read_fact(db, "recogniser"), db.scalar(select(learned.c.sealed))
        if role not in self._faces or self._faces[role][0] != state:
            with self._loading:
                if role not in self._faces or self._faces[role][0] != state:
                    finder = (
                        str(rcnn.site_model_path(self._folder, state[0], True)) if state[0] in rcnn.METHODS else None
                    )
                    self._faces[role] = state, FaceModels.load(self._site, finder, None, self._device)
        return self._faces[role][1]

    def mesh(self) -> FaceMesh:
        with self._loading:
            self._mesh = self._mesh or FaceMesh(self._device)
            return self._mesh


class _LiveDetector:
    """A detector that has `follow` read no frames ahead: on a live camera, those have not happened yet."""

    def __init__(self, detector: Detector) -> None:
        self._detector, self.name, self.models = detector, detector.name, detector.models
        self.config = replace(detector.config, threads=0)
        if detector.models:  # Nets load at their first use, and a camera would drop its frames meanwhile.
            detect_in_image(detector, Frame(np.zeros((288, 512, 3), np.uint8)))

    def detect(self, frame: Frame) -> Detections:
        return self._detector.detect(frame)
