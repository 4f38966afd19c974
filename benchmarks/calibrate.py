"""Fit each recogniser's score scale, and write calibration.json. Nobody whom a benchmark or a test scores is used.

python -m benchmarks.calibrate [NAME...]
"""

import json
import sys
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture

from benchmarks.classic import classic_calibration, people_sets
from tallycam import faces
from tallycam.boxes import normalise
from tallycam.faces.calibration import Calibration, CosineMatcher
from tallycam.faces.recogniser import score_threshold
from tests.support import face_sets
from tests.support.accuracy.recognisers import CLASSICS
from tests.support.face_sets import People

HANDICAPS = {"sface": 0.07, "mobilefacenet": 0.0, "dlib-resnet": 0.0}  # Only SFace's length tells a view's quality.
TAIL_RATES = np.geomspace(1e-2, 1e-4, 5)  # The part of the strangers' scores where decisions fall.
REFERENCES, DIMENSIONS = 12, 16  # More of either changed nothing.
COHORT_MARGIN = 0.2  # As a score. Some cohorts lie above the average, which therefore aims at half the stated rate.
USUAL_REACH = 2.8  # Ordinary classes stay below it, and those enrolled in dim light or in dark glasses do not.
DRAWS = {1: 60, 3: 30, 10: 10, 40: 4}  # of rosters of each size, from each cohort


def references(calibration: Calibration, people: People) -> np.ndarray:
    """Cluster centres, found without labels."""
    directions = calibration.centre(np.vstack([people.near, people.far]))
    leading = PCA(DIMENSIONS, random_state=0).fit_transform(directions)
    shares = GaussianMixture(REFERENCES, covariance_type="tied", random_state=0).fit(leading).predict_proba(leading)
    return (shares.T @ directions / shares.sum(axis=0)[:, None]).astype(np.float32)


def rosters(fairface: People, lfw: People) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
    """Portraits, strangers like them, and a margin. All are of one cohort, also of one sex, or of all kinds."""
    random = np.random.default_rng(0)
    cohorts = [people for columns in (["cohort"], ["cohort", "gender"]) for _, people in fairface.by(*columns)]
    for people in [*cohorts, *[lfw] * 3]:
        for size, draws in DRAWS.items():
            for _ in range(draws * (len(people) >= size / 2 + 6)):
                shuffled = people[random.permutation(len(people))]
                roster = shuffled[: min(size, len(people) - 6)]
                strangers = shuffled[len(roster) :][:200]
                yield roster.near, np.vstack([strangers.far, strangers.near[::2]]), COHORT_MARGIN * (people is not lfw)


def stranger_terms(calibration: Calibration, fairface: People, lfw: People) -> np.ndarray:
    """A row for each pair of strangers: its plain similarity, then what each of the four weights would subtract."""
    trials = [replace(calibration, baseline_weight=row[:2], offset=row[2:]) for row in np.eye(5, 4, -1)]
    rows = []
    for portraits, strangers, margin in rosters(fairface, lfw):
        plain, *lowered = (
            CosineMatcher(trial, list(portraits[:, None])).scores(list(strangers[:, None])).ravel() for trial in trials
        )
        rows.append(calibration.spread * np.column_stack([plain + margin, *(plain - scores for scores in lowered)]))
    return np.vstack(rows)


def fit_tail(terms: np.ndarray) -> np.ndarray:
    """Quantile regression: the four weights and the spread with which the tail is a normal distribution's."""
    normal, smoothing = np.array([score_threshold(rate) for rate in TAIL_RATES]), 0.005

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        excess = ((terms[:, 0] - terms[:, 1:] @ weights[:4])[:, None] - weights[4] * normal) / smoothing
        pull = (expit(excess) / TAIL_RATES - 1) / len(terms)
        total = smoothing * (np.logaddexp(0, excess) / TAIL_RATES - excess).sum() / len(terms)
        return total, -np.append(pull.sum(axis=1) @ terms[:, 1:], pull.sum(axis=0) @ normal)

    return minimize(loss, np.array([0.7, 0, 0, 0, 0.12]), jac=True, method="BFGS", tol=1e-3).x


def embedder_calibration(name: str) -> Calibration:
    fairface, lfw, blurred = (face_sets.templates(f"{source}-fit", name) for source in ("fairface", "lfw", "blurred"))
    usual = np.vstack([lfw.near, lfw.far])
    poor, good = np.percentile(np.linalg.norm(usual, axis=1), (3, 70))
    useless = np.percentile(np.linalg.norm(blurred.near, axis=1), 25)
    fitted = Calibration(
        normalise(usual).mean(axis=0), np.zeros((1, 128)), (min(useless, poor), poor, good), HANDICAPS[name]
    )
    # The weights must suit people whom the references never saw, so each half is scored with the other's references.
    halves = [references(fitted, (fairface[1 - half :: 2] + lfw[1 - half :: 2] + blurred[::2])) for half in (0, 1)]
    for _ in range(2):  # The spread also sets how the references are weighed.
        terms = [stranger_terms(replace(fitted, references=halves[n]), fairface[n::2], lfw[n::2]) for n in (0, 1)]
        weights = fit_tail(np.vstack(terms))
        fitted = replace(fitted, baseline_weight=weights[:2], offset=weights[2:4], spread=float(weights[4]))
    return replace(fitted, references=references(fitted, fairface + lfw + blurred), usual_reach=USUAL_REACH)


def main() -> None:
    path = Path(faces.__file__).with_name("calibration.json")
    table = json.loads(path.read_text())
    for name in sys.argv[1:] or [*HANDICAPS, *CLASSICS]:
        fitted = classic_calibration(name, people_sets()) if name in CLASSICS else asdict(embedder_calibration(name))
        table[name] = facts = {key: np.round(np.array(value, float), 4).tolist() for key, value in fitted.items()}
        print(name, {key: value for key, value in facts.items() if key not in ("mean", "references")})
    lines = (f' "{name}": {json.dumps(facts)}' for name, facts in table.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
