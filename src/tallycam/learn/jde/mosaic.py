"""Data augmentation: mosaics of four tiles, with pasted road users and changed colour and light."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from tallycam.boxes import Floats, Mask, Pixels, any_per_row, areas, centres, containment, sizes
from tallycam.learn.jde.examples import IGNORED, NO_IDENTITY, TrainingExample

SIDE_PX = 224
_ZOOM, _STRETCH = 0.45, 0.15  # as logarithms, either way
_BOX_CENTRED_CHANCE = 0.75  # The other tiles are cut anywhere, to learn the background.
_MAX_PASTED, _CANDIDATES, _SIDEWAYS_CHANCE = 6, 32, 0.2
_RECOLOUR_CHANCE = 0.5
_MIN_VISIBLE_SHARE = 0.3  # A box with less than this share in view is ignored.
_MARGIN = 0.08  # A pasted box fades out over this share of its size.


class MosaicSampler:
    def __init__(self, examples: Sequence[TrainingExample]) -> None:
        self._examples = examples
        self._boxes = np.array(
            [
                (number, row)
                for number, example in enumerate(examples)
                for row in np.flatnonzero(example.class_id != IGNORED)
            ]
        )
        self._xyxy, identity, clear = (
            np.concatenate([column(example)[example.class_id != IGNORED] for example in examples])
            for column in (lambda source: source.xyxy, lambda source: source.identity, _unoccluded)
        )
        # A parked or distant car is in many frames, so each track is weighted down by its length.
        _, identity_rows, appearances = np.unique(identity, return_inverse=True, return_counts=True)
        weight = np.sqrt(areas(self._xyxy)) / np.sqrt(np.where(identity == NO_IDENTITY, 1, appearances[identity_rows]))
        self._centred, self._pasted = weight.cumsum(), (weight * (clear + 1e-6)).cumsum()

    def sample(self, random: Generator) -> TrainingExample:
        x, y = random.integers(SIDE_PX // 5, SIDE_PX - SIDE_PX // 5, 2).tolist()
        pixels, tiles = np.empty((SIDE_PX, SIDE_PX, 3), np.uint8), []
        for left, right in ((0, x), (x, SIDE_PX)):
            for top, bottom in ((0, y), (y, SIDE_PX)):
                tile = _jitter_light(self._sample_tile(right - left, bottom - top, random), random)
                pixels[top:bottom, left:right] = tile.pixels
                tiles.append((tile.xyxy + np.array([left, top] * 2), tile.class_id, tile.identity))
        return TrainingExample(pixels, *map(np.concatenate, zip(*tiles, strict=True)))

    def _sample_tile(self, width: int, height: int, random: Generator) -> TrainingExample:
        size = np.array([width, height])
        number, row = self._boxes[self._centred.searchsorted(random.uniform(0, self._centred[-1]))]
        example = self._examples[number]
        bounds = np.array(example.pixels.shape[1::-1])
        scale = np.exp(random.uniform(-_ZOOM, _ZOOM) + random.uniform(-_STRETCH, _STRETCH, 2))
        source_size = size / scale
        if random.random() < _BOX_CENTRED_CHANCE:
            corner = centres(example.xyxy[row]) - source_size * random.uniform(0.25, 0.75, 2)
        else:
            example = self._examples[int(random.integers(len(self._examples)))]
            corner = random.random(2) * bounds - source_size / 2
        corner = corner.clip(0, (bounds - source_size).clip(0))
        example = self._paste_objects(example, np.append(corner, corner + source_size), random)
        matrix = np.column_stack([np.diag(scale), (0.5 - corner) * scale - 0.5])
        pixels = cv2.warpAffine(example.pixels, matrix, (width, height), borderValue=(114,) * 3)
        whole = (example.xyxy - np.tile(corner, 2)) * np.tile(scale, 2)
        xyxy = whole.clip(0, np.tile(size, 2))
        if random.random() < 0.5:
            pixels, xyxy[:, [2, 0]] = cv2.flip(pixels, 1), width - xyxy[:, [0, 2]]
        is_large_enough = sizes(xyxy).min(axis=1) > 2
        class_id = np.where(areas(xyxy) < _MIN_VISIBLE_SHARE * areas(whole), IGNORED, example.class_id)
        return TrainingExample(
            pixels, xyxy[is_large_enough], class_id[is_large_enough], example.identity[is_large_enough]
        )

    def _paste_objects(self, example: TrainingExample, window: Floats, random: Generator) -> TrainingExample:
        """Paste road users from other frames. The camera is the same, so they fit at their old place or beside it."""
        height, width = example.pixels.shape[:2]
        paste_count = random.integers(-_MAX_PASTED // 2, _MAX_PASTED + 1)
        if paste_count <= 0:
            return example
        candidates = self._pasted.searchsorted(random.uniform(0, self._pasted[-1], _CANDIDATES))
        boxes = self._xyxy[candidates]
        shifts = random.normal(0, 0.25, (_CANDIDATES, 2)) * sizes(boxes)
        sideways = random.random(_CANDIDATES) < _SIDEWAYS_CHANCE
        shifts[sideways, 0] = (random.uniform(window[0], window[2], _CANDIDATES) - centres(boxes)[:, 0])[sideways]
        shifts = shifts.round().astype(int)
        in_view = containment(boxes + np.tile(shifts, 2), window[None])[:, 0] > _MIN_VISIBLE_SHARE
        example = replace(example, pixels=example.pixels.copy())
        for (number, row), shift in list(zip(self._boxes[candidates[in_view]], shifts[in_view], strict=True))[
            :paste_count
        ]:
            donor = self._examples[number]
            box = donor.xyxy[row]
            size, moved = sizes(box), (box + np.tile(shift, 2))[None]
            left, top, right, bottom = (box + _MARGIN * np.append(-size, size)).round().astype(int).tolist()
            x, y = left + shift[0], top + shift[1]
            patch, identity = donor.pixels[top:bottom, left:right], donor.identity[row]
            whole = min(left, top, x, y) >= 0 and patch.shape[:2] == (bottom - top, right - left)
            if not (whole and right + shift[0] <= width and bottom + shift[1] <= height):
                continue
            nearer = example.xyxy[:, 3] > moved[0, 3]
            hidden, hiding = containment(moved, example.xyxy[nearer]), containment(example.xyxy[~nearer], moved)
            if hidden.sum() > 0.5 or hiding.max(initial=0) > 0.6 or size.min() < 4:
                continue
            if random.random() < _RECOLOUR_CHANCE:
                patch, identity = _recolour(patch, random), NO_IDENTITY
            mask = _blend_mask(np.array([x, y]), patch.shape[:2], moved)
            mask *= 1 - _blend_mask(np.array([x, y]), patch.shape[:2], example.xyxy[nearer][hidden[0] > 0])
            under = example.pixels[y : y + len(patch), x : x + patch.shape[1]]
            under[:] = cv2.blendLinear(patch, under, mask, 1 - mask)
            columns = np.append(example.class_id, donor.class_id[row]), np.append(example.identity, identity)
            example = TrainingExample(example.pixels, np.vstack([example.xyxy, moved]), *columns)
        return example


def _recolour(pixels: Pixels, random: Generator) -> Pixels:
    curve = 255 * np.linspace(0, 1, 256)[:, None] ** np.exp(random.normal(0, 0.35) + random.normal(0, 0.15, 3))
    return cv2.LUT(np.ascontiguousarray(pixels[..., random.permutation(3)]), curve.astype(np.uint8)[None])


def _jitter_light(tile: TrainingExample, random: Generator) -> TrainingExample:
    """Simulate another hour and weather. A recoloured vehicle loses its identity."""
    pixels = tile.pixels
    if random.random() < _RECOLOUR_CHANCE:
        pixels, tile = _recolour(pixels, random), replace(tile, identity=np.full_like(tile.identity, NO_IDENTITY))
    colour = random.uniform(0.3, 1.7)
    mixing = colour * np.eye(3) + (1 - colour) / 3
    mixing *= np.exp(random.normal(0, 0.2) + random.normal(0, 0.04, (3, 1)))
    pixels = cv2.transform(pixels, np.column_stack([mixing, np.full(3, random.normal(0, 14))]))
    if random.random() < 0.4:
        patches = random.normal(0, 1, random.integers(3, 14, 2)).astype(np.float32)
        edges = cv2.resize(patches, pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC) * random.uniform(1, 8)
        light = 1 + random.uniform(0.1, 0.4) * edges.clip(-1, 1)
        pixels = cv2.multiply(pixels, cv2.merge([light] * 3), dtype=cv2.CV_8U)
    if random.random() < 0.25:
        pixels = cv2.GaussianBlur(pixels, (3, 3), random.uniform(0.4, 1))
    return replace(tile, pixels=pixels)


def _unoccluded(example: TrainingExample) -> Mask:
    xyxy = example.xyxy
    return ~any_per_row((containment(xyxy, xyxy) > 0.15) & (xyxy[:, 3] > xyxy[:, 3, None]))


def _blend_mask(corner: Floats, shape: tuple[int, ...], xyxy: Floats) -> Floats:
    """How far each pixel of a patch lies on any of the boxes, whose corners are rounded."""
    (x, y), (half_width, half_height) = (centres(xyxy) - corner).T[..., None], sizes(xyxy).T[..., None] / 2
    across, down = (np.arange(shape[1]) + 0.5 - x) / half_width, (np.arange(shape[0]) + 0.5 - y) / half_height
    outward = np.sqrt(np.sqrt(np.square(across**2)[:, None] + np.square(down**2)[:, :, None]))
    mask: Floats = ((1 + 2 * _MARGIN - outward) / (2 * _MARGIN)).clip(0, 1).max(axis=0, initial=0).astype(np.float32)
    return mask
