"""A term of lessons, for measuring what is learned from them."""

import shutil
import tempfile
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

import cv2
import numpy as np

import tallycam
from tallycam.attendance.marks.review import settle_reviews
from tallycam.attendance.policy import change_setting
from tallycam.media.photo import read_photo
from tests.support import face_sets

LESSONS, ROSTER, PRESENT, STRANGERS = 4, 40, 30, 10


@cache
def seated(path: Path):
    pixels = read_photo(path).frame.pixels
    return pixels, face_sets.main_view(pixels)


def term(folder: Path, seed: int, lesson_templates: int, answered: bool) -> list[Counter]:
    """With `answered`, a teacher settles each review by whether that student was there."""
    random, albums = np.random.default_rng([seed, 1]), defaultdict(list)
    for path, label in face_sets.lfw_photos(LESSONS + 1).items():
        albums[label["name"]].append(path)
    roster = {str(name): random.permutation(albums[name]) for name in random.permutation(list(albums))[:ROSTER]}
    visitors, site, tallies = list(face_sets.lfw_photos(2, 2))[::2], folder / "site", []
    (folder / "portraits").mkdir()
    for name, photos in roster.items():
        shutil.copy(photos[0], folder / "portraits" / f"{name}.jpg")
    change_setting("lesson-templates", str(lesson_templates), site=site)
    tallycam.enroll(folder / "portraits", consent="Benchmark", course="C", site=site)
    for lesson in range(1, LESSONS + 1):
        present = set(map(str, random.permutation(list(roster))[:PRESENT]))
        paths = [roster[name][lesson] for name in sorted(present)] + list(random.choice(visitors, STRANGERS, False))
        people = [seated(path) for path in paths if seated(path)[1]]
        cv2.imwrite(folder / "room.jpg", face_sets.room_of(people, face_sets.random_heights(len(people), random)))
        roll = tallycam.roll(folder / "room.jpg", course="C", at=f"2021-03-0{lesson}T09:00", site=site)
        for name in roll.review if answered else ():
            settle_reviews(name, "present" if name in present else "absent", site=site)
        tallies.append(
            Counter(
                present=PRESENT,
                missed=len(present.difference(roll.present)),
                wrongly_absent=len(present.intersection(roll.absent)),
                wrongly_present=len(set(roll.present) - present),
                reviews=len(roll.review),
            )
        )
    return tallies


def terms(folder: Path, classes: int, lesson_templates: int = 5, answered: bool = True) -> list[Counter]:
    """For each lesson, the sum over the classes."""
    each = [term(Path(tempfile.mkdtemp(dir=folder)), seed, lesson_templates, answered) for seed in range(classes)]
    return [sum(lesson, Counter()) for lesson in zip(*each, strict=True)]
