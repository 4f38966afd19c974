"""False absences from bad photos, and true ones settled by good photos.

python -m benchmarks.absence [photos] [skin] [groups] [--tuning] [--cache FOLDER]

The limits in `photo_quality.py` were set on the first six classes (`--tuning`). The others are reported.
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import cv2
import numpy as np

from benchmarks.timing import print_rows
from tallycam.attendance.face_models import FaceModels
from tallycam.attendance.marks.absence import AbsenceDoubt
from tests.support.accuracy.absences import (
    ROSTERS,
    TUNING_CLASSES,
    Looks,
    Tally,
    fairface_rooms,
    quality_if_recognised,
    seated,
    tally_photos,
)
from tests.support.accuracy.roll_calls import Product
from tests.support.bad_photos import KINDS, UNSEEN_KINDS, dim
from tests.support.datasets import Class, classes, data_folder, read_csv

LIGHT = {AbsenceDoubt.DIM, AbsenceDoubt.BACKLIT}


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
