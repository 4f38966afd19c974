"""A skin-colour prefilter, which limits the area that any face detector searches."""

import cv2
import numpy as np

from tallycam.boxes import Faces, Pixels, Region
from tallycam.faces.detector import FaceDetector
from tallycam.media.frame import Frame, rescale

_WORKING_PIXELS = 40_000
# Skin of every tone has much the same hue, and differs in brightness. The usual fixed box in Cr and Cb shuts out dark
# skin, whose colour differences shrink with its brightness; hue and saturation do not.
_HUES = (-20, 25)  # OpenCV's half degrees around red
_SATURATIONS = (18, 235)
_DARKEST = 16
_MIN_COLOUR_SHARE = 0.02  # A picture with less colour than this share says nothing of where skin is.
_MARGIN = 0.3  # of a patch's shorter side: a detector needs to see a face's outline too
_MAX_SEARCH_SHARE = 0.8  # If the regions cover more of the picture than this, searching all of it is as quick.


def skin_regions(pixels: Pixels) -> list[Region]:
    """Separate rectangles around all that has the colour of skin; the whole picture if it is grey."""
    height, width = pixels.shape[:2]
    small = rescale(pixels, min(1.0, (_WORKING_PIXELS / (width * height)) ** 0.5))
    hue, saturation, value = cv2.split(cv2.cvtColor(small, cv2.COLOR_BGR2HSV))
    coloured = (saturation >= _SATURATIONS[0]) & (value >= _DARKEST)
    skin = coloured & (saturation <= _SATURATIONS[1]) & ((hue >= 180 + _HUES[0]) | (hue <= _HUES[1]))
    patches = _rectangles(cv2.morphologyEx(skin.view(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8)))
    search_mask = np.zeros(skin.shape, np.uint8)
    for patch in patches:
        margin = 3 + int(_MARGIN * min(patch.width, patch.height))
        left, top = max(0, patch.left - margin), max(0, patch.top - margin)
        search_mask[top : patch.bottom + margin, left : patch.right + margin] = 1
    regions = _rectangles(search_mask)
    search_area = sum(region.width * region.height for region in regions)
    if coloured.mean() < _MIN_COLOUR_SHARE or search_area > _MAX_SEARCH_SHARE * skin.size:
        return [Region(0, 0, width, height)]
    steps = (width / skin.shape[1], height / skin.shape[0]) * 2
    return [Region(*(round(edge * step) for edge, step in zip(region, steps, strict=True))) for region in regions]


def _rectangles(mask: Pixels) -> list[Region]:
    blobs = cv2.connectedComponentsWithStats(mask)[2][1:, :4].tolist()
    return [Region(left, top, left + width, top + height) for left, top, width, height in blobs]


class SkinPrefilter:
    """Runs another detector on only the parts of the picture around skin."""

    PREFIX = "skin+"

    def __init__(self, detector: FaceDetector) -> None:
        self._detector, self.name = detector, self.PREFIX + detector.name
        self.models, self.config, self.clear_score = detector.models, detector.config, detector.clear_score

    def detect(self, frame: Frame) -> Faces:
        faces = [Faces.create(np.empty((0, 4)), np.empty(0), np.empty((0, 5, 2)))]
        for region in skin_regions(frame.pixels):
            part = Frame(np.ascontiguousarray(region.crop(frame.pixels)), frame.time_s)
            faces.append(self._detector.detect(part).to_source(1, region.left, region.top))
        return Faces.concatenate(faces).nms(0.3)

    def refine(self, pixels: Pixels, faces: Faces) -> Faces:
        return self._detector.refine(pixels, faces)
