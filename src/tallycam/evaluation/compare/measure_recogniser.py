"""Measuring one recogniser on face crops."""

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

FALSE_MATCH_RATE = 0.01
STRANGER = -1
MISSES = f"misses at {FALSE_MATCH_RATE:.0%} of strangers named"


@dataclass(frozen=True)
class VerificationSample:
    """Pairs of faces. No person is in two folds, or in both a fold and the training set."""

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
    """A gallery of enrolled people, and the faces to identify."""

    gallery: list[Pixels]
    probes: ProbeFaces
    side_lit: ProbeFaces | None  # in real light, where the data has some
    condition_sample_size: int


@dataclass(frozen=True)
class RollCallSample:
    """One class's portraits and the faces in its photo. No person is in two classes."""

    gallery: list[Pixels]
    present: Mask
    faces: Pixels


def measure_recogniser(
    method: str,
    pairs: VerificationSample | None,
    identification: IdentificationSample | None,
    rooms: list[RollCallSample],
    device: str,
) -> list[Measurement]:
    results = []
    jobs = (
        (VERIFICATION, pairs, _measure_verification),
        (IDENTIFICATION, identification, _measure_identification),
        (ROLL_CALL, rooms, _measure_roll_call),
    )
    for task, sample, measure in jobs:
        if sample:
            recogniser = RECOGNISERS.make(method, device)  # A new one has learned nothing from the last task.
            results.append(Measurement(task, method, model_mb=model_size_mb(recogniser.models)))
            measure(recogniser, sample, results[-1])  # type: ignore[arg-type]
    return results


def _make_templates(recogniser: Recogniser, people: Sequence[Pixels]) -> list[Floats]:
    templates = recogniser.portrait_templates(np.concatenate(people))
    return np.split(templates, np.cumsum([len(crops) for crops in people])[:-1])


def _train(recogniser: Recogniser, people: Sequence[Pixels], result: Measurement) -> list[Floats]:
    """Train the recogniser and return the people's templates. Making them counts as training time."""
    start_s, templates = time.perf_counter(), _make_templates(recogniser, people)
    if isinstance(recogniser, TrainableRecogniser):
        result.model_mb += len(recogniser.learn(templates, len(templates))) / 1e6
    result.training_s = time.perf_counter() - start_s
    result.trained_on = f"{sum(map(len, people))} photos of {len(people)} people"
    return templates


def _measure_verification(recogniser: Recogniser, pairs: VerificationSample, result: Measurement) -> None:
    if pairs.training and isinstance(recogniser, TrainableRecogniser):
        _train(recogniser, pairs.training, result)
    matchers = [recogniser.fit([template]) for template in recogniser.portrait_templates(pairs.first)[:, None]]

    def score_crops(crops: Pixels) -> Floats:
        faces = recogniser.templates(crops)[:, None]
        return np.array([matcher.scores([face]).item() for matcher, face in zip(matchers, faces, strict=False)])

    with result.timing.measure(len(pairs.second)):
        scores = score_crops(pairs.second)
    thresholds = np.zeros(len(scores))
    for fold in np.unique(pairs.fold):
        thresholds[pairs.fold == fold] = best_threshold(scores[pairs.fold != fold], pairs.same[pairs.fold != fold])

    def accuracy(scores: Floats) -> Estimate:
        rows = slice(len(scores))
        return estimate_proportion((scores >= thresholds[rows]) == pairs.same[rows], pairs.person[rows])

    condition_crops = pairs.second[: pairs.condition_sample_size]
    result.accuracy = result.scores["accuracy"] = accuracy(scores)
    result.conditions = {NORMAL: accuracy(scores[: len(condition_crops)])}
    result.conditions |= {
        condition: accuracy(score_crops(simulate_condition(condition_crops, condition))) for condition in CONDITIONS
    }
    result.sample = f"{len(scores)} pairs; {len(condition_crops)} in each condition"


def best_threshold(scores: Floats, same: Mask) -> float:
    """The threshold that classifies the most pairs correctly, midway between two scores."""
    order = np.argsort(scores)
    edges = np.r_[scores.min() - 1, scores[order], scores.max() + 1]
    correct = np.r_[0, np.where(same[order], -1, 1).cumsum()]
    best = np.where(edges[1:] > edges[:-1], correct, -np.inf).argmax()
    return float(edges[best] + edges[best + 1]) / 2


def threshold_at_stranger_rate(strangers: Floats, people: int) -> float:
    """The score that `FALSE_MATCH_RATE` of strangers exceed against any of `people` enrolled people."""
    return float(np.quantile(strangers, 1 - FALSE_MATCH_RATE / people, method="higher"))


def _measure_identification(recogniser: Recogniser, identification: IdentificationSample, result: Measurement) -> None:
    matcher, people = recogniser.fit(_train(recogniser, identification.gallery, result)), len(identification.gallery)
    crops, person = identification.probes.crops, identification.probes.person

    def score_crops(crops: Pixels) -> Floats:
        return matcher.scores(list(recogniser.templates(crops)[:, None]))

    with result.timing.measure(len(crops)):
        scores = score_crops(crops)
    threshold = threshold_at_stranger_rate(scores[person == STRANGER], people)

    def identification_rate(scores: Floats, person: Ints) -> Estimate:
        return estimate_proportion((scores.argmax(axis=1) == person) & (scores.max(axis=1) > threshold), person)

    enrolled_rows = np.flatnonzero(person != STRANGER)
    condition_rows = enrolled_rows[: identification.condition_sample_size]
    result.accuracy = identification_rate(scores[enrolled_rows], person[enrolled_rows])
    result.scores[MISSES] = result.accuracy.complement
    result.conditions = {NORMAL: identification_rate(scores[condition_rows], person[condition_rows])}
    result.sample = (
        f"{people} people, {len(enrolled_rows)} photos of them and {len(person) - len(enrolled_rows)} of strangers"
    )
    result.sample += f"; {len(condition_rows)} in each condition"
    for condition in CONDITIONS:
        if condition == "side" and (side_lit := identification.side_lit):
            result.conditions[condition] = identification_rate(score_crops(side_lit.crops), side_lit.person)
            result.sample += f", and {len(side_lit.person)} in real side light"
        else:
            result.conditions[condition] = identification_rate(
                score_crops(simulate_condition(crops[condition_rows], condition)), person[condition_rows]
            )


def _measure_roll_call(recogniser: Recogniser, rooms: list[RollCallSample], result: Measurement) -> None:
    """The labels say who is present, but not which face is whose. A person is found if they are a face's best match."""
    people = _train(recogniser, [crops for room in rooms for crops in room.gallery], result)
    matcher, room_numbers = (
        recogniser.fit(people),
        np.repeat(np.arange(len(rooms)), [len(room.gallery) for room in rooms]),
    )
    present, strangers, best = np.concatenate([room.present for room in rooms]), [], []
    for number, room in enumerate(rooms):
        with result.timing.measure(len(room.faces)):
            scores = matcher.scores(list(recogniser.templates(room.faces)[:, None]))
        strangers.append(scores[:, (room_numbers != number) | ~present].ravel())
        room_scores = scores[:, room_numbers == number]
        best.append(np.where(room_scores == room_scores.max(axis=1, keepdims=True), room_scores, -np.inf).max(axis=0))
    threshold = threshold_at_stranger_rate(np.concatenate(strangers), round(len(people) / len(rooms)))
    result.accuracy = estimate_proportion(np.concatenate(best)[present] > threshold, room_numbers[present])
    result.scores[MISSES] = result.accuracy.complement
    result.sample = f"{len(rooms)} class photos with {present.sum()} of {len(people)} people present"
