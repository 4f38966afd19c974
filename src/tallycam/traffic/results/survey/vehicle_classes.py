"""The classes of a survey's sheets, each with one factor for passenger-car units."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tallycam.traffic.scene.details import DEFAULT_PCU
from tallycam.traffic.scene.scene import CLASS_NAMES, UNMOTORISED, Scene


@dataclass(frozen=True)
class SurveyClass:
    name: str
    members: Sequence[str]  # the classes of its events
    pcu: float = 0.0
    is_heavy: bool = False
    is_pcu_assumed: bool = False  # It is a class of the user's own, and was given no factor.


class _Weight(NamedTuple):
    pcu: float
    is_heavy: bool
    is_pcu_assumed: bool


PEDESTRIANS, CYCLISTS = SurveyClass("Pedestrians", ["person"]), SurveyClass("Cyclists", ["bicycle"])


def list_vehicle_classes(scene: Scene, counted: Iterable[str]) -> list[SurveyClass]:
    """Return the scene's groups of motor vehicles, and then the counted classes that are in no group.

    A group whose members differ in their factor, or in being heavy, is split, since a mean would be wrong in every row.
    """
    names = set(counted) - set(UNMOTORISED)
    groups: dict[str, list[str]] = {group: [] for name, group in scene.groups.items() if name not in UNMOTORISED}
    for name in [*(name for name in CLASS_NAMES if name in names), *sorted(names - set(CLASS_NAMES))]:
        groups.setdefault(scene.group(name), []).append(name)
    classes = []
    for group, members in (groups or {"vehicle": ["vehicle"]}).items():
        declared = (name for name in scene.groups if scene.groups[name] == group and name not in UNMOTORISED)
        by_weight: dict[_Weight, list[str]] = {}
        for name in members or [next(declared)]:
            by_weight.setdefault(_weigh(scene, name, group), []).append(name)
        title = "Unclassified" if group == "vehicle" else group.capitalize() if group in CLASS_NAMES else group
        classes += [
            SurveyClass(title + f" ({', '.join(alike)})" * (len(by_weight) > 1), alike, *weight)
            for weight, alike in by_weight.items()
        ]
    return classes


def list_factors(scene: Scene) -> dict[str, float]:
    """Return the factor of each class that is built in or that the scene names, and any others that were given."""
    names = [*DEFAULT_PCU, *sorted(scene.custom_classes)]
    return {name: _weigh(scene, name, scene.group(name)).pcu for name in names} | dict(scene.details.pcu)


def _weigh(scene: Scene, class_name: str, group: str) -> _Weight:
    details, name = scene.details, class_name.lower()
    pcu = details.pcu.get(name) or details.pcu.get(group.lower()) or DEFAULT_PCU.get(name)
    return _Weight(pcu or 1.0, name in details.heavy or group.lower() in details.heavy, pcu is None)


def find_unknown_classes(scene: Scene, counted: Iterable[str]) -> list[str]:
    """Return the names that have a factor or are called heavy, but are neither a class nor a group."""
    known = {name.lower() for name in (*CLASS_NAMES, *scene.groups, *scene.groups.values(), *counted)}
    return sorted({*scene.details.pcu, *scene.details.heavy} - known)
