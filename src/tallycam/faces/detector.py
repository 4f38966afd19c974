"""What the face reader needs from a face detector."""

from typing import Protocol

from tallycam.boxes import Faces, Pixels
from tallycam.media.frame import Frame
from tallycam.tracking.detector import Detector


class FaceDetector(Detector, Protocol):
    @property
    def clear_score(self) -> float:
        """The score of a face that is upright and in plain view."""

    def detect(self, frame: Frame) -> Faces: ...

    def refine(self, pixels: Pixels, faces: Faces) -> Faces:
        """Examine again the faces that will be recognised, for better landmarks and a score of 0 for a non-face."""
