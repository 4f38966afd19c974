"""Measuring one recogniser on faces that are already cut out."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tallycam.boxes import Floats, Ints, Mask, Pixels
from tallycam.evaluation.compare.conditions import CONDITIONS, NORMAL, simulate_condition
from tallycam.evaluation.compare.confidence import Estimate, estimate_proportion
from tallycam.evaluation.compare.results import IDENTIFICATION, ROLL_CALL, VERIFICATION, Measurement, model_size_mb
from tallycam.faces.methods import RECOGNISERS
from tallycam.faces.recogniser import Recogniser, TrainableRecogniser
from tallycam.faces.recognisers.classic import ClassicRecogniser

FALSE_MATCH_RATE = 0.01
STRANGER = -1
MISSES = f"misses at {FALSE_MATCH_RATE:.0%} of strangers named"


@dataclass(frozen=True)
class VerificationSample:
    """Verification. No person is in two folds, nor in a fold and among those trained on."""

    training: list[Pixels]  # each person's crops
    first: Pixels
    second: Pixels
    same: Mask
    fold: Ints
    person: Ints  # in the first photo
    condition_sample_size: int


@dataclass(frozen=True)
class ProbeFaces:
    crops: Pixels
    person: Ints  # in the gallery, or STRANGER


@dataclass(frozen=True)
class IdentificationSample:
    """Identification."""

    gallery: list[Pixels]
    probes: ProbeFaces
    side_lit: ProbeFaces | None  # in real light, where the data has some
    condition_sample_size: int


@dataclass(frozen=True)
class RollCallSample:
    """A roll call. No person is in two rooms."""

    gallery: list[Pixels]
    present: Mask
    faces: Pixels


def measure_recogniser(
    method: str,
    pairs: VerificationSample | None,
    lineup: IdentificationSample | None,
    rooms: list[RollCallSample],
    device: str,
) -> list[Measurement]:
    results = []
    jobs = (
        (VERIFICATION, pairs, _measure_verification),
        (IDENTIFICATION, lineup, _measure_identification),
        (ROLL_CALL, rooms, _measure_roll_call),
    )
    for task, sample, measure in jobs:
        if sample:
            recogniser = RECOGNISERS.make(method, device)  # Afresh, so that it knows nobody from the last task.
            results.append(Measurement(task, method, model_mb=model_size_mb(recogniser.models)))
            measure(recogniser, sample, results[-1])  # type: ignore[arg-type]
    return results


def _make_templates(recogniser: Recogniser, people: Sequence[Pixels]) -> list[Floats]:
    templates = recogniser.portrait_templates(np.concatenate(people))
    return np.split(templates, np.cumsum([len(own) for own in people])[:-1])


def _train(recogniser: Recogniser, people: Sequence[Pixels], result: Measurement) -> list[Floats]:
    """Their templates. The time to make them is part of the training."""
    if isinstance(recogniser, ClassicRecogniser):
        recogniser.train([recogniser.templates(own[:1]) for own in people[:2]] * 2)  # Loading libraries is no training.
    started, templates = time.perf_counter(), _make_templates(recogniser, people)
    if isinstance(recogniser, TrainableRecogniser):
        result.model_mb += len(recogniser.learn(templates, len(templates))) / 1e6
    result.training_s = time.perf_counter() - started
    result.trained_on = f"{sum(map(len, people))} photos of {len(people)} people"
    return templates


def _measure_verification(recogniser: Recogniser, pairs: VerificationSample, result: Measurement) -> None:
    if pairs.training and isinstance(recogniser, TrainableRecogniser):
        _train(recogniser, pairs.training, result)
    matchers = [recogniser.fit([one]) for one in recogniser.portrait_templates(pairs.first)[:, None]]

    def scored(crops: Pixels) -> Floats:
        faces = recogniser.templates(crops)[:, None]
        return np.array([matcher.scores([face]).item() for matcher, face in zip(matchers, faces, strict=False)])

    with result.timing.measure(len(pairs.second)):
        scores = scored(pairs.second)
    bars = np.zeros(len(scores))
    for fold in np.unique(pairs.fold):
        bars[pairs.fold == fold] = best_threshold(scores[pairs.fold != fold], pairs.same[pairs.fold != fold])

    def accuracy(scores: Floats) -> Estimate:
        rows = slice(len(scores))
        return estimate_proportion((scores >= bars[rows]) == pairs.same[rows], pairs.person[rows])

    some = pairs.second[: pairs.condition_sample_size]
    result.accuracy = result.scores["accuracy"] = accuracy(scores)
    result.conditions = {NORMAL: accuracy(scores[: len(some)])}
    result.conditions |= {condition: accuracy(scored(simulate_condition(some, condition))) for condition in CONDITIONS}
    result.sample = f"{len(scores)} pairs; {len(some)} in each condition"


def best_threshold(scores: Floats, same: Mask) -> float:
    """Midway between the two scores at which the most pairs are judged rightly."""
    order = np.argsort(scores)
    edges = np.r_[scores.min() - 1, scores[order], scores.max() + 1]
    right = np.r_[0, np.where(same[order], -1, 1).cumsum()]
    best = np.where(edges[1:] > edges[:-1], right, -np.inf).argmax()
    return float(edges[best] + edges[best + 1]) / 2


def threshold_at_stranger_rate(strangers: Floats, people: int) -> float:
    """From scores of pairs of strangers: what `STRANGER_RATE` of faces exceed against any of so many people."""
    return float(np.quantile(strangers, 1 - FALSE_MATCH_RATE / people, method="higher"))


def _measure_identification(recogniser: Recogniser, lineup: IdentificationSample, result: Measurement) -> None:
    matcher, people = recogniser.fit(_train(recogniser, lineup.gallery, result)), len(lineup.gallery)
    crops, owner = lineup.probes.crops, lineup.probes.person

    def scored(crops: Pixels) -> Floats:
        return matcher.scores(list(recogniser.templates(crops)[:, None]))

    with result.timing.measure(len(crops)):
        scores = scored(crops)
    bar = threshold_at_stranger_rate(scores[owner == STRANGER], people)

    def found(scores: Floats, owner: Ints) -> Estimate:
        return estimate_proportion((scores.argmax(axis=1) == owner) & (scores.max(axis=1) > bar), owner)

    known = np.flatnonzero(owner != STRANGER)
    some = known[: lineup.condition_sample_size]
    result.accuracy = found(scores[known], owner[known])
    result.scores[MISSES] = result.accuracy.complement
    result.conditions = {NORMAL: found(scores[some], owner[some])}
    result.sample = f"{people} people, {len(known)} photos of them and {len(owner) - len(known)} of strangers"
    result.sample += f"; {len(some)} in each condition"
    for condition in CONDITIONS:
        if condition == "side" and (real := lineup.side_lit):
            result.conditions[condition] = found(scored(real.crops), real.person)
            result.sample += f", and {len(real.person)} in real side light"
        else:
            result.conditions[condition] = found(scored(simulate_condition(crops[some], condition)), owner[some])


def _measure_roll_call(recogniser: Recogniser, rooms: list[RollCallSample], result: Measurement) -> None:
    """The labels say who is there, but not which face is whose. Someone is found if a face's best name is theirs."""
    people = _train(recogniser, [own for room in rooms for own in room.gallery], result)
    matcher, homes = recogniser.fit(people), np.repeat(np.arange(len(rooms)), [len(room.gallery) for room in rooms])
    present, strangers, best = np.concatenate([room.present for room in rooms]), [], []
    for number, room in enumerate(rooms):
        with result.timing.measure(len(room.faces)):
            scores = matcher.scores(list(recogniser.templates(room.faces)[:, None]))
        strangers.append(scores[:, (homes != number) | ~present].ravel())
        own = scores[:, homes == number]
        best.append(np.where(own == own.max(axis=1, keepdims=True), own, -np.inf).max(axis=0))
    bar = threshold_at_stranger_rate(np.concatenate(strangers), round(len(people) / len(rooms)))
    result.accuracy = estimate_proportion(np.concatenate(best)[present] > bar, homes[present])
    result.scores[MISSES] = result.accuracy.complement
    result.sample = f"{len(rooms)} class photos with {present.sum()} of {len(people)} people present"
