"""The models that the cameras share."""

import threading
from dataclasses import replace
from pathlib import Path

import numpy as np

from tallycam.attendance.face_model_cache import FaceModelCache
from tallycam.attendance.face_models import FaceModels
from tallycam.boxes import Detections
from tallycam.faces.liveness.mesh import FaceMesh
from tallycam.live.config_schema import CameraRole
from tallycam.media.frame import Frame
from tallycam.objects.methods import DETECTORS, load_road_detector
from tallycam.store.site import Site
from tallycam.tracking.detector import Detector
from tallycam.tracking.single_image import detect_in_image


class CameraModels:
    """`register` holds the faces. `folder` is the site's folder, which holds any detectors that were trained there."""

    def __init__(self, register: Site, folder: Path, device: str) -> None:
        self._folder, self._device = folder, device
        self._loading = threading.Lock()
        self._detectors: dict[str, Detector] = {}
        # Doors share one copy and rooms another, so that a challenge never waits for a room's scan.
        self._faces: dict[CameraRole, FaceModelCache] = {
            "door": FaceModelCache(register, device, folder),
            "room": FaceModelCache(register, device, folder),
        }

    def get_road_detector(self, name: str | None) -> Detector:
        name = name or DETECTORS.default
        with self._loading:
            detector = self._detectors.get(name) or _LiveDetector(load_road_detector(name, self._device, self._folder))
            if detector.models:  # A detector without a model learns one camera's background, so it is not shared.
                self._detectors[name] = detector
            return detector

    def get_face_models(self, role: CameraRole) -> FaceModels:
        return self._faces[role].get_models()

    def get_mesh(self) -> FaceMesh:
        return self._faces["door"].get_mesh()


class _LiveDetector:
    """A detector that stops `follow` from reading ahead, which on a live camera would mean waiting for frames."""

    def __init__(self, detector: Detector) -> None:
        self._detector, self.name, self.models = detector, detector.name, detector.models
        self.config = replace(detector.config, threads=0)
        if detector.models:  # Load the network now, or the camera would drop frames during its first use.
            detect_in_image(detector, Frame(np.zeros((288, 512, 3), np.uint8)))

    def detect(self, frame: Frame) -> Detections:
        return self._detector.detect(frame)
