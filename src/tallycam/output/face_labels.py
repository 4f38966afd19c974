"""Names on a group photo, placed so that none covers a face or another name."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from tallycam.boxes import Floats, Pixels, centres, sizes
from tallycam.media.frame import rescale
from tallycam.output.pictures import MIN_TEXT_PX, BoxLabel, draw_labels, render_tag, text_size_px

_ENLARGEMENTS, _MAX_SIDE_PX = (1.5, 2, 3), 4096
_MAX_DISTANCE = 5  # How far a name may be from its face, in heights of the name.
_GAP_PX = 2


def draw_names(pixels: Pixels, labels: Sequence[BoxLabel]) -> Pixels:
    """If the names do not fit, they shrink, then the picture is enlarged, and last some go into a strip below it."""
    named_labels = [label for label in labels if label.text]
    boxes = np.array([label.xyxy for label in labels], float).reshape(-1, 4)
    usual_px, smaller_px = text_size_px(pixels), max(MIN_TEXT_PX, round(0.7 * text_size_px(pixels)))
    larger = [scale for scale in _ENLARGEMENTS if scale * max(pixels.shape) <= _MAX_SIDE_PX]
    for scale, size_px in [(1, usual_px), (1, smaller_px), *((scale, smaller_px) for scale in larger)]:
        tags = [render_tag(label.text, label.colour, size_px) for label in named_labels]
        faces = [label.xyxy * scale for label in named_labels]
        places = place_tags(
            faces, [tag.shape[1::-1] for tag in tags], boxes * scale, np.array(pixels.shape[1::-1]) * scale
        )
        if all(place is not None for place in places):
            break
    picture = draw_labels(
        rescale(pixels, scale), [replace(label, xyxy=label.xyxy * scale, text="") for label in labels]
    )
    picture, corners = _add_overflow_strip(picture, places, tags)
    for label, face, corner, tag in zip(named_labels, faces, corners, tags, strict=True):
        middle = corner + np.array(tag.shape[1::-1]) // 2
        edge = middle.clip(face[:2], face[2:]).round().astype(int).tolist()
        cv2.line(picture, middle.tolist(), edge, label.colour, max(1, size_px // 10), cv2.LINE_AA)
        cv2.circle(picture, edge, max(2, size_px // 5), label.colour, -1, cv2.LINE_AA)
    for (left, top), tag in zip(corners, tags, strict=True):
        picture[top : top + tag.shape[0], left : left + tag.shape[1]] = tag
    return picture


def place_tags(
    faces: Sequence[Floats], tag_sizes: Sequence[Sequence[int]], boxes: Floats, picture_size: Floats
) -> list[Floats | None]:
    """For each face, the nearest box for its tag that is clear of all `boxes` and of the other tags, if any."""
    occupied, places = boxes, list[Floats | None]([None] * len(faces))
    for index in sorted(range(len(faces)), key=lambda index: (faces[index][1], faces[index][0])):
        size = np.array(tag_sizes[index])
        corners = _candidate_corners(faces[index], size).clip(0, np.floor(picture_size) - size - 1).round()
        options = np.hstack([corners, corners + size])[(corners >= 0).all(axis=1)]
        is_clear = options[:, None, :2] >= occupied[:, 2:] + _GAP_PX
        is_clear |= options[:, None, 2:] <= occupied[:, :2] - _GAP_PX
        if (free := np.flatnonzero(np.all(is_clear.any(axis=2), axis=1))).size:
            places[index] = options[free[0]]
            occupied = np.vstack([occupied, options[free[0]]])
    return places


def _candidate_corners(face: Floats, size: Floats) -> Floats:
    """Top left corners for a tag, best first: above the face, below it, beside it, and then further off."""
    (middle_x, middle_y), slide = centres(face) - size / 2, (size[0] + sizes(face)[0]) / 4
    corners = []
    for distance in _GAP_PX + 1 + np.arange(2 * _MAX_DISTANCE) * (size[1] + _GAP_PX + 1) / 2:
        for y in (face[1] - size[1] - distance, face[3] + distance):
            corners += [(middle_x + step * slide, y) for step in (0, -0.5, 0.5, -1, 1, -1.5, 1.5)]
        corners += [(face[2] + distance, middle_y), (face[0] - size[0] - distance, middle_y)]
    return np.array(corners)


def _add_overflow_strip(
    picture: Pixels, places: Sequence[Floats | None], tags: Sequence[Pixels]
) -> tuple[Pixels, list[Floats]]:
    """The picture with room for the tags that have no place, and each tag's top left corner."""
    (height, width), corners = picture.shape[:2], []
    left, top, bottom = 0, height + _GAP_PX, height
    for place, tag in zip(places, tags, strict=True):
        if place is not None:
            corners.append(place[:2].astype(int))
            continue
        if left and left + tag.shape[1] > width:
            left, top = 0, bottom + _GAP_PX
        corners.append(np.array([left, top]))
        width, bottom, left = max(width, tag.shape[1]), top + tag.shape[0], left + tag.shape[1] + 2 * _GAP_PX
    return np.pad(picture, ((0, bottom - height), (0, width - picture.shape[1]), (0, 0))), corners
