"""Measuring one recogniser on faces that are already cut out."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tallycam.boxes import Floats, Ints, Mask, Pixels
from tallycam.faces.classic import Classic
from tallycam.faces.methods import RECOGNISERS
from tallycam.faces.recogniser import Learner, Recogniser
from tallycam.lab.compare.conditions import CONDITIONS, NORMAL, crops_under
from tallycam.lab.compare.intervals import Estimate, share
from tallycam.lab.compare.results import IDENTIFICATION, ROLL_CALL, VERIFICATION, Measurement, megabytes

STRANGER_RATE = 0.01
STRANGER = -1
MISSES = f"misses at {STRANGER_RATE:.0%} of strangers named"


@dataclass(frozen=True)
class Pairs:
    """Verification. No person is in two folds, nor in a fold and among those trained on."""

    training: list[Pixels]  # each person's crops
    first: Pixels
    second: Pixels
    same: Mask
    fold: Ints
    person: Ints  # in the first photo
    in_conditions: int


@dataclass(frozen=True)
class Probes:
    crops: Pixels
    owner: Ints  # in the gallery, or STRANGER


@dataclass(frozen=True)
class Lineup:
    """Identification."""

    gallery: list[Pixels]
    probes: Probes
    side_lit: Probes | None  # in real light, where the data has some
    in_conditions: int


@dataclass(frozen=True)
class Room:
    """A roll call. No person is in two rooms."""

    gallery: list[Pixels]
    present: Mask
    faces: Pixels


def measure_recogniser(
    method: str, pairs: Pairs | None, lineup: Lineup | None, rooms: list[Room], device: str
) -> list[Measurement]:
    results = []
    jobs = (VERIFICATION, pairs, _verify), (IDENTIFICATION, lineup, _identify), (ROLL_CALL, rooms, _call)
    for task, sample, measure in jobs:
        if sample:
            recogniser = RECOGNISERS.make(method, device)  # Afresh, so that it knows nobody from the last task.
            results.append(Measurement(task, method, model_mb=megabytes(recogniser.models)))
            measure(recogniser, sample, results[-1])  # type: ignore[arg-type]
    return results


def _enrolled(recogniser: Recogniser, people: Sequence[Pixels]) -> list[Floats]:
    templates = recogniser.portrait_templates(np.concatenate(people))
    return np.split(templates, np.cumsum([len(own) for own in people])[:-1])


def _trained(recogniser: Recogniser, people: Sequence[Pixels], result: Measurement) -> list[Floats]:
    """Their templates. The time to make them is part of the training."""
    if isinstance(recogniser, Classic):
        recogniser.train([recogniser.templates(own[:1]) for own in people[:2]] * 2)  # Loading libraries is no training.
    started, templates = time.perf_counter(), _enrolled(recogniser, people)
    if isinstance(recogniser, Learner):
        result.model_mb += len(recogniser.learn(templates, len(templates))) / 1e6
    result.training_s = time.perf_counter() - started
    result.trained_on = f"{sum(map(len, people))} photos of {len(people)} people"
    return templates


def _verify(recogniser: Recogniser, pairs: Pairs, result: Measurement) -> None:
    if pairs.training and isinstance(recogniser, Learner):
        _trained(recogniser, pairs.training, result)
    matchers = [recogniser.fit([one]) for one in recogniser.portrait_templates(pairs.first)[:, None]]

    def scored(crops: Pixels) -> Floats:
        faces = recogniser.templates(crops)[:, None]
        return np.array([matcher.scores([face]).item() for matcher, face in zip(matchers, faces, strict=False)])

    with result.effort.on(len(pairs.second)):
        scores = scored(pairs.second)
    bars = np.zeros(len(scores))
    for fold in np.unique(pairs.fold):
        bars[pairs.fold == fold] = best_threshold(scores[pairs.fold != fold], pairs.same[pairs.fold != fold])

    def accuracy(scores: Floats) -> Estimate:
        rows = slice(len(scores))
        return share((scores >= bars[rows]) == pairs.same[rows], pairs.person[rows])

    some = pairs.second[: pairs.in_conditions]
    result.accuracy = result.scores["accuracy"] = accuracy(scores)
    result.conditions = {NORMAL: accuracy(scores[: len(some)])}
    result.conditions |= {one: accuracy(scored(crops_under(some, one))) for one in CONDITIONS}
    result.sample = f"{len(scores)} pairs; {len(some)} in each condition"


def best_threshold(scores: Floats, same: Mask) -> float:
    """Midway between the two scores at which the most pairs are judged rightly."""
    order = np.argsort(scores)
    edges = np.r_[scores.min() - 1, scores[order], scores.max() + 1]
    right = np.r_[0, np.where(same[order], -1, 1).cumsum()]
    best = np.where(edges[1:] > edges[:-1], right, -np.inf).argmax()
    return float(edges[best] + edges[best + 1]) / 2


def stranger_bar(strangers: Floats, people: int) -> float:
    """From scores of pairs of strangers: what `STRANGER_RATE` of faces exceed against any of so many people."""
    return float(np.quantile(strangers, 1 - STRANGER_RATE / people, method="higher"))


def _identify(recogniser: Recogniser, lineup: Lineup, result: Measurement) -> None:
    matcher, people = recogniser.fit(_trained(recogniser, lineup.gallery, result)), len(lineup.gallery)
    crops, owner = lineup.probes.crops, lineup.probes.owner

    def scored(crops: Pixels) -> Floats:
        return matcher.scores(list(recogniser.templates(crops)[:, None]))

    with result.effort.on(len(crops)):
        scores = scored(crops)
    bar = stranger_bar(scores[owner == STRANGER], people)

    def found(scores: Floats, owner: Ints) -> Estimate:
        return share((scores.argmax(axis=1) == owner) & (scores.max(axis=1) > bar), owner)

    known = np.flatnonzero(owner != STRANGER)
    some = known[: lineup.in_conditions]
    result.accuracy = found(scores[known], owner[known])
    result.scores[MISSES] = result.accuracy.complement
    result.conditions = {NORMAL: found(scores[some], owner[some])}
    result.sample = f"{people} people, {len(known)} photos of them and {len(owner) - len(known)} of strangers"
    result.sample += f"; {len(some)} in each condition"
    for one in CONDITIONS:
        if one == "side" and (real := lineup.side_lit):
            result.conditions[one] = found(scored(real.crops), real.owner)
            result.sample += f", and {len(real.owner)} in real side light"
        else:
            result.conditions[one] = found(scored(crops_under(crops[some], one)), owner[some])


def _call(recogniser: Recogniser, rooms: list[Room], result: Measurement) -> None:
    """The labels say who is there, but not which face is whose. Someone is found if a face's best name is theirs."""
    people = _trained(recogniser, [own for room in rooms for own in room.gallery], result)
    matcher, homes = recogniser.fit(people), np.repeat(np.arange(len(rooms)), [len(room.gallery) for room in rooms])
    present, strangers, best = np.concatenate([room.present for room in rooms]), [], []
    for number, room in enumerate(rooms):
        with result.effort.on(len(room.faces)):
            scores = matcher.scores(list(recogniser.templates(room.faces)[:, None]))
        strangers.append(scores[:, (homes != number) | ~present].ravel())
        own = scores[:, homes == number]
        best.append(np.where(own == own.max(axis=1, keepdims=True), own, -np.inf).max(axis=0))
    bar = stranger_bar(np.concatenate(strangers), round(len(people) / len(rooms)))
    result.accuracy = share(np.concatenate(best)[present] > bar, homes[present])
    result.scores[MISSES] = result.accuracy.complement
    result.sample = f"{len(rooms)} class photos with {present.sum()} of {len(people)} people present"
