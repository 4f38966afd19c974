"""The tasks of verification, identification and the roll call: choosing their samples."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from tallycam.boxes import Pixels
from tallycam.errors import FileError
from tallycam.evaluation.compare.context import SKIPPED_REASON, CompareContext, SampleSizes, sample_items
from tallycam.evaluation.compare.datasets import Datasets, PhotosByPerson, hash_file
from tallycam.evaluation.compare.isolated_process import measure_in_subprocess
from tallycam.evaluation.compare.measure_recogniser import (
    STRANGER,
    IdentificationSample,
    ProbeFaces,
    RollCallSample,
    VerificationSample,
    measure_recogniser,
)
from tallycam.evaluation.compare.results import IDENTIFICATION, ROLL_CALL, VERIFICATION, Measurement
from tallycam.evaluation.labels.files import default_image_folder
from tallycam.faces.methods import RECOGNISERS
from tallycam.faces.photo_faces import read_photo_faces
from tallycam.input_files import read_bytes
from tallycam.media.sources import list_folder
from tallycam.tabular.table import Reading, read_table

PersonPhoto = tuple[str, Path]  # the person and the photo
Folds = list[list[tuple[PersonPhoto, PersonPhoto]]]

_PORTRAITS = 3
_SIDE_LIGHTS = ("leftlight", "rightlight")


def compare_recognisers(context: CompareContext, datasets: Datasets) -> None:
    if not context.select_methods(RECOGNISERS.factories):
        return
    folds = _read_pairs(datasets.pairs) if datasets.pairs else _make_pairs(datasets.people)
    rooms = _sample_roll_calls(context, datasets.classes)
    samples = (
        _sample_pairs(context, folds, context.sizes),
        _sample_identification(context, datasets.people, context.sizes),
        rooms,
    )
    tasks = [task for task, sample in zip((VERIFICATION, IDENTIFICATION, ROLL_CALL), samples, strict=True) if sample]

    def measure(method: str) -> list[Measurement]:
        if not context.is_skipped(method) or tasks == [ROLL_CALL]:
            return measure_in_subprocess(measure_recogniser, method, *samples, context.device)
        small_sizes = replace(context.sizes, training_people=10, pairs=20, people=6, probes=2, faces_in_conditions=4)
        small_samples = (
            _sample_pairs(context, folds, small_sizes),
            _sample_identification(context, datasets.people, small_sizes),
        )
        skipped = [Measurement(ROLL_CALL, method, reason=SKIPPED_REASON)]
        return measure_in_subprocess(measure_recogniser, method, *small_samples, [], context.device) + skipped * bool(
            rooms
        )

    if tasks:
        context.measure_methods(tasks, RECOGNISERS.factories, measure)


def _read_pairs(path: Path) -> Folds:
    """LFW's format: the number of folds and of each kind of pair in one, then a pair on each line."""
    header, *rows = [
        line.split() for line in read_bytes(path).decode("utf-8-sig", "replace").splitlines() if line.strip()
    ] or [[]]

    def find_photo(name: str, number: str) -> PersonPhoto:
        return name, default_image_folder(path) / name / f"{name}_{int(number):04}.jpg"

    try:
        count, pairs_per_kind = map(int, header)
        pairs = [(find_photo(*row[:2]), find_photo(row[0] if len(row) == 3 else row[2], row[-1])) for row in rows]
        if count < 2 or not pairs or len(pairs) != 2 * count * pairs_per_kind:
            raise ValueError
    except (ValueError, TypeError, IndexError):
        raise FileError(path, "is not in LFW's format, with two or more folds") from None
    return [pairs[2 * pairs_per_kind * fold : 2 * pairs_per_kind * (fold + 1)] for fold in range(count)]


def _make_pairs(people: PhotosByPerson) -> Folds:
    """Pair each person's photos with each other, and equally often with a photo of another person in the fold."""
    names, folds = sample_items(list(people)), list[list[tuple[PersonPhoto, PersonPhoto]]]()
    count = 3 if len(names) >= 6 else 2
    for members in (names[fold::count] for fold in range(count) if names):
        folds.append([])
        for row, name in enumerate(members):
            others = itertools.cycle(members[row + 1 :] + members[:row])
            for index, (first, second) in enumerate(itertools.pairwise(sample_items(people[name], 12))):
                other = next(others)
                stranger = other, people[other][index % len(people[other])]
                folds[-1] += [((name, first), (name, second)), ((name, first), stranger)]
    return folds


def _sample_pairs(context: CompareContext, folds: Folds, sizes: SampleSizes) -> VerificationSample | None:
    """With three or more folds, the first is for training. Each other fold uses the best threshold of the rest."""
    training_fold, test_folds = (folds[0], folds[1:]) if len(folds) > 2 else ([], folds)
    test_people = {name for fold in test_folds for pair in fold for name, _ in pair}
    training = defaultdict(list)
    for name, path in dict.fromkeys(photo for pair in training_fold for photo in pair if photo[0] not in test_people):
        training[name].append(path)
    most_photos = sorted(sample_items(list(training.values())), key=lambda paths: -len(paths))[: sizes.training_people]
    people = [crops for paths in most_photos if len(crops := context.crops(paths[:_PORTRAITS]))]
    rows = [
        row
        for row in _interleave_pairs(test_folds, sizes.pairs)
        if len(context.crops(path for _, path in row[1:])) == 2
    ]
    if len({fold for fold, _, _ in rows}) < 2:
        return None
    return VerificationSample(
        people,
        context.crops(first[1] for _, first, _ in rows),
        context.crops(second[1] for _, _, second in rows),
        np.array([first[0] == second[0] for _, first, second in rows]),
        np.array([fold for fold, _, _ in rows]),
        np.unique([first[0] for _, first, _ in rows], return_inverse=True)[1],
        sizes.faces_in_conditions,
    )


def _interleave_pairs(folds: Folds, limit: int) -> Iterator[tuple[int, PersonPhoto, PersonPhoto]]:
    """Take from each fold and each kind of pair in turn, so that every prefix of the sample is balanced."""
    groups = [
        [(number, first, second) for first, second in sample_items(fold) if (first[0] == second[0]) == same]
        for number, fold in enumerate(folds)
        for same in (True, False)
    ]
    return itertools.islice((row for rows in itertools.zip_longest(*groups) for row in rows if row), limit)


def _sample_identification(
    context: CompareContext, people: PhotosByPerson, sizes: SampleSizes
) -> IdentificationSample | None:
    """Two people in three are enrolled, from up to half their photos. The third is a stranger."""
    gallery, probes, side_lit = list[Pixels](), list[tuple[int, int, Path]](), list[tuple[int, int, Path]]()
    for number, name in enumerate(sample_items(list(people), sizes.people)):
        side_lit_paths = [path for path in people[name] if any(light in path.name for light in _SIDE_LIGHTS)]
        paths, person = sample_items([path for path in people[name] if path not in side_lit_paths]), STRANGER
        if number % 3 != 2:
            portraits = min(_PORTRAITS, len(paths) // 2)
            if not len(crops := context.crops(paths[:portraits])):
                continue
            person, paths = len(gallery), paths[portraits:]
            gallery.append(crops)
            side_lit += [(index, person, path) for index, path in enumerate(side_lit_paths[: sizes.probes // 2])]
        probes += [
            (index, person, path) for index, path in enumerate(paths[: sizes.probes * (1 + (person == STRANGER))])
        ]

    def read_probes(rows: list[tuple[int, int, Path]]) -> ProbeFaces | None:
        rows = [row for row in sorted(rows) if context.crop(row[2]) is not None]
        return ProbeFaces(context.crops(row[2] for row in rows), np.array([row[1] for row in rows])) if rows else None

    probe_faces = read_probes(probes)
    if not probe_faces or not probe_faces.person.min() == STRANGER < probe_faces.person.max():
        return None
    return IdentificationSample(gallery, probe_faces, read_probes(side_lit), sizes.faces_in_conditions)


def _sample_roll_calls(context: CompareContext, truths: list[Path]) -> list[RollCallSample]:
    rooms, portrait_hashes = list[RollCallSample](), set[bytes]()
    for truth in truths:
        if len(rooms) < context.sizes.classes:
            with context.skip_bad_files():
                rooms.append(_read_roll_call(context, truth, portrait_hashes))
    if len(rooms) == 1 and rooms[0].present.all():
        context.notices.append("One class with nobody absent has no strangers to set a threshold by.")
        return []
    return rooms


def _read_roll_call(context: CompareContext, truth: Path, portrait_hashes: set[bytes]) -> RollCallSample:
    """`portrait_hashes` are those of the earlier classes. Each class's people are strangers in the other classes."""
    table = read_table(truth, {"id": ["id"], "status": ["status"]}, Reading())
    photo = next(truth.parent.glob("room.*"), None)
    if "status" not in table.columns or not photo:
        raise FileError(truth, "needs the columns id and status, and a photo called room beside it")
    status = {row["id"]: row["status"].lower() for _, row in table.rows()}
    portraits = [
        path
        for path in list_folder(truth.with_name("photos"))
        if status.get(path.stem) in ("present", "absent") and context.crop(path) is not None
    ]
    hashes = set(map(hash_file, portraits))
    if not portrait_hashes.isdisjoint(hashes):
        raise FileError(truth.parent, "shares people with another class, in which they would be taken for strangers")
    present = np.array([status[path.stem] == "present" for path in portraits], bool)
    faces = np.array([view.crop for view in read_photo_faces(photo, context.face_detector).views])
    if not (present.any() and len(faces)):
        raise FileError(truth.parent, "has no face in the room, or no portrait of anyone there")
    portrait_hashes |= hashes
    return RollCallSample([context.crops([path]) for path in portraits], present, faces)
