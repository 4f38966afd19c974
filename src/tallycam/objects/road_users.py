"""Reducing a general detector's candidate boxes and class scores to one box for each road user."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tallycam.boxes import Detections, Floats, Mask, any_per_row, areas, bottom_centres, containment, iou, sizes
from tallycam.tracking.track import VRU_CLASSES

TWO_WHEELER_CLASSES = ("motorcycle", "bicycle")
ENCLOSED_CLASSES = ("car", "van", "bus", "truck", "vehicle")
MIN_SCORE = 0.08  # Lower continues more tracks of faint vehicles, but gives more false boxes.
_VOTING_IOU = 0.6  # Lower averages more candidates into a box, but takes in a neighbour's.

_COCO_80 = {0: "person", 1: "bicycle", 2: "car", 3: "motorcycle", 5: "bus", 7: "truck"}
# What COCO's detectors take vehicles for, from above or at night. On a road, none of these moves by itself.
_COCO_80 |= {4: "vehicle", 6: "bus", 8: "vehicle", 64: "vehicle", 65: "vehicle", 67: "vehicle"}
_SYNONYMS = {"motorbike": "motorcycle", "motor": "motorcycle", "pedestrian": "person", "people": "person"}
_SYNONYMS |= {"lorry": "truck", "coach": "bus", "bike": "bicycle", "cyclist": "bicycle"}


def canonical_class_name(name: str) -> str:
    """Return Tallycam's own name for a class, where it has one."""
    name = " ".join(name.lower().split())
    return _SYNONYMS.get(name, name)


def map_model_classes(names: Sequence[str] | None, classes: int) -> dict[int, str]:
    """Map a model's output columns to road-user classes. A model without names has COCO's classes, or none."""
    if names is None:
        return _COCO_80 if classes == 80 else dict.fromkeys(range(classes), "vehicle")
    canonical = map(canonical_class_name, names)
    return {
        column: class_name
        for column, class_name in enumerate(canonical)
        if class_name in (*ENCLOSED_CLASSES, *TWO_WHEELER_CLASSES, "person")
    }


def select_road_users(xyxy: Floats, scores: Floats, class_names: Sequence[str]) -> Detections:
    """Reduce candidate boxes, with a score for each of `kinds`, to distinct road users."""
    labels = np.array(class_names)
    best = scores.argmax(axis=1)
    # The scores of all enclosed classes are added, since any of them means that a vehicle is there.
    is_enclosed = ~np.isin(labels, VRU_CLASSES)
    score = np.where(is_enclosed[best], np.minimum(scores @ is_enclosed, 1), scores.max(axis=1))
    candidates = Detections(xyxy, score, labels[best])
    is_likely = score > MIN_SCORE
    enclosed = candidates[is_likely & is_enclosed[best]].nms(0.5)
    people = candidates[is_likely & (candidates.class_name == "person")].nms(0.5)
    cycles = candidates[is_likely & ~is_enclosed[best] & (candidates.class_name != "person")].nms(0.5)
    people, cycles = _merge_riders(people, cycles)
    return Detections.concatenate([enclosed, cycles, people[~_are_occupants(people, enclosed)]])


def apply_box_voting(detections: Detections, xyxy: Floats, score: Floats) -> Detections:
    """Replace each box by the weighted mean of the candidates that overlap it, which is steadier than the best."""
    overlap = iou(detections.xyxy, xyxy)
    weight = np.where(overlap > _VOTING_IOU, overlap * score, 0)
    return replace(
        detections, xyxy=(weight @ xyxy + 1e-6 * detections.xyxy) / (weight.sum(axis=1, keepdims=True) + 1e-6)
    )


def _merge_riders(people: Detections, cycles: Detections) -> tuple[Detections, Detections]:
    """Extend each two-wheeler's box over its riders, and remove them from the people."""
    if not len(people) or not len(cycles):
        return people, cycles
    share = containment(people.xyxy, cycles.xyxy)
    height_above_wheels = (cycles.xyxy[:, 3] - people.xyxy[:, 3, None]) / sizes(cycles.xyxy)[:, 1].clip(1e-3)
    person_x = bottom_centres(people.xyxy)[:, :1]
    astride = (
        (share > 0.2) & (height_above_wheels > -0.15) & (cycles.xyxy[:, 0] < person_x) & (person_x < cycles.xyxy[:, 2])
    )
    xyxy, score = cycles.xyxy.copy(), cycles.score.copy()
    for person in np.flatnonzero(any_per_row(astride)):
        cycle = (astride[person] * cycles.score).argmax()
        xyxy[cycle, :2] = np.minimum(xyxy[cycle, :2], people.xyxy[person, :2])
        xyxy[cycle, 2:] = np.maximum(xyxy[cycle, 2:], people.xyxy[person, 2:])
        score[cycle] = max(score[cycle], people.score[person])
    return people[~any_per_row(astride)], replace(cycles, xyxy=xyxy, score=score).nms(0.5)


def _are_occupants(people: Detections, vehicles: Detections) -> Mask:
    """Return which people are seen through a vehicle's window. Their boxes end well above the road."""
    above_road = vehicles.xyxy[:, 3] - people.xyxy[:, 3, None] > 0.25 * sizes(vehicles.xyxy)[:, 1]
    small = areas(people.xyxy)[:, None] < 0.25 * areas(vehicles.xyxy)
    return any_per_row((containment(people.xyxy, vehicles.xyxy) > 0.9) & above_road & small & (vehicles.score > 0.3))
