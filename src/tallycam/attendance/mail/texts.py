"""Writing an automatic message at the moment of sending, from the register as it then stands."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Connection, select

from tallycam.attendance.mail.automatic import find_open_registers, find_threshold_risks, is_reportable_absence
from tallycam.attendance.mail.queue import MailText
from tallycam.attendance.mail.settings import MailKind
from tallycam.attendance.people.lookup import course_by_id
from tallycam.attendance.policy import read_policy
from tallycam.attendance.reports.risk import RiskKind
from tallycam.attendance.schedule.lessons import Lesson, read_lessons
from tallycam.attendance.students.access import issue_mailed_link
from tallycam.store.tables import lessons, marks, people
from tallycam.store.web_tables import teaching
from tallycam.text import short_list


@dataclass(frozen=True)
class AutomaticMail:
    text: MailText
    lesson_ids: set[int]  # those of the queued lessons that it still covers


def write_automatic_mail(
    db: Connection, kind: MailKind, recipient_id: int, lesson_ids: Collection[int]
) -> AutomaticMail | None:
    """One message about all these lessons, or None if nothing is left to tell."""
    writers = {MailKind.ABSENCE: _write_absence, MailKind.WARNING: _write_warning, MailKind.REMINDER: _write_reminder}
    return writers[kind](db, recipient_id, lesson_ids)


def _write_absence(db: Connection, person_id: int, lesson_ids: Collection[int]) -> AutomaticMail | None:
    query = select(marks.c.lesson_id).join(lessons, lessons.c.id == marks.c.lesson_id)
    query = query.where(marks.c.person_id == person_id, marks.c.lesson_id.in_(lesson_ids), is_reportable_absence())
    if not (missed := read_lessons(db, lessons.c.id.in_(db.scalars(query).all()))):
        return None
    first = missed[0]
    about = f"{first.course} on {first.day.day} {first.day:%B}" if len(missed) == 1 else f"{len(missed)} lessons"
    lines = ["You were marked absent from:", "", *(f"  {_describe_lesson(db, lesson)}" for lesson in missed)]
    text = MailText(f"You were marked absent from {about}", _write_to_student(db, person_id, lines))
    return AutomaticMail(text, {lesson.id for lesson in missed})


def _write_warning(db: Connection, person_id: int, lesson_ids: Collection[int]) -> AutomaticMail | None:
    queued_lessons, reasons = read_lessons(db, lessons.c.id.in_(lesson_ids)), {}
    for lesson in queued_lessons:
        if risk := find_threshold_risks(db, lesson.course, [person_id]).get(person_id):
            found = [risk.reasons[kind] for kind in (RiskKind.LOW_RATE, RiskKind.RUN) if kind in risk.reasons]
            reasons[lesson.course] = f"  {course_by_id(db, lesson.course_id)}: {'; '.join(found)}"
    if not reasons:
        return None
    lines = ["Your attendance is lower than is expected of you:", "", *reasons.values()]
    text = MailText(f"Warning about your attendance in {short_list(reasons)}", _write_to_student(db, person_id, lines))
    return AutomaticMail(text, {lesson.id for lesson in queued_lessons if lesson.course in reasons})


def _write_reminder(db: Connection, account_id: int, lesson_ids: Collection[int]) -> AutomaticMail | None:
    is_theirs = lessons.c.course_id.in_(select(teaching.c.course_id).filter_by(account_id=account_id))
    if not (registers := find_open_registers(db, lessons.c.id.in_(lesson_ids), is_theirs)):
        return None
    address, lines = read_policy(db).public_address, ["Please finish the register of:", ""]
    for lesson in read_lessons(db, lessons.c.id.in_(registers)):
        lines.append(f"  {_describe_lesson(db, lesson)}: {registers[lesson.id]}")
        lines += [f"  {address}/lessons/{lesson.id}"] * bool(address)
    lines += ["", "If a lesson did not take place, cancel it."]
    subject = "A register is unfinished" if len(registers) == 1 else f"{len(registers)} registers are unfinished"
    return AutomaticMail(MailText(subject, "\n".join([*lines, ""])), set(registers))


def _describe_lesson(db: Connection, lesson: Lesson) -> str:
    return (
        f"{course_by_id(db, lesson.course_id)}, {lesson.starts_at:%A} {lesson.day.day} {lesson.starts_at:%B %Y, %H:%M}"
    )


def _write_to_student(db: Connection, person_id: int, lines: list[str]) -> str:
    name = db.scalar(select(people.c.name).filter_by(id=person_id))
    if address := read_policy(db).public_address:
        link = address + issue_mailed_link(db, person_id)
        ending = [
            "See your marks here, and query any that is wrong:",
            link,
            "",
            "The link is private. Do not pass it on.",
        ]
    else:
        ending = ["If this is wrong, tell your teacher."]
    return "\n".join([f"Dear {name or 'student'},", "", *lines, "", *ending, ""])
