"""The roll call: who on the roster appears in the media."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tallycam.attendance.matching import Match, match, present_threshold
from tallycam.attendance.people import find_course, roster
from tallycam.attendance.register import Mark, lesson_time, record
from tallycam.attendance.roll_pictures import RollPictures
from tallycam.attendance.site_methods import SiteMethods
from tallycam.boxes import Floats
from tallycam.errors import TallycamError
from tallycam.faces.crowd import Crowd, Face
from tallycam.faces.recogniser import Matcher, Recogniser
from tallycam.faces.sightings import FaceWatch
from tallycam.media.frame import Source
from tallycam.media.opening import open_media
from tallycam.media.sources import Paths, as_paths, each_opened
from tallycam.progress import Progress, silent
from tallycam.settings import DEFAULT_DEVICE, STRANGER_RATE
from tallycam.store.site import Site, SiteFolder
from tallycam.store.templates import Gallery, load_gallery

_DOUBT = (-0.9, 0.5)  # Around the threshold, a face is worth a second look in the mirror.


@dataclass
class Roll:
    """Lists of ids, sorted. `by_hand` holds members of the course who have no enrolled face."""

    present: list[str]
    review: list[str]
    absent: list[str]
    by_hand: list[str]
    unknown_faces: int  # readable faces that were not marked as anyone
    unreadable_faces: int  # too small or too covered to tell
    scores: dict[str, float]  # of those present or in review: standard deviations above a stranger's
    models: dict[str, str]
    lesson: datetime | None = None  # when the marks were recorded, their lesson's start
    pictures: list[Path] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {
            "lesson": self.lesson and self.lesson.isoformat(),
            "pictures": list(map(str, self.pictures)),
        }


class RollCall:
    """Show it each photo or video of one lesson, then ask for its decision."""

    def __init__(self, methods: SiteMethods, gallery: Gallery, stranger_rate: float = STRANGER_RATE) -> None:
        self._methods, self._gallery = methods, gallery
        self._bar = present_threshold(stranger_rate, len(gallery.people))
        self._matcher = methods.recogniser.fit(gallery.templates)
        self._crowd = Crowd(methods.recogniser)
        self._sources = 0

    @property
    def faces(self) -> list[Face]:
        return self._crowd.faces

    def look_at(self, source: Source) -> FaceWatch:
        watch = FaceWatch(source, self._methods.finder)
        self._crowd.add(watch, self._sources)
        self._sources += 1
        return watch

    def decide(self) -> list[Match]:
        if not self.faces:
            raise TallycamError(
                "No face was found, so nobody was marked. Check that this is the right file, "
                "and if it is a video that lies on its side, turn it upright."
            )
        scores = _scores(self.faces, self._matcher, self._methods.recogniser, self._bar)
        return match(scores, self.faces, self._gallery.twins, self._bar)

    def summary(self, matches: Sequence[Match], members: Iterable[str] = ()) -> Roll:
        people = self._gallery.people
        present = {people[one.person] for one in matches if one.outcome == "present"}
        scores = {people[one.person]: round(one.score, 2) for one in sorted(matches, key=lambda one: one.score)}
        named = {one.face for one in matches}
        readable = [face.readable for index, face in enumerate(self.faces) if index not in named]
        return Roll(
            present=sorted(present),
            review=sorted(scores.keys() - present),
            absent=sorted(people - scores.keys()),
            by_hand=sorted(set(members).difference(people)),
            unknown_faces=sum(readable),
            unreadable_faces=len(readable) - sum(readable),
            scores=dict(sorted(scores.items())),
            models=self._methods.models,
        )


def _scores(faces: list[Face], matcher: Matcher, recogniser: Recogniser, bar: float) -> Floats:
    scores = matcher.scores([face.templates for face in faces])
    margin = scores.max(axis=1) - bar
    doubtful = [
        row for row in np.flatnonzero((margin > _DOUBT[0]) & (margin < _DOUBT[1])) if len(faces[row].views) == 1
    ]
    if doubtful:
        mirrored = recogniser.templates(np.array([faces[row].views[0].crop[:, ::-1] for row in doubtful]))
        scores[doubtful] = matcher.scores(
            [(faces[row].templates + other) / 2 for row, other in zip(doubtful, mirrored, strict=True)]
        )
    return scores


def roll(
    media: Paths,
    *,
    course: str | None = None,
    at: datetime | str | None = None,
    out: str | PathLike[str] | None = None,
    stranger_rate: float = STRANGER_RATE,
    site: SiteFolder = None,
    detector: str | None = None,
    device: str = DEFAULT_DEVICE,
    progress: Progress = silent,
) -> Roll:
    """Take the roll from photos and videos that all show one lesson.

    With a `course`, faces are matched against its members alone and the marks are recorded, for the lesson `at`
    the given time or at the media's own. Without one, everyone enrolled is matched and nothing is recorded.
    """
    paths, opened = as_paths(media), Site(site)
    pictures = RollPictures(None if out is None else Path(out), paths)
    when = None if at is None else lesson_time(at)
    with opened.reading() as db:
        course_id = None if course is None else find_course(db, course)
        gallery = load_gallery(db, opened.vault, course_id)
        members = {} if course_id is None else roster(db, course_id)
    if not gallery.people:
        raise TallycamError(f"Nobody is enrolled in {course or opened.folder}. Run `tallycam enroll` first.")
    call = RollCall(SiteMethods.of(opened, detector, None, device), gallery, stranger_rate)
    notices: list[str] = []
    times = []
    for source in each_opened(paths, lambda path: open_media(path, progress), notices, progress):
        still = call.look_at(source).still
        pictures.add(source.path, still)
        notices += source.notices if still.boxes else [f"{source.path}: shows no face"]
        times += [lesson_time(source.taken_at)] if source.taken_at else []
    matches = call.decide()
    result = call.summary(matches, members)
    result.notices = notices
    result.pictures = pictures.write(matches, call.faces, gallery.people)
    if course_id is not None:
        outcomes = {"present": result.present, "review": result.review, "absent": result.absent}
        marks = [
            Mark(members[code], status, result.scores.get(code)) for status, codes in outcomes.items() for code in codes
        ]
        with opened.writing() as db:
            result.lesson = record(
                db, course_id, when or min(times, default=datetime.now().astimezone()), marks, result.models
            )
    return result
