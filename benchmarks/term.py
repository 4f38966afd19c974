"""Four lessons of classes composed from the LFW people who have five or more photos, through the real register.

python -m benchmarks.term [CLASSES]

There are only 83 such people, so the classes share them. Each class has its own site, and its own choice of photos.
"""

import shutil
import sys
import tempfile
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

import cv2
import numpy as np

import tallycam
from benchmarks.timing import print_rows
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


def main() -> None:
    classes = int(sys.argv[1]) if len(sys.argv) > 1 else 20
    with tempfile.TemporaryDirectory() as folder:
        rows = {f"Lesson {n}": tally for n, tally in enumerate(terms(Path(folder), classes), start=1)}
        rows[f"Lesson {LESSONS}, with no review answered"] = terms(Path(folder), classes, answered=False)[-1]
        rows[f"Lesson {LESSONS}, with portraits alone"] = terms(Path(folder), classes, 0)[-1]
    print_rows(
        ["", f"Missed, of {classes * PRESENT}", "Marked absent wrongly", "Marked present wrongly", "Reviews a class"],
        *(
            [
                name,
                f"{n['missed']} ({n['missed'] / n['present']:.1%})",
                n["wrongly_absent"],
                n["wrongly_present"],
                f"{n['reviews'] / classes:.1f}",
            ]
            for name, n in rows.items()
        ),
    )


if __name__ == "__main__":
    main()
