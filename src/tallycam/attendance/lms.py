"""Files for learning management systems. A mark that nobody has decided yet is left out, never sent as absent."""

import re
import zipfile
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from sqlalchemy import Connection, delete, exists, select

from tallycam.attendance.clock import ALWAYS, Period, When
from tallycam.attendance.codes import some
from tallycam.attendance.lessons import Lesson, find_lesson, lessons_of, read_lessons
from tallycam.attendance.lookup import find_course
from tallycam.attendance.marks import DECISIONS
from tallycam.attendance.policy import read_policy
from tallycam.attendance.sheets import Sheet, read_sheet
from tallycam.errors import FileError, TallycamError
from tallycam.files import replacing
from tallycam.output.tables import as_csv
from tallycam.store.changes import changing
from tallycam.store.rows import add_rows
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import exported, lessons, marks, people

_CANVAS_POINTS = {"present": 1, "late": 0.8, "absent": 0, "excused": "EX"}  # as Canvas's own roll call counts
_LEFT_OUT = {"review": "still in review", "by_hand": "still to be marked by hand"}
Out = str | PathLike[str] | None


@dataclass
class Export:
    files: dict[str, str] = field(default_factory=dict)  # each file's name and its CSV text
    written: list[Path] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


@dataclass
class _Batch:
    """One lesson's marks for an LMS, by the person's row."""

    sheet: Sheet
    statuses: dict[int, str]
    sent: dict[int, str]

    @property
    def lesson(self) -> Lesson:
        return self.sheet.lesson

    @property
    def news(self) -> dict[int, str]:
        return {person: status for person, status in self.statuses.items() if self.sent.get(person) != status}


def export_moodle(
    course: str,
    at: When | None = None,
    *,
    period: Period = ALWAYS,
    changed: bool = False,
    acronyms: str | None = None,
    identity: str | None = None,
    out: Out = None,
    by: str | None = None,
    site: SiteFolder = None,
) -> Export:
    """A CSV file for Moodle's attendance plugin: for the lesson near `at`, or for each lesson held in `period`.

    With `changed`, only marks that differ from the last export. Several lessons need `out`, a folder or a .zip.
    `acronyms` and `identity` stand in for the site's settings.
    """

    def build(db: Connection, batches: list[_Batch], result: Export) -> None:
        policy = read_policy(db)
        for name, value in {"moodle_acronyms": acronyms, "moodle_identity": identity}.items():
            policy = policy.with_setting(name, value) if value else policy
        letters = dict(zip(("present", "late", "excused", "absent"), policy.moodle_acronyms.split(","), strict=True))
        keys = _moodle_keys(db, batches, policy.moodle_identity, result.notices)
        for batch in batches:
            batch.statuses = {person: status for person, status in batch.statuses.items() if person in keys}
            rows = [(keys[one], letters[status]) for one, status in (batch.news if changed else batch.statuses).items()]
            if rows or at is not None:
                name = _file_name(f"{batch.lesson.course} {batch.lesson.starts_at:%Y-%m-%d %H%M}", result.files)
                result.files[name] = as_csv([(policy.moodle_identity, "status"), *rows])

    return _export("moodle", build, course, at, period, out, by, site)


def export_canvas(
    course: str,
    at: When | None = None,
    *,
    period: Period = ALWAYS,
    changed: bool = False,
    total: bool = False,
    out: Out = None,
    by: str | None = None,
    site: SiteFolder = None,
) -> Export:
    """A Canvas gradebook file: a one-point column for each lesson or, with `total`, one column out of 100.

    With `changed`, only the lessons and people with a mark that differs from the last export.
    """

    def build(db: Connection, batches: list[_Batch], result: Export) -> None:
        wanted = {person for batch in batches for person in (batch.news if changed else batch.statuses)}
        if not wanted and at is None:
            return
        shown = [batch for batch in batches if total or at is not None or (batch.news if changed else batch.statuses)]
        titles = ["Attendance"] if total else [f"Attendance {batch.lesson.label}" for batch in shown]
        rows: list[Sequence[object]] = [
            ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", *titles],
            ["Points Possible", "", "", "", "", *[100 if total else 1] * len(titles)],
        ]
        for one in db.execute(select(people).where(people.c.id.in_(wanted)).order_by(people.c.code)):
            points = [_CANVAS_POINTS.get(batch.statuses.get(one.id, ""), "") for batch in shown]
            who = [one.name or one.code, "", one.code, one.username or "", ""]
            rows.append([*who, *([_percent(points)] if total else points)])
        result.files[_file_name(f"{batches[0].lesson.course} canvas", {})] = as_csv(rows)

    return _export("canvas total" if total else "canvas", build, course, at, period, out, by, site)


def _percent(points: Sequence[object]) -> object:
    counted = [one for one in points if isinstance(one, int | float)]
    return round(100 * sum(counted) / len(counted), 1) if counted else "EX"


def _export(
    target: str,
    build: Callable[[Connection, list[_Batch], Export], None],
    course: str,
    at: When | None,
    period: Period,
    out: Out,
    by: str | None,
    site: SiteFolder,
) -> Export:
    opened, result = Site.of(site), Export()
    with opened.reading() as db:
        batches = [_batch(db, lesson, target, result.notices) for lesson in _lessons(db, course, at, period)]
        build(db, batches, result)
    if not result.files:
        result.notices.append("There is nothing new to export.")
    elif out is not None:
        result.written = _write(Path(out), result.files, folder=target == "moodle" and at is None)
    elif len(result.files) > 1:
        raise TallycamError(
            f"Moodle takes one file for each lesson, and there are {len(result.files)}. "
            "Give --out with a folder or a .zip file, or choose one lesson with --at."
        )
    try:
        _remember(opened, by, target, batches)
    except FileError as error:
        result.notices.append(f"This export is not remembered, so --changed will repeat it: {error}")
    return result


def _lessons(db: Connection, course: str, at: When | None, period: Period) -> list[Lesson]:
    has_marks = exists().where(marks.c.lesson_id == lessons.c.id)
    if at is None:
        was_sent = exists().where(exported.c.lesson_id == lessons.c.id)
        if found := read_lessons(db, *lessons_of(db, course, period), has_marks | was_sent):
            return found
        raise TallycamError(f"No roll has been taken for {f'{course} {period}'.strip()}.")
    lesson = find_lesson(db, find_course(db, course), at)
    if lesson.cancelled:
        raise TallycamError(f"{lesson} was cancelled, so it has no marks to export.")
    if not read_lessons(db, lessons.c.id == lesson.id, has_marks):
        raise TallycamError(f"No roll has been taken for {lesson}.")
    return [lesson]


def _batch(db: Connection, lesson: Lesson, target: str, notices: list[str]) -> _Batch:
    sheet = Sheet(lesson, {}) if lesson.cancelled else read_sheet(db, lesson)
    statuses = {mark.person.id: mark.status for mark in sheet.marks.values() if mark.status in DECISIONS}
    query = select(exported.c.person_id, exported.c.status, people.c.code).join(people)
    sent = db.execute(query.where(exported.c.lesson_id == lesson.id, exported.c.target == target)).all()
    for status, reason in _LEFT_OUT.items():
        if waiting := sheet.having(status):
            notices.append(f"Left out of {lesson.label}, {reason}: {some(waiting, 50)}")
    if doubted := [code for code, mark in sheet.marks.items() if mark.queued and mark.status == "absent"]:
        notices.append(
            f"Absent on {lesson.label}, but perhaps in a later photo (see `review list`): {some(doubted, 50)}"
        )
    if stale := sorted(row.code for row in sent if row.person_id not in statuses):
        notices.append(
            f"Exported for {lesson.label} before, but no longer marked; clear them in the LMS: {some(stale, 50)}"
        )
    return _Batch(sheet, statuses, {row.person_id: row.status for row in sent})


def _moodle_keys(db: Connection, batches: list[_Batch], identity: str, notices: list[str]) -> dict[int, str]:
    wanted = {person for batch in batches for person in batch.statuses}
    key = people.c["code" if identity == "idnumber" else identity].label("key")
    rows = db.execute(select(people.c.id, people.c.code, key).where(people.c.id.in_(wanted))).all()
    uses = Counter(row.key for row in rows)
    keys = {row.id: row.key for row in rows if row.key and uses[row.key] == 1}
    if rows and not keys:
        raise TallycamError(f"Nobody here has a known {identity} of their own. Import a roster with that column.")
    if lacking := sorted(row.code for row in rows if row.id not in keys):
        notices.append(f"Left out, with no {identity} of their own: {some(lacking, 50)}")
    return keys


def _file_name(stem: str, taken: Mapping[str, str]) -> str:
    safe = re.sub(r"[^\w-]+", "_", stem).strip("_-")[-60:]
    return f"{safe}_{len(taken)}.csv" if f"{safe}.csv" in taken else f"{safe}.csv"


def _write(out: Path, files: Mapping[str, str], *, folder: bool) -> list[Path]:
    """Where there may be several files, a name with no suffix is a `folder`."""
    if out.suffix.lower() == ".zip":
        with replacing(out) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, text in files.items():
                archive.writestr(name, text)
        return [out]
    into_folder = out.is_dir() or (folder and not out.suffix)
    if len(files) > 1 and not into_folder:
        raise FileError(out, f"cannot hold {len(files)} lessons: Moodle takes a file for each. Name a folder or a .zip")
    paths = [out / name for name in files] if into_folder else [out]
    for path, text in zip(paths, files.values(), strict=True):
        with replacing(path) as draft:
            draft.write_text(text, "utf-8")
    return paths


def _remember(site: Site, by: str | None, target: str, batches: list[_Batch]) -> None:
    with changing(site, by) as change:
        for batch in batches:
            if batch.statuses != batch.sent:
                key = {"lesson_id": batch.lesson.id, "target": target}
                change.db.execute(delete(exported).filter_by(**key))
                # Someone may have been forgotten, or a roll call undone, since the marks were read.
                there = set(change.db.scalars(select(marks.c.person_id).filter_by(lesson_id=batch.lesson.id)))
                rows = [
                    {**key, "person_id": one, "status": batch.statuses[one]} for one in there & batch.statuses.keys()
                ]
                add_rows(change.db, exported, rows)
                batch.lesson.log(change, "export", f"{len(batch.news)} new or changed marks to {target}")
