"""From a general detector's class scores to one box for each road user."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tallycam.boxes import Detections, Floats, Mask, any_per_row, areas, bottom_centres, containment, iou, sizes
from tallycam.tracking.track import VRU_CLASSES

TWO_WHEELER_CLASSES = ("motorcycle", "bicycle")
ENCLOSED_CLASSES = ("car", "van", "bus", "truck", "vehicle")
MIN_SCORE = 0.08
_VOTING_IOU = 0.6

_COCO_80 = {0: "person", 1: "bicycle", 2: "car", 3: "motorcycle", 5: "bus", 7: "truck"}
# What COCO's detectors take vehicles for, from above or at night. On a road, none of these moves by itself.
_COCO_80 |= {4: "vehicle", 6: "bus", 8: "vehicle", 64: "vehicle", 65: "vehicle", 67: "vehicle"}
_SYNONYMS = {"motorbike": "motorcycle", "motor": "motorcycle", "pedestrian": "person", "people": "person"}
_SYNONYMS |= {"lorry": "truck", "coach": "bus", "bike": "bicycle", "cyclist": "bicycle"}


def canonical_class_name(name: str) -> str:
    """Our own word for a class, where we have one."""
    name = " ".join(name.lower().split())
    return _SYNONYMS.get(name, name)


def map_model_classes(names: Sequence[str] | None, classes: int) -> dict[int, str]:
    """Our class for each of a model's columns that has one. A model that names none is COCO's, or knows no class."""
    if names is None:
        return _COCO_80 if classes == 80 else dict.fromkeys(range(classes), "vehicle")
    ours = map(canonical_class_name, names)
    return {
        column: kind for column, kind in enumerate(ours) if kind in (*ENCLOSED_CLASSES, *TWO_WHEELER_CLASSES, "person")
    }


def select_road_users(xyxy: Floats, scores: Floats, class_names: Sequence[str]) -> Detections:
    """Reduce candidate boxes, with a score for each of `kinds`, to distinct road users."""
    labels = np.array(class_names)
    best = scores.argmax(axis=1)
    # Doubt between car and truck is no doubt that a vehicle is there.
    is_enclosed = ~np.isin(labels, VRU_CLASSES)
    score = np.where(is_enclosed[best], np.minimum(scores @ is_enclosed, 1), scores.max(axis=1))
    found = Detections(xyxy, score, labels[best])
    likely = score > MIN_SCORE
    enclosed = found[likely & is_enclosed[best]].nms(0.5)
    people = found[likely & (found.class_name == "person")].nms(0.5)
    cycles = found[likely & ~is_enclosed[best] & (found.class_name != "person")].nms(0.5)
    people, cycles = _merge_riders(people, cycles)
    return Detections.concatenate([enclosed, cycles, people[~_are_occupants(people, enclosed)]])


def apply_box_voting(detections: Detections, xyxy: Floats, score: Floats) -> Detections:
    """Each box as the mean of all the anchors that saw it, which is steadier than the best alone."""
    overlap = iou(detections.xyxy, xyxy)
    weight = np.where(overlap > _VOTING_IOU, overlap * score, 0)
    return replace(
        detections, xyxy=(weight @ xyxy + 1e-6 * detections.xyxy) / (weight.sum(axis=1, keepdims=True) + 1e-6)
    )


def _merge_riders(people: Detections, cycles: Detections) -> tuple[Detections, Detections]:
    """Grow each two-wheeler's box over its riders, who stop being people."""
    if not len(people) or not len(cycles):
        return people, cycles
    share = containment(people.xyxy, cycles.xyxy)
    drop = (cycles.xyxy[:, 3] - people.xyxy[:, 3, None]) / sizes(cycles.xyxy)[:, 1].clip(1e-3)
    across = bottom_centres(people.xyxy)[:, :1]
    astride = (share > 0.2) & (drop > -0.15) & (cycles.xyxy[:, 0] < across) & (across < cycles.xyxy[:, 2])
    xyxy, score = cycles.xyxy.copy(), cycles.score.copy()
    for person in np.flatnonzero(any_per_row(astride)):
        cycle = (astride[person] * cycles.score).argmax()
        xyxy[cycle, :2] = np.minimum(xyxy[cycle, :2], people.xyxy[person, :2])
        xyxy[cycle, 2:] = np.maximum(xyxy[cycle, 2:], people.xyxy[person, 2:])
        score[cycle] = max(score[cycle], people.score[person])
    return people[~any_per_row(astride)], replace(cycles, xyxy=xyxy, score=score).nms(0.5)


def _are_occupants(people: Detections, vehicles: Detections) -> Mask:
    """People seen through a window stand well above the road."""
    above_road = vehicles.xyxy[:, 3] - people.xyxy[:, 3, None] > 0.25 * sizes(vehicles.xyxy)[:, 1]
    small = areas(people.xyxy)[:, None] < 0.25 * areas(vehicles.xyxy)
    return any_per_row((containment(people.xyxy, vehicles.xyxy) > 0.9) & above_road & small & (vehicles.score > 0.3))
