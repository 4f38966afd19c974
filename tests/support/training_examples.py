"""Drawn pictures with known boxes, for teaching a detector."""

import numpy as np

from tallycam.learn.jde.examples import TrainingExample


def scattered(seed, size=(160, 96), boxes=4):
    """Bright boxes on black."""
    random = np.random.default_rng(seed)
    corner = random.uniform(0, np.subtract(size, 42), (boxes, 2)).round()
    xyxy = np.hstack([corner, corner + random.integers(10, 40, (boxes, 2))])
    pixels = np.zeros((*size[::-1], 3), np.uint8)
    for left, top, right, bottom in xyxy.astype(int):
        pixels[top:bottom, left:right] = 255
    return TrainingExample(pixels, xyxy, np.arange(boxes) % 2, np.arange(boxes))
