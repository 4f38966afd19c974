"""Counting false absences in good and bad photos of a class."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from tallycam.attendance.face_models import FaceModels
from tallycam.attendance.marks.absence import PhotoEvidence, PhotoQuality, judge_photos
from tallycam.attendance.roll.identify import FaceIdentifier
from tallycam.attendance.roll.photo_quality import Framing, assess_photos
from tallycam.faces.face_clusters import FaceClusters
from tallycam.faces.tracks import FaceTracker
from tallycam.media.frame import Frame
from tallycam.media.photo import Photo
from tallycam.store.templates import Gallery
from tests.support.accuracy.roll_calls import Product
from tests.support.bad_photos import compressed
from tests.support.datasets import Class, data_folder, read_csv

TUNING_CLASSES = 6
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
