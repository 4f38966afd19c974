"""Fit each recogniser's score scale, and write calibration.json. No person in a test class is used.

python -m benchmarks.calibrate [NAME...]
"""

import json
import sys
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from benchmarks.classic import CLASSICS, classic_calibration, people_sets
from benchmarks.data import classes, data_folder
from tallycam import faces
from tallycam.boxes import unit
from tallycam.errors import FileError
from tallycam.faces.embedding import Calibration, CosineMatcher
from tallycam.faces.methods import FINDERS, RECOGNISERS
from tallycam.faces.portrait import read_portrait
from tallycam.faces.recogniser import threshold
from tallycam.media.frame import Frame
from tallycam.media.photo import read_photo

HANDICAPS = {"sface": 0.06, "mobilefacenet": 0.0, "dlib-resnet": 0.0}  # Only SFace's length tells a view's quality.
TAIL_RATES = np.geomspace(1e-2, 3e-5, 12)  # The part of the strangers' scores where decisions fall.


@dataclass(frozen=True)
class Cohort:
    """Each photo as a portrait, and as it would look from the back of a classroom, where errors are likeliest."""

    people: np.ndarray
    large: np.ndarray
    small: np.ndarray


@cache
def cohort() -> Cohort:
    finder, random = FINDERS.make("yunet", "CPU"), np.random.default_rng(0)
    scored = set().union(*(one.lfw_names for one in classes()))
    rows = []
    for path in sorted(data_folder().glob("lfw/images/*/*.jpg")):
        if path.parent.name in scored:
            continue
        photo, scale = read_photo(path), random.uniform(0.26, 0.42)
        small = cv2.resize(photo.frame.pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        far = replace(photo, frame=Frame(cv2.imdecode(cv2.imencode(".jpg", small)[1], cv2.IMREAD_COLOR)))
        try:
            rows.append((path.parent.name, *(read_portrait(one, finder).views[0].crop for one in (photo, far))))
        except FileError:
            continue
    print(f"Fitting on {len(rows)} photos of {len({row[0] for row in rows})} people")
    return Cohort(*map(np.array, zip(*rows, strict=True)))


def calibrate(portraits: np.ndarray, probes: np.ndarray, people: np.ndarray, handicap: float) -> Calibration:
    lengths = np.percentile(np.linalg.norm(np.vstack([portraits, probes]), axis=1), (3, 70)).tolist()
    raw = Calibration(unit(np.vstack([portraits, probes])).mean(axis=0), tuple(lengths), handicap)
    strangers = CosineMatcher(raw, list(portraits[:, None])).scores(list(probes[:, None]))[people[:, None] != people]
    spread, offset = np.polyfit([threshold(rate) for rate in TAIL_RATES], np.quantile(strangers, 1 - TAIL_RATES), 1)
    return replace(raw, offset=offset, spread=spread)


def embedder_calibration(name: str, others: Cohort) -> dict[str, object]:
    recogniser = RECOGNISERS.make(name, "CPU")
    templates = (recogniser.portrait_templates(crops) for crops in (others.large, others.small))
    return asdict(calibrate(*templates, others.people, HANDICAPS[name]))


def main() -> None:
    path = Path(faces.__file__).with_name("calibration.json")
    table = json.loads(path.read_text())
    for name in sys.argv[1:] or [*HANDICAPS, *CLASSICS]:
        fitted = classic_calibration(name, people_sets()) if name in CLASSICS else embedder_calibration(name, cohort())
        table[name] = facts = {key: np.round(np.array(value, float), 4).tolist() for key, value in fitted.items()}
        print(name, {key: value for key, value in facts.items() if key != "mean"})
    lines = (f' "{name}": {json.dumps(facts)}' for name, facts in table.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
