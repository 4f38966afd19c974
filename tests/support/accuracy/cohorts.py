"""How often strangers of one origin and age are taken for each other."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tallycam.attendance.roll.matching import KIOSK_STRANGER_RATE, present_threshold
from tallycam.faces.recogniser import SAME_PERSON_SCORE, Recogniser
from tallycam.live.door import admission
from tallycam.settings import STRANGER_RATE
from tests.support import face_sets
from tests.support.face_sets import People

DRAWS = 100
_FEWEST_STRANGERS = 5


@dataclass(frozen=True)
class Use:
    people: int
    view: str  # of the faces that are compared: `far` or `near`
    stranger_rate: float


USES = {
    "Roll call": Use(40, "far", STRANGER_RATE),
    "Roster of 3": Use(3, "far", STRANGER_RATE),
    "Kiosk": Use(40, "near", KIOSK_STRANGER_RATE),
    "Door": Use(10, "near", admission.STRANGER_RATE),
}


@dataclass(frozen=True)
class Cohort:
    name: str
    portraits: People
    visits: People  # The same people in the same order. FairFace has one photo of each, which serves for both.


def fairface_cohorts(recogniser: str) -> Iterator[Cohort]:
    for name, people in face_sets.templates("fairface", recogniser).by("cohort"):
        yield Cohort(name, people, people)


def counts(recogniser: Recogniser, cohort: Cohort, use: Use) -> Counter:
    """Over random rosters, with the rest of the cohort as strangers. Nobody lowers the threshold by being found."""
    random, tally = np.random.default_rng(0), Counter()
    visits = list(getattr(cohort.visits, use.view)[:, None])
    size = min(use.people, len(visits) - _FEWEST_STRANGERS)
    for _ in range(DRAWS):
        roster = random.permutation(len(visits))[:size]
        passes = recogniser.fit(list(cohort.portraits.near[roster, None])).scores(visits)
        passes = passes >= present_threshold(use.stranger_rate, size)
        tally.update(strangers=len(visits) - size, named=int(np.delete(passes, roster, axis=0).any(axis=1).sum()))
        tally.update(members=size, missed=size - int(passes[roster, np.arange(size)].sum()))
    return tally


def pair_counts(recogniser: Recogniser, cohort: Cohort) -> Counter:
    """Every pair once each way, as `verify` and a kiosk that asks for an id compare them."""
    visits = list(cohort.visits.near[:, None])
    same = np.hstack([recogniser.fit([portrait[None]]).scores(visits) for portrait in cohort.portraits.near])
    same = same >= SAME_PERSON_SCORE
    found, people = int(same.trace()), len(same)
    return Counter(
        strangers=people * (people - 1), named=int(same.sum()) - found, members=people, missed=people - found
    )


def measure(recogniser: Recogniser, cohort: Cohort) -> dict[str, Counter]:
    tallies = {name: counts(recogniser, cohort, use) for name, use in USES.items()}
    return tallies | {"One pair": pair_counts(recogniser, cohort)}
