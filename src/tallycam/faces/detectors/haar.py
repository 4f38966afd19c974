"""Viola-Jones: OpenCV's Haar cascades for faces and for eyes."""

import threading
from dataclasses import replace

import cv2
import numpy as np

from tallycam.boxes import Faces, Floats, Pixels, sizes, to_xyxy
from tallycam.faces.align import square_boxes, square_crops
from tallycam.faces.detectors.landmarks import MEAN_EYE_POSITIONS, landmarks_from_boxes, landmarks_from_eyes
from tallycam.media.frame import Frame, rescale
from tallycam.nets.assets import fetch_model_files
from tallycam.tracking.detector import DetectorConfig

_MAX_PIXELS = 2_200_000  # Larger pictures are searched at this size.
_SCALE_STEP = 1.15
_FACE_IN_WINDOW = (0.8, 1.04)  # The cascade's window is square; other detectors' boxes, and labels, are not.
_EYE_SEARCH_PX = 144
_MAX_EYE_OFFSET = 0.13  # From an eye's usual position, as a share of the face's height.


class Haar:
    """Runs on the processor whatever the device."""

    name = "haar"
    config = DetectorConfig(start_score=0.8, interval_s=0.4)
    clear_score = 0.88

    def __init__(self, device: str = "") -> None:
        self.models = fetch_model_files(self.name)
        # Read here, since OpenCV cannot open every path on every system.
        self._faces, self._eyes = (_cascade(model.path.read_text()) for model in self.models)
        self._lock = threading.Lock()  # Cameras share a detector, and a cascade searches one picture at a time.

    def detect(self, frame: Frame) -> Faces:
        scale = min(1.0, (_MAX_PIXELS / (frame.bounds.width * frame.bounds.height)) ** 0.5)
        # OpenCV skips windows of low contrast, and so most dark faces in dim light, unless the contrast is raised. That
        # is done locally, since one plain wall would dominate the whole picture's histogram.
        grey = cv2.createCLAHE(4, (4, 4)).apply(rescale(frame.grey, scale))
        with self._lock:
            boxes, neighbours = self._faces.detectMultiScale2(grey, _SCALE_STEP, 1)
        xywh, votes = np.reshape(boxes, (-1, 4)) / scale, np.ravel(neighbours)
        xyxy = to_xyxy(xywh[:, :2] + xywh[:, 2:] / 2, xywh[:, 2:] * _FACE_IN_WINDOW)
        return Faces.create(xyxy, votes / (votes + 1), landmarks_from_boxes(xyxy)).nms(0.3).drop_nested()

    def refine(self, pixels: Pixels, faces: Faces) -> Faces:
        """Place the landmarks by the eyes where both are found, and otherwise by the box."""
        eyes = self.eyes(pixels, faces.xyxy)
        has_both = np.isfinite(eyes).all(axis=(1, 2), keepdims=True)
        return replace(faces, landmarks=np.where(has_both, landmarks_from_eyes(eyes), landmarks_from_boxes(faces.xyxy)))

    def eyes(self, pixels: Pixels, xyxy: Floats) -> Floats:
        """(n, 2, 2): the centres of each face's eyes from the picture's left; NaN for one that is not found."""
        windows, eyes = square_boxes(xyxy), np.full((len(xyxy), 2, 2), np.nan)
        for pair, crop in zip(eyes, square_crops(pixels, windows, _EYE_SEARCH_PX), strict=True):
            upper = cv2.cvtColor(crop[_EYE_SEARCH_PX // 8 : _EYE_SEARCH_PX * 5 // 8], cv2.COLOR_BGR2GRAY)
            with self._lock:
                xywh = np.reshape(self._eyes.detectMultiScale(upper, 1.1, 1, maxSize=(54, 54)), (-1, 4))
            positions = (xywh[:, :2] + xywh[:, 2:] / 2 + (0, _EYE_SEARCH_PX // 8)) / _EYE_SEARCH_PX
            for eye, mean_position in zip(pair, MEAN_EYE_POSITIONS, strict=True):
                distances = np.linalg.norm(positions - mean_position, axis=1)
                if distances.min(initial=1) < _MAX_EYE_OFFSET:
                    eye[:] = positions[distances.argmin()]
        return np.asarray(windows[:, None, :2] + eyes * sizes(windows)[:, None])


def _cascade(text: str) -> cv2.CascadeClassifier:
    cascade, file = cv2.CascadeClassifier(), cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
    cascade.read(file.getFirstTopLevelNode())
    return cascade
