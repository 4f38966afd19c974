"""False absences from bad photos, and true ones settled by good photos.

python -m benchmarks.absence [photos] [skin] [groups] [--tuning] [--cache FOLDER]

The limits in `photo_quality.py` were set on the first six classes (`--tuning`). The others are reported.
"""

import argparse
import pickle
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.faces import Product
from benchmarks.timing import print_rows
from tallycam.attendance.face_models import FaceModels
from tallycam.attendance.marks.absence import AbsenceDoubt, PhotoEvidence, PhotoQuality, judge_photos
from tallycam.attendance.roll.identify import FaceIdentifier
from tallycam.attendance.roll.photo_quality import Framing, assess_photos
from tallycam.faces.face_clusters import FaceClusters
from tallycam.faces.tracks import FaceTracker
from tallycam.media.frame import Frame
from tallycam.media.photo import Photo
from tallycam.store.templates import Gallery
from tests.support.bad_photos import KINDS, UNSEEN_KINDS, compressed, dim
from tests.support.datasets import Class, classes, data_folder, read_csv

TUNING_CLASSES = 6
LIGHT = {AbsenceDoubt.DIM, AbsenceDoubt.BACKLIT}
# By how many of a class's ten absentees stay on its roster, and whether its usual turnout is known.
ROSTERS = {"30 of 40, first lesson": (10, False), "30 of 32, first lesson": (2, False), "30 of 32, later": (2, True)}


def as_photo(pixels: np.ndarray) -> Photo:
    return Photo(Path("photo.jpg"), Frame(compressed(pixels, np.empty(0), 90)))


class Looks:
    """Roll calls that have looked at a picture. With a folder, their faces are kept between runs."""

    def __init__(self, methods: FaceModels, folder: Path | None = None) -> None:
        self._methods, self._folder = methods, folder

    def at(self, name: str, picture: Callable[[], np.ndarray]) -> FaceIdentifier:
        models = [self._methods, self._methods.recogniser]

        class Writer(pickle.Pickler):
            def persistent_id(self, item: object) -> int | None:
                return next((number for number, model in enumerate(models) if item is model), None)

        class Reader(pickle.Unpickler):
            def persistent_load(self, number: int) -> object:
                return models[number]

        path = self._folder and self._folder / f"{name}.pickle"
        if path and path.exists():
            with path.open("rb") as file:
                return Reader(file).load()
        call = FaceIdentifier(self._methods)
        call.add_source(as_photo(picture()))
        if path:
            path.parent.mkdir(exist_ok=True)
            with path.open("wb") as file:
                Writer(file).dump(call)
        return call


@dataclass
class Tally:
    photos: int = 0
    present: int = 0
    absent: int = 0
    not_found: int = 0  # of those present: all absent, if there were no rule
    false_absences: int = 0
    settled: int = 0

    def add(self, call: FaceIdentifier, room: Class, gallery: Gallery, usual_turnout: float | None) -> None:
        """A picture in which no face is found is refused, and marks nobody."""
        on_roster = set(gallery.people)
        self.photos += 1
        self.present += len(room.present)
        self.absent += len(on_roster - room.present)
        if not call.face_count:
            return
        decision = call.identify(gallery)
        not_found, absent = on_roster - {*decision.roll.present, *decision.roll.review}, set(decision.roll.absent)
        if usual_turnout:
            shot = PhotoEvidence(decision.quality, set(decision.roll.present))
            absent = set() if judge_photos(shot, len(on_roster), usual_turnout).doubts else not_found
        self.not_found += len(not_found & room.present)
        self.false_absences += len(absent & room.present)
        self.settled += len(absent - room.present)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(ours + theirs for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))


def photos_of(
    product: Product, looks: Looks, rooms: list[Class], kinds: dict
) -> Iterator[tuple[str, Class, FaceIdentifier]]:
    for room, other in zip(rooms, [*rooms[1:], rooms[0]], strict=True):
        pixels = cv2.imread(str(room.room))
        good = looks.at(room.folder.name, pixels.copy)
        points = np.array([face.views[0].points for face in good.identify(product.galleries[room.folder]).faces])
        yield "good", room, good
        yield "wrong class", other, good
        for kind, ways in kinds.items():
            for spoil, strength in ways:
                name = f"{room.folder.name}-{spoil.__name__}-{strength}"
                yield kind, room, looks.at(name, partial(spoil, pixels, points, strength))


def tally_photos(product: Product, looks: Looks, rooms: list[Class], kinds: dict) -> dict[str, dict[str, Tally]]:
    """By the kind of photo, and then by the roster."""
    tallies = defaultdict(lambda: defaultdict(Tally))
    for kind, room, call in photos_of(product, looks, rooms, kinds):
        for name, (absentees, is_known) in ROSTERS.items():
            gallery = product.galleries[room.folder].subset(room.present | set(sorted(room.absent)[:absentees]))
            tallies[kind][name].add(call, room, gallery, len(room.present) / len(gallery.people) if is_known else None)
    return tallies


def print_photos(product: Product, looks: Looks, rooms: list[Class]) -> None:
    def row(kind: str, by_roster: dict[str, Tally]) -> list[object]:
        first = by_roster[next(iter(ROSTERS))]
        shares = (f"{tally.false_absences / tally.present:.1%}" for tally in by_roster.values())
        return [kind.capitalize(), first.photos, f"{first.not_found / first.present:.1%}", *shares]

    tallies = tally_photos(product, looks, rooms, KINDS | UNSEEN_KINDS)
    good = tallies.pop("good")
    bad = {name: sum((by_roster[name] for by_roster in tallies.values()), Tally()) for name in ROSTERS}
    settled = [f"{tally.settled / tally.absent:.0%} ({tally.settled} of {tally.absent})" for tally in good.values()]
    print_rows(
        ["Photo", "Photos", "Present, but not found", *(f"Marked absent: {name}" for name in ROSTERS)],
        *(row(*pair) for pair in {**tallies, "all of those": bad, "good": good}.items()),
        ["True absences that good photos settle", "", "", *settled],
    )


def quality_if_recognised(methods: FaceModels, pixels: np.ndarray) -> tuple[PhotoQuality, int]:
    """A picture's quality if all its faces were recognised, and how many would be unclear if none were."""
    watch, crowd = FaceTracker(as_photo(pixels), methods.detector), FaceClusters(methods.recogniser)
    crowd.add(watch, 0)
    if not crowd.faces:
        return PhotoQuality(), 0
    framings, everyone = (
        [Framing.measure(watch.key_frame, is_photo=True)],
        {row: (row, 9.0) for row in range(len(crowd.faces))},
    )
    return assess_photos(crowd.faces, framings, everyone).quality, assess_photos(
        crowd.faces, framings, {}
    ).quality.unclear_faces


def seated(files: list[Path], wall: int) -> np.ndarray:
    """Twenty faces, about 70 pixels high, before a plain wall."""
    room = np.full((560, 1000, 3), wall, np.uint8)
    for seat, path in enumerate(files):
        top, left = 20 + 135 * (seat // 5), 50 + 195 * (seat % 5)
        room[top : top + 110, left : left + 110] = cv2.resize(
            cv2.imread(str(path)), (110, 110), interpolation=cv2.INTER_AREA
        )
    return room


def fairface_rooms(count: int) -> Iterator[tuple[str, list[Path]]]:
    folder, by_group = data_folder().parent / "varied/fairface", defaultdict(list)
    for row in read_csv(folder / "labels.csv"):
        by_group[row["group"]].append(folder / "images" / row["file"])
    for group, files in sorted(by_group.items()):
        yield from ((group, files[20 * room : 20 * room + 20]) for room in range(min(count, len(files) // 20)))


def print_skin(methods: FaceModels) -> None:
    """The same light must get the same verdict, whoever is in it."""
    counts = defaultdict(Counter)
    for group, files in fairface_rooms(4):
        for wall in (60, 150, 250):
            quality, unclear = quality_if_recognised(methods, seated(files, wall))
            counts[group].update(lit=1, dark=bool(LIGHT & {*quality.faults}), poor=bool(quality.faults))
            counts[group].update(faces=quality.faces, unclear=unclear)
        dimmed, _ = quality_if_recognised(methods, dim(seated(files, 150), np.empty(0), 0.25))
        counts[group].update(dimmed=1, noticed=AbsenceDoubt.DIM in dimmed.faults)
    print_rows(
        ["FairFace's group", "Lit rooms called dim or backlit", "With any fault", "Unclear faces", "Dim rooms noticed"],
        *(
            [
                group,
                *(f"{count[key]} of {count['lit']}" for key in ("dark", "poor")),
                f"{count['unclear'] / count['faces']:.0%}",
                f"{count['noticed']} of {count['dimmed']}",
            ]
            for group, count in counts.items()
        ),
    )


def print_groups(methods: FaceModels) -> None:
    """Real photos of five or more people. Labels tell how many faces the detector passed over."""
    labelled = Counter(row["image"] for row in read_csv(data_folder() / "wider/boxes.csv") if int(row["height"]) >= 20)
    counts = defaultdict(Counter)
    for name, faces in labelled.items():
        if faces >= 5:
            quality, _ = quality_if_recognised(methods, cv2.imread(str(data_folder() / "wider/images" / name)))
            fault = quality.faults[0] if quality.faults else "cut_off" if quality.crowded_sides else "none"
            counts[fault if quality.faces else "no face"].update(
                photos=1, faces=faces, missed=max(faces - quality.faces, 0)
            )
    print_rows(
        ["Fault", "WIDER FACE photos", "Labelled faces of 20 px or more", "Of those, not detected"],
        *([fault, *count.values()] for fault, count in counts.items()),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["photos", "skin", "groups"])
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--cache", type=Path, help="keep the faces here. Empty it when the measures of light change")
    options = parser.parse_args()
    rooms = classes()[:TUNING_CLASSES] if options.tuning else classes()[TUNING_CLASSES:]
    with tempfile.TemporaryDirectory() as site:
        product = Product(rooms if "photos" in options.parts else rooms[:1], Path(site))
        if "photos" in options.parts:
            print_photos(product, Looks(product.methods, options.cache), rooms)
        if "skin" in options.parts:
            print_skin(product.methods)
        if "groups" in options.parts:
            print_groups(product.methods)


if __name__ == "__main__":
    main()
