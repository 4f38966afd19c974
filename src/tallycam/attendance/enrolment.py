"""Enrolling people from their portraits."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tallycam.attendance.people import clean_code, join_course, link_twins
from tallycam.attendance.screening import Candidate, Screening
from tallycam.attendance.site_methods import SiteMethods
from tallycam.errors import FileError, TallycamError
from tallycam.faces.portrait import WORKING_PIXELS, Portrait, read_portrait
from tallycam.media.opening import open_media
from tallycam.media.sources import Paths, as_paths, files_in
from tallycam.progress import Progress, reporting, silent
from tallycam.settings import DEFAULT_DEVICE
from tallycam.store.site import Site, SiteFolder, find_or_add
from tallycam.store.tables import courses, people
from tallycam.store.templates import add_templates, load_gallery, remove_templates

_BATCH = 128  # Photos to a transaction: an interruption loses no more than these, and never half a person.


@dataclass
class Enrolment:
    enrolled: dict[str, int] = field(default_factory=dict)  # each id, with the number of files that went in
    refused: list[FileError] = field(default_factory=list)
    advice: dict[Path, list[str]] = field(default_factory=dict)
    models: dict[str, str] = field(default_factory=dict)

    def as_json(self) -> dict[str, object]:
        return {
            "enrolled": sorted(self.enrolled),
            "refused": [{"file": str(error.path), "reason": error.reason} for error in self.refused],
            "advice": {str(path): advice for path, advice in self.advice.items()},
            "models": self.models,
        }


def enroll(
    paths: Paths,
    *,
    consent: str,
    course: str | None = None,
    person: str | None = None,
    replace: bool = False,
    twins: bool = False,
    site: SiteFolder = None,
    detector: str | None = None,
    recogniser: str | None = None,
    device: str = DEFAULT_DEVICE,
    progress: Progress = silent,
) -> Enrolment:
    """Enrol the main face of each photo or clip, under its file's stem, its subfolder's name or `person`.

    `consent` says how these people agreed. `replace` drops their earlier photos. `twins` admits a face that is
    already someone else's, and sends both to review in roll calls. A file that cannot be used is listed in the
    result; it is an error only if no file could be.
    """
    if not consent.strip():
        raise TallycamError("Nobody is enrolled without consent. Say how it was given, such as 'signed form, 3 May'.")
    course = None if course is None else clean_code(course, "course")
    files = list(_named_files(as_paths(paths), person))
    opened = Site(site)
    methods = SiteMethods.of(opened, detector, recogniser, device)
    with opened.reading() as db:
        screening = Screening(methods.recogniser, load_gallery(db, opened.vault), replace=replace, twins=twins)
    result = Enrolment(models=methods.models)
    for batch in _batches(files, methods, result, progress):
        admitted = screening.admit(batch, result.refused)
        _store(opened, methods, admitted, consent.strip(), course)
        for candidate in admitted:
            result.enrolled[candidate.person] = result.enrolled.get(candidate.person, 0) + 1
            if advice := candidate.advice + candidate.portrait.advice:
                result.advice[candidate.path] = advice
    if not result.enrolled:
        raise TallycamError("\n".join(["Nobody was enrolled.", *map(str, result.refused)]))
    with opened.writing() as db:
        methods.learn(db, opened.vault, result.enrolled)
    return result


def _named_files(paths: list[Path], person: str | None) -> Iterator[tuple[str, Path]]:
    for path in paths:
        files = files_in(path) if path.is_dir() else [path]
        if not files:
            raise FileError(path, "holds no files")
        for file in files:
            subfolders = file.relative_to(path).parts[:-1]
            yield person or (subfolders[-1] if subfolders else file.stem), file


def _batches(
    files: list[tuple[str, Path]], methods: SiteMethods, result: Enrolment, progress: Progress
) -> Iterator[list[Candidate]]:
    read: list[tuple[str, Path, Portrait]] = []
    for index, (name, path) in enumerate(reporting(files, "Enrolling", progress), start=1):
        try:
            source = open_media(path, working_pixels=WORKING_PIXELS)
            read.append((clean_code(name), path, read_portrait(source, methods.finder)))
        except TallycamError as error:
            result.refused.append(error if isinstance(error, FileError) else FileError(path, str(error)))
        if read and (index == len(files) or (len(read) >= _BATCH and files[index][0] != name)):
            crops = [portrait.crops for *_, portrait in read]
            rows = np.split(
                methods.recogniser.portrait_templates(np.concatenate(crops)), np.cumsum(list(map(len, crops)))[:-1]
            )
            yield [Candidate(*facts, templates) for facts, templates in zip(read, rows, strict=True)]
            read = []


def _store(site: Site, methods: SiteMethods, candidates: list[Candidate], consent: str, course: str | None) -> None:
    with site.writing() as db:
        methods.claim(db)
        for candidate in candidates:
            person_id = find_or_add(db, people, code=candidate.person)
            if candidate.replaces:
                remove_templates(db, person_id)
            if not candidate.repeated:
                add_templates(db, site.vault, person_id, consent, candidate.portrait.crops, candidate.templates)
            if candidate.twin:
                link_twins(db, [candidate.person, candidate.twin])
            if course:
                join_course(db, find_or_add(db, courses, code=course), person_id)
