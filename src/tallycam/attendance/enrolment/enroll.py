"""Enrolling people from their portraits."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from sqlalchemy import Connection

from tallycam.attendance.enrolment.consent import Consent, ensure_consent, read_withdrawn_ids
from tallycam.attendance.enrolment.duplicates import DuplicateCheck, EnrolmentCandidate
from tallycam.attendance.enrolment.eligibility import Eligibility, UnclearNameError
from tallycam.attendance.enrolment.portrait_files import PortraitFile, list_portrait_files
from tallycam.attendance.face_models import FaceModels
from tallycam.attendance.people.courses import add_members, ensure_course
from tallycam.attendance.people.details import add_person, link_twins
from tallycam.attendance.people.lookup import Person, find_row_id
from tallycam.attendance.policy import read_policy
from tallycam.clock import ALWAYS, Period
from tallycam.errors import FileError, TallycamError
from tallycam.faces.portrait import WORKING_PIXELS, Portrait, read_portrait
from tallycam.media.frame import MediaSource
from tallycam.media.opening import open_media
from tallycam.media.sources import Paths, as_paths
from tallycam.messages import join_messages
from tallycam.progress import Progress, ignore_progress, with_progress
from tallycam.settings import DEFAULT_DEVICE
from tallycam.store.changes import Change, changing
from tallycam.store.dropped_portraits import recording_dropped_portraits
from tallycam.store.erasure import remove_templates
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import people
from tallycam.store.templates import add_templates, load_gallery, read_gallery_stamp
from tallycam.text import clean_code

_BATCH_SIZE = 128  # Photos per transaction. An interruption loses at most one batch. No person's folder is split.


@dataclass
class Enrolment:
    enrolled: dict[str, int] = field(default_factory=dict)  # each id, with the number of files that went in
    refused: list[FileError] = field(default_factory=list)
    advice: dict[Path, list[str]] = field(default_factory=dict)
    models: dict[str, str] = field(default_factory=dict)
    questions: dict[Path, list[Person]] = field(default_factory=dict)  # whom each of some refused files may show

    def add_answered(self, later: "Enrolment", paths: Collection[Path]) -> None:
        """Take in the result of enrolling these files, which had questions."""
        for code, count in later.enrolled.items():
            self.enrolled[code] = self.enrolled.get(code, 0) + count
        self.refused = [error for error in self.refused if error.path not in paths] + later.refused
        self.questions = {path: people for path, people in self.questions.items() if path not in paths}
        self.advice |= later.advice

    def as_json(self) -> dict[str, object]:
        return {
            "enrolled": sorted(self.enrolled),
            "refused": [{"file": str(error.path), "reason": error.reason} for error in self.refused],
            "advice": {str(path): advice for path, advice in self.advice.items()},
            "models": self.models,
            "questions": {str(path): [person.code for person in people] for path, people in self.questions.items()},
        }


class NobodyEnrolledError(TallycamError):
    def __init__(self, result: Enrolment) -> None:
        super().__init__(join_messages("\n", ["Nobody was enrolled.", *(error.message for error in result.refused)]))
        self.result = result


def _open_portrait(path: Path) -> MediaSource:
    return open_media(path, working_pixels=WORKING_PIXELS)


def enroll(
    paths: Paths,
    *,
    consent: Consent | str,
    course: str | None = None,
    period: Period = ALWAYS,
    person: str | None = None,
    only: Mapping[Path, str] | None = None,
    replace: bool = False,
    twins: bool = False,
    by: str | None = None,
    site: SiteFolder = None,
    detector: str | None = None,
    recogniser: str | None = None,
    device: str = DEFAULT_DEVICE,
    progress: Progress = ignore_progress,
    opener: Callable[[Path], MediaSource] = _open_portrait,
) -> Enrolment:
    """Enrol the main face of each photo or clip, under its file's stem, its subfolder's name or `person`.

    Files may be in ZIP archives, and a name may also be an id with a name, an email address or a full name. If it is
    unclear whom it means, the result has a question; `only` then enrols just those files, under the given ids.

    `consent` says how these people agreed. Those new to `course` join it for `period`. `replace` drops their earlier
    photos. `twins` admits a face that is already someone else's, and sends both to review in roll calls. `opener`
    serves pictures that are not on disk. A file that cannot be used is listed in the result; it is an error only if
    no file could be.
    """
    consent = Consent(consent) if isinstance(consent, str) else consent
    course = None if course is None else clean_code(course, "course")
    files = [file for file in list_portrait_files(as_paths(paths)) if only is None or file.path in only]
    opened = Site.open(site)
    with opened.reading() as db:
        consent.columns(read_policy(db))
    models = FaceModels.load(opened, detector, recogniser, device)
    result = Enrolment(models=models.hashes)

    def load_duplicate_check(db: Connection) -> DuplicateCheck:
        gallery = load_gallery(db, opened.vault)
        to_replace = set(gallery.people).difference(result.enrolled) if replace else set()
        return DuplicateCheck(models.recogniser, gallery, to_replace=to_replace, twins=twins)

    with opened.reading() as db:
        duplicates, gallery_stamp, eligibility = (
            load_duplicate_check(db),
            read_gallery_stamp(db),
            Eligibility(db, course),
        )

    def read(file: PortraitFile) -> tuple[str, Path, Portrait]:
        path, given_id = file.path, only[file.path] if only else person
        code = eligibility.resolve_id(given_id) if given_id else eligibility.identify(file)
        with file.on_disk() as readable_path:
            portrait = read_portrait(opener(readable_path), models.detector)
        if portrait.too_blurred:
            raise FileError(path, "shows a face that is too blurred to recognise; take a sharper photo")
        return code, path, portrait

    for batch in _read_batches(files, read, models, result, progress):
        accepted, refused = duplicates.check(batch)
        with changing(opened, by) as change:
            if (
                read_gallery_stamp(change.db) != gallery_stamp
            ):  # Someone else may have enrolled these very faces meanwhile.
                models.bind_to_site(change.db)
                duplicates = load_duplicate_check(change.db)
                accepted, refused = duplicates.check(batch)
            with recording_dropped_portraits(change.db, change.vault, {candidate.person for candidate in accepted}):
                person_ids = _store_candidates(change, models, accepted, consent)
            if course and person_ids:
                add_members(change, ensure_course(change, course).id, person_ids, period, only_new=True)
            gallery_stamp = read_gallery_stamp(change.db)
        result.refused += refused
        for candidate in accepted:
            result.enrolled[candidate.person] = result.enrolled.get(candidate.person, 0) + 1
            if advice := candidate.advice + candidate.portrait.advice:
                result.advice[candidate.path] = advice
    if not result.enrolled:
        raise NobodyEnrolledError(result)
    with opened.writing() as db:
        models.retrain(db, opened.vault, result.enrolled)
    return result


def _read_batches(
    files: Sequence[PortraitFile],
    reader: Callable[[PortraitFile], tuple[str, Path, Portrait]],
    models: FaceModels,
    result: Enrolment,
    progress: Progress,
) -> Iterator[list[EnrolmentCandidate]]:
    batch: list[tuple[str, Path, Portrait]] = []
    for index, file in enumerate(with_progress(files, "Enrolling", progress), start=1):
        try:
            batch.append(reader(file))
        except TallycamError as error:
            result.refused.append(error if isinstance(error, FileError) else FileError(file.path, error.message))
            if isinstance(error, UnclearNameError):
                result.questions[file.path] = error.candidates
        is_folder_over = index == len(files) or not file.folder or files[index].folder != file.folder
        if batch and (index == len(files) or (len(batch) >= _BATCH_SIZE and is_folder_over)):
            crops = [portrait.crops for *_, portrait in batch]
            rows = np.split(
                models.recogniser.portrait_templates(np.concatenate(crops)), np.cumsum(list(map(len, crops)))[:-1]
            )
            yield [EnrolmentCandidate(*fields, templates) for fields, templates in zip(batch, rows, strict=True)]
            batch = []


def _store_candidates(
    change: Change, models: FaceModels, candidates: list[EnrolmentCandidate], consent: Consent
) -> set[int]:
    db, policy, person_ids = change.db, read_policy(change.db), set()
    models.bind_to_site(db)
    withdrawn_ids = read_withdrawn_ids(db)
    for candidate in candidates:
        if candidate.person in withdrawn_ids:
            raise TallycamError(f"{candidate.person} withdrew consent a moment ago. Run this again.")
        person_id = find_row_id(db, people, candidate.person) or add_person(change, candidate.person)
        person_ids.add(person_id)
        consent_id = ensure_consent(change, person_id, consent, policy)
        if candidate.replaces:
            remove_templates(db, [person_id])
        if not candidate.is_repeat:
            add_templates(db, change.vault, consent_id, candidate.portrait.crops, candidate.templates)
            change.log("faces", "photos replaced" if candidate.replaces else "photo enrolled", person_id=person_id)
        if candidate.twin:
            link_twins(db, [candidate.person, candidate.twin])
    return person_ids
