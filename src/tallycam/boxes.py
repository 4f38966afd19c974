"""Boxes, and the column-wise type that carries them between stages."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Pixels = NDArray[Any]
"""8-bit, (height, width, 3) in BGR order, or (height, width) when grey."""


class Region(NamedTuple):
    """A rectangle of whole pixels."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    def covers(self, other: "Region") -> bool:
        return (
            min(other.left - self.left, other.top - self.top, self.right - other.right, self.bottom - other.bottom) >= 0
        )

    def crop(self, pixels: Pixels) -> Pixels:
        return pixels[self.top : self.bottom, self.left : self.right]


@dataclass(frozen=True)
class Detections:
    """What a detector found in one picture. Index it with a mask or with row numbers."""

    xyxy: Floats  # (n, 4): left, top, right, bottom
    score: Floats  # (n,), from 0 to 1
    class_name: NDArray[np.str_]  # (n,)

    def __len__(self) -> int:
        return len(self.score)

    def __getitem__(self, rows: Mask | Ints | slice) -> Self:
        return type(self)(*(getattr(self, column.name)[rows] for column in fields(self)))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, column.name) for part in parts]) for column in fields(cls)))

    def to_source(self, scale: float, left: float = 0, top: float = 0) -> Self:
        """Map the boxes back to a picture that was cropped at (`left`, `top`) and then resized by `scale`."""
        return replace(self, xyxy=self.xyxy / scale + (left, top, left, top))

    def nms(self, max_iou: float) -> Self:
        """Non-maximum suppression: keep the best of each group of overlapping boxes, of any class, best first."""
        xywh = np.column_stack([self.xyxy[:, :2], sizes(self.xyxy)])
        rows = cv2.dnn.NMSBoxes(xywh, self.score, 0.0, max_iou)  # type: ignore[arg-type]
        return self[np.asarray(rows, dtype=np.intp)]


@dataclass(frozen=True)
class EmbeddedDetections(Detections):
    embedding: Floats  # (n, any): unit vectors, near each other for boxes that look alike


@dataclass(frozen=True)
class Faces(Detections):
    landmarks: Floats  # (n, 5, 2): the eyes, the nose and the mouth's corners, each pair from the picture's left

    @classmethod
    def create(cls, xyxy: Floats, score: Floats, landmarks: Floats) -> Self:
        return cls(xyxy, score, np.full(len(score), "face"), landmarks)

    def to_source(self, scale: float, left: float = 0, top: float = 0) -> Self:
        return replace(super().to_source(scale, left, top), landmarks=self.landmarks / scale + (left, top))

    def drop_nested(self) -> Self:
        """Drop each box that lies within a better one, since it is a part of that face. Rows must be best first."""
        return self[~any_per_row(np.tril(containment(self.xyxy, self.xyxy) > 0.8, -1))]


def normalise(vectors: Floats) -> Floats:
    """Scale each vector to length 1."""
    scaled: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
    return scaled


def any_per_row(pairs: Mask) -> Mask:
    """Return which rows of an (n, m) table hold at least one True."""
    return np.asarray(pairs.any(axis=1))


def sizes(xyxy: Floats) -> Floats:
    return xyxy[..., 2:] - xyxy[..., :2]


def areas(xyxy: Floats) -> Floats:
    size = sizes(xyxy)
    return size[..., 0] * size[..., 1]


def centres(xyxy: Floats) -> Floats:
    return (xyxy[..., :2] + xyxy[..., 2:]) / 2


def bottom_centres(xyxy: Floats) -> Floats:
    """Return the points where road users touch the road."""
    return np.stack([(xyxy[..., 0] + xyxy[..., 2]) / 2, xyxy[..., 3]], axis=-1)


def to_xyxy(centre: Floats, size: Floats) -> Floats:
    """Make boxes from their centres and sizes."""
    return np.concatenate([centre - size / 2, centre + size / 2], axis=-1)


def intersection_areas(first: Floats, second: Floats) -> Floats:
    """The (n, m) areas that each box of `first` shares with each of `second`."""
    width = np.minimum(first[:, None, 2], second[:, 2]) - np.maximum(first[:, None, 0], second[:, 0])
    height = np.minimum(first[:, None, 3], second[:, 3]) - np.maximum(first[:, None, 1], second[:, 1])
    shared: Floats = np.maximum(width, 0) * np.maximum(height, 0)
    return shared


def iou(first: Floats, second: Floats) -> Floats:
    """The (n, m) intersections over unions."""
    shared = intersection_areas(first, second)
    return shared / np.maximum(areas(first)[:, None] + areas(second) - shared, 1e-9)


def containment(first: Floats, second: Floats) -> Floats:
    """The (n, m) shares of each box of `first` that lie within each of `second`."""
    return intersection_areas(first, second) / np.maximum(areas(first), 1e-9)[:, None]
