"""Files for learning management systems. A mark that nobody has decided yet is left out, never sent as absent."""

import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from sqlalchemy import Connection, exists, select

from tallycam.attendance.lms.history import ExportBatch, read_batch, record_export
from tallycam.attendance.people.lookup import find_course
from tallycam.attendance.policy import read_policy
from tallycam.attendance.schedule.lessons import Lesson, find_lesson, lesson_filters, of_course, read_lessons
from tallycam.clock import ALWAYS, Period, When
from tallycam.errors import FileError, TallycamError
from tallycam.files import atomic_write
from tallycam.messages import Hint, Message
from tallycam.output.tables import format_csv
from tallycam.store.changes import changing
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import exported, lessons, marks, people
from tallycam.text import short_list

_CANVAS_POINTS = {"present": 1, "late": 0.8, "absent": 0, "excused": "EX"}  # as Canvas's own roll call counts
_UNDECIDED_REASONS = {"review": "still in review", "by_hand": "still to be marked by hand"}
OutputPath = str | PathLike[str] | None
_Columns = dict[str, dict[int, object]]  # by title, then by the person's row id


@dataclass
class LmsExport:
    files: dict[str, str] = field(default_factory=dict)  # each file's name and its CSV text
    written: list[Path] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def export_moodle(
    course: str,
    at: When | None = None,
    *,
    group: str | None = None,
    period: Period = ALWAYS,
    changed: bool = False,
    cleared: bool = False,
    acronyms: str | None = None,
    identity: str | None = None,
    out: OutputPath = None,
    by: str | None = None,
    site: SiteFolder = None,
) -> LmsExport:
    """A CSV file for Moodle's attendance plugin: for the lesson near `at`, or for each lesson held in `period`.

    With `group`, only that group's lessons.
    With `changed`, only marks that differ from the last export. Several lessons need `out`, a folder or a .zip.
    `acronyms` and `identity` override the site's settings. A notice lists the exported marks that have been taken
    back, until `cleared` says that they have been cleared in the LMS.
    """

    def build(db: Connection, batches: list[ExportBatch], result: LmsExport) -> None:
        policy = read_policy(db)
        for name, value in {"moodle_acronyms": acronyms, "moodle_identity": identity}.items():
            policy = policy.with_setting(name, value) if value else policy
        letters = dict(zip(("present", "late", "excused", "absent"), policy.moodle_acronyms.split(","), strict=True))
        keys = _moodle_keys(db, batches, policy.moodle_identity, result.notices)
        for batch in batches:
            due = {person: status for person, status in batch.statuses_to_send(changed).items() if person in keys}
            batch.written = set(due)
            rows = [(keys[person], letters[status]) for person, status in due.items()]
            if rows or at is not None:
                lesson = batch.lesson
                name = _file_name(
                    f"{lesson.course} {lesson.group or ''} {lesson.starts_at:%Y-%m-%d %H%M}", result.files
                )
                result.files[name] = format_csv([(policy.moodle_identity, "status"), *rows])

    return _export("moodle", build, course, at, group, period, cleared, out, by, site)


def export_canvas(
    course: str,
    at: When | None = None,
    *,
    group: str | None = None,
    period: Period = ALWAYS,
    changed: bool = False,
    cleared: bool = False,
    total: bool = False,
    out: OutputPath = None,
    by: str | None = None,
    site: SiteFolder = None,
) -> LmsExport:
    """A Canvas gradebook file: a one-point column for each lesson or, with `total`, one column out of 100.

    With `changed`, only the lessons and people with a mark that differs from the last export. Of several lessons, those
    that are mostly undecided are left out, and then anyone with an undecided mark in the others. `cleared` is as for
    `export_moodle`.
    """
    if group and total:
        raise TallycamError("A total covers all of a student's lessons, so it cannot be exported for one group's.")

    def build(db: Connection, batches: list[ExportBatch], result: LmsExport) -> None:
        columns = _canvas_total(batches, changed) if total else _canvas_lessons(db, batches, changed, result.notices)
        person_ids = {person for cells in columns.values() for person in cells}
        if person_ids or at is not None:
            rows: list[Sequence[object]] = [
                ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", *columns],
                ["Points Possible", "", "", "", "", *[100 if total else 1] * len(columns)],
            ]
            for person in db.execute(select(people).where(people.c.id.in_(person_ids)).order_by(people.c.code)):
                sis_id = "" if person.code == person.canvas_id else person.code
                identity_cells = [person.name or person.code, person.canvas_id or "", sis_id, person.username or "", ""]
                rows.append([*identity_cells, *(cells[person.id] for cells in columns.values())])
            result.files[_file_name(f"{batches[0].lesson.course} canvas", {})] = format_csv(rows)

    return _export("canvas total" if total else "canvas", build, course, at, group, period, cleared, out, by, site)


def _canvas_lessons(db: Connection, batches: list[ExportBatch], changed: bool, notices: list[str]) -> _Columns:
    """A blank cell clears the grade in Canvas, so no cell is left blank."""
    included_batches = [batch for batch in batches if batch.statuses_to_send(changed)]
    # Otherwise one lesson with few marks, such as an excuse in advance, would exclude the whole class.
    mostly_undecided = [batch for batch in included_batches if _is_mostly_undecided(batch)]
    if mostly_undecided and len(included_batches) > 1:
        labels = short_list((batch.lesson.label for batch in mostly_undecided), 50)
        notices.append(f"These lessons are left out, because too many of their marks are undecided: {labels}.")
        included_batches = [batch for batch in included_batches if batch not in mostly_undecided]
    due = {person for batch in included_batches for person in batch.statuses_to_send(changed)}
    excluded_ids = due & {person for batch in included_batches for person in batch.undecided}
    if excluded_ids:
        codes = db.scalars(select(people.c.code).where(people.c.id.in_(excluded_ids)).order_by(people.c.code))
        notices.append(
            f"Left out of the whole file, because a blank would clear a grade in Canvas: {short_list(codes, 50)}. "
            "Decide their open marks and export again, or export one lesson at a time."
        )
    person_ids, columns = due - excluded_ids, _Columns()
    for batch in included_batches:
        batch.written = person_ids & batch.statuses.keys()
        title = f"Attendance {batch.lesson.label}"
        # A student who was not expected, being in another group or not on the course, is excused.
        cells = {person: _CANVAS_POINTS[batch.statuses.get(person, "excused")] for person in person_ids}
        columns[f"{title} ({batch.lesson.id})" if title in columns else title] = cells
    return columns


def _is_mostly_undecided(batch: ExportBatch) -> bool:
    """Excuses alone do not show that the lesson has been held, however many are on leave."""
    has_only_excuses = set(batch.statuses.values()) == {"excused"}
    return len(batch.undecided) > (0 if has_only_excuses else len(batch.statuses))


def _canvas_total(batches: list[ExportBatch], changed: bool) -> _Columns:
    """A mark that was removed changes the total, so the new total is sent and nothing needs clearing."""
    marked_ids = {person for batch in batches for person in batch.statuses}
    person_ids = marked_ids & {person for batch in batches for person in batch.statuses_to_send(changed) | batch.stale}
    points = defaultdict(list)
    for batch in batches:
        batch.written = person_ids & batch.statuses.keys()
        batch.stale = {person: code for person, code in batch.stale.items() if person not in person_ids}
        for person in batch.written:
            points[person].append(_CANVAS_POINTS[batch.statuses[person]])
    return {"Attendance": {person: _percent(person_points) for person, person_points in points.items()}}


def _percent(points: Sequence[object]) -> object:
    scores = [value for value in points if isinstance(value, int | float)]
    return round(100 * sum(scores) / len(scores), 1) if scores else "EX"


def _export(
    target: str,
    build: Callable[[Connection, list[ExportBatch], LmsExport], None],
    course: str,
    at: When | None,
    group: str | None,
    period: Period,
    cleared: bool,
    out: OutputPath,
    by: str | None,
    site: SiteFolder,
) -> LmsExport:
    open_site, result = Site.open(site), LmsExport()
    with open_site.reading() as db:
        selected_lessons = _lessons_to_export(db, course, at, group, period, target)
        batches = [read_batch(db, lesson, target, cleared=cleared) for lesson in selected_lessons]
        build(db, batches, result)
    result.notices[:0] = _export_notices(batches)
    if not result.files:
        result.notices.append("There is nothing new to export.")
    elif out is not None:
        result.written = _write_files(Path(out), result.files, folder=target == "moodle" and at is None)
    elif len(result.files) > 1:
        raise TallycamError(
            Message(
                f"Moodle takes one file for each lesson, and there are {len(result.files)}.",
                Hint(
                    cli="Give --out with a folder or a .zip file, or choose one lesson with --at.",
                    web="Export the term, or choose one lesson.",
                    python="Give `out` a folder or a .zip file, or choose one lesson with `at`.",
                ),
            )
        )
    try:
        with changing(open_site, by) as change:
            for batch in batches:
                record_export(change, target, batch)
    except FileError as error:
        result.notices.append(
            Message("This export is not remembered, so the next export of changes will repeat it: ", error.message)
        )
    return result


def _lessons_to_export(
    db: Connection, course: str, at: When | None, group: str | None, period: Period, target: str
) -> list[Lesson]:
    """The lessons that have marks, here or in the LMS."""
    has_marks = exists().where(marks.c.lesson_id == lessons.c.id)
    was_sent = exists().where(exported.c.lesson_id == lessons.c.id, exported.c.target == target)
    if at is None:
        if exportable := read_lessons(
            db, of_course(db, find_course(db, course), group), *lesson_filters(db, None, period), has_marks | was_sent
        ):
            return exportable
        raise TallycamError(f"No roll has been taken for {f'{course} {period}'.strip()}.")
    lesson = find_lesson(db, find_course(db, course), at, group)
    if exportable := read_lessons(
        db, lessons.c.id == lesson.id, was_sent if lesson.cancelled else has_marks | was_sent
    ):
        return exportable
    if lesson.cancelled:
        raise TallycamError(f"{lesson} was cancelled, so it has no marks to export.")
    raise TallycamError(f"No roll has been taken for {lesson}.")


def _export_notices(batches: list[ExportBatch]) -> Iterator[str]:
    """The notices about marks to clear in the LMS come first, and name every student."""
    if stale := [batch for batch in batches if batch.stale]:
        for batch in stale:
            codes = ", ".join(sorted(batch.stale.values()))
            yield f"Exported for {batch.lesson.label} before, but no longer marked; clear them in the LMS: {codes}"
        yield Message(
            "Every export repeats this until they are marked again.",
            Hint(
                cli="Once you have cleared them, add --cleared.",
                web="Once you have cleared them, tick “I have cleared them” when you export the term.",
                python="Once you have cleared them, pass `cleared=True`.",
            ),
        )
    for batch in batches:
        label, sheet = batch.lesson.label, batch.sheet
        for status, reason in _UNDECIDED_REASONS.items():
            if undecided_codes := sheet.having(status):
                yield f"The register of {label} is unfinished. Left out, {reason}: {short_list(undecided_codes, 50)}"
        if queued_absences := [code for code, mark in sheet.marks.items() if mark.queued and mark.status == "absent"]:
            yield Message(
                f"Absent on {label}, but perhaps seen later: {short_list(queued_absences, 50)}",
                Hint(cli="See `tallycam review list`."),
            )


def _moodle_keys(db: Connection, batches: list[ExportBatch], identity: str, notices: list[str]) -> dict[int, str]:
    person_ids = {person for batch in batches for person in batch.statuses}
    key = people.c["code" if identity == "idnumber" else identity].label("key")
    rows = db.execute(select(people.c.id, people.c.code, key).where(people.c.id.in_(person_ids))).all()
    key_counts = Counter(row.key for row in rows)
    keys = {row.id: row.key for row in rows if row.key and key_counts[row.key] == 1}
    if rows and not keys:
        raise TallycamError(f"Nobody here has a known {identity} of their own. Import a roster with that column.")
    if codes_without_key := sorted(row.code for row in rows if row.id not in keys):
        notices.append(f"Left out, with no {identity} of their own: {short_list(codes_without_key, 50)}")
    return keys


def _file_name(stem: str, existing_files: Mapping[str, str]) -> str:
    safe_stem = re.sub(r"[^\w-]+", "_", stem).strip("_-")[-60:]
    return f"{safe_stem}_{len(existing_files)}.csv" if f"{safe_stem}.csv" in existing_files else f"{safe_stem}.csv"


def _write_files(out: Path, files: Mapping[str, str], *, folder: bool) -> list[Path]:
    """Where there may be several files, a name with no suffix is a `folder`."""
    if out.suffix.lower() == ".zip":
        with atomic_write(out) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, text in files.items():
                archive.writestr(name, text)
        return [out]
    into_folder = out.is_dir() or (folder and not out.suffix)
    if len(files) > 1 and not into_folder:
        raise FileError(out, f"cannot hold {len(files)} lessons: Moodle takes a file for each. Name a folder or a .zip")
    paths = [out / name for name in files] if into_folder else [out]
    for path, text in zip(paths, files.values(), strict=True):
        with atomic_write(path) as draft:
            draft.write_text(text, "utf-8")
    return paths
