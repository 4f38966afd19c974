"""Completing the result of a roll call with names, pictures, notices and the marks as they now stand."""

import shlex
from dataclasses import replace

from sqlalchemy import Connection

from tallycam.attendance.enrolment.blurred_portraits import find_blurred_portraits
from tallycam.attendance.marks.absence_messages import explain_unmarked
from tallycam.attendance.marks.rules import ATTENDED
from tallycam.attendance.marks.sheet import LessonSheet, read_sheet
from tallycam.attendance.marks.verdicts import read_verdicts
from tallycam.attendance.marks.visits import read_open_visits
from tallycam.attendance.people.lookup import (
    Person,
    read_group_names,
    read_members,
)
from tallycam.attendance.roll.annotate import FaceLabel
from tallycam.attendance.roll.lesson_choice import AmbiguousLessonError
from tallycam.attendance.roll.record import RecordedRoll
from tallycam.attendance.roll.result import Roll
from tallycam.attendance.roll.roster import RollCall
from tallycam.attendance.schedule.lessons import Lesson, lesson_options
from tallycam.messages import Hint, Message
from tallycam.store.tables import lessons
from tallycam.store.vault import Vault
from tallycam.text import short_list

NO_CAPTURE_TIME_NOTICE = Message(
    "Nothing was recorded: the media do not say when they were taken.",
    Hint(
        cli="Add --at with that time, or --at now.",
        web="Give the time, or take the roll from the lesson's page.",
        python="Pass that time as `at`, or `at='now'`.",
    ),
)
_ABSENCES_UNCONFIRMED = "This does not show who is absent, so those who were not recognised are left unmarked."


def report_unrecorded(db: Connection, vault: Vault, roll_call: RollCall) -> Roll:
    """For a roll call without a course, or without a time."""
    return _report_matches(db, vault, roll_call, [NO_CAPTURE_TIME_NOTICE] if roll_call.course else [])


def report_question(db: Connection, vault: Vault, roll_call: RollCall, question: AmbiguousLessonError) -> Roll:
    """For a roll call whose lesson is unclear. Nobody is absent, since there may have been no lesson to miss."""
    result = _report_matches(db, vault, roll_call, [question.message])
    _leave_unmarked(result, result.absent)
    result.question, result.group_choices = question.message, question.group_choices
    return result


def report_recorded(db: Connection, vault: Vault, roll_call: RollCall, recorded: RecordedRoll) -> Roll:
    """The lists show the lesson's sheet, which includes earlier roll calls and marks by hand."""
    result, sheet = _start_report(roll_call, recorded.notices), read_sheet(db, recorded.lesson)
    not_searched = [mark.person for mark in sheet.marks.values() if mark.status == "by_hand" and not mark.unconfirmed]
    result.notices += _explain_blurred(_select_blurred(db, vault, not_searched))
    result.notices += _explain_differences(result.present, sheet)
    if result.visitors:
        result.notices += _explain_visitors(db, recorded.lesson, len(result.visitors) > len(result.present))
    if sheet.lesson.group_id is None and len(result.present) > 1:
        result.notices += _explain_single_group(db, sheet)
    if sheet.advice:
        _add_advice(result, sheet.advice)
    return replace(
        result,
        present=sheet.having(*ATTENDED),
        late=sheet.having("late"),
        excused=sheet.having("excused"),
        review=sheet.having("review"),
        absent=sheet.having("absent"),
        by_hand=sheet.having("by_hand"),
        lesson=sheet.lesson.starts_at,
        group=sheet.lesson.group,
        roll_call=recorded.roll_call_id,
        evidence=read_verdicts(db, recorded.lesson)[recorded.roll_call_id],
    )


def _start_report(roll_call: RollCall, notices: list[str]) -> Roll:
    """Add names and notices to the identification's result, and write the annotated photos."""
    identification, photos, members = roll_call.identification, roll_call.media.photos, roll_call.gallery_members
    labels = [
        FaceLabel(match.face + 1, members[match.person], match.outcome == "present") for match in identification.matches
    ]
    labels += [FaceLabel(match.face + 1, roll_call.roster.visitor(match), True) for match in identification.visitors]
    named = [*roll_call.roster.members.values(), *map(roll_call.roster.visitor, identification.visitors)]
    return replace(
        identification.roll,
        names={member.code: member.name for member in named if member.name},
        notices=roll_call.media.notices + notices,
        photos=photos.photos,
        face_labels=labels,
        pictures=photos.write(labels, identification.faces),
    )


def _report_matches(db: Connection, vault: Vault, roll_call: RollCall, notices: list[str]) -> Roll:
    result = _start_report(roll_call, notices)
    if result.evidence.doubts and set(roll_call.roster.gallery.people).intersection(result.by_hand):
        _add_advice(result, explain_unmarked(result.evidence))
    blurred = _select_blurred(db, vault, [roll_call.roster.members[code] for code in result.absent])
    result.notices += _explain_blurred(blurred)
    _leave_unmarked(result, blurred)
    return result


def _select_blurred(db: Connection, vault: Vault, missing: list[Person]) -> list[str]:
    """The ids of those whose portraits are too blurred to recognise them by."""
    blurred_ids = find_blurred_portraits(db, vault, [person.id for person in missing])
    return [person.code for person in missing if person.id in blurred_ids]


def _explain_blurred(codes: list[str]) -> list[str]:
    if not codes:
        return []
    return [f"Left unmarked, because their portraits are too blurred: {short_list(codes)}. Enrol sharper ones."]


def _explain_differences(recognised: list[str], sheet: LessonSheet) -> list[str]:
    """Notices for people whose mark is not what these photos suggest."""
    notices: list[str] = []
    if overruled := [code for code in recognised if sheet.marks[code].status not in ATTENDED]:
        notices.append(f"Seen, but left as they were marked by hand: {short_list(overruled)}.")
    if disputed := [
        code for code, mark in sheet.marks.items() if mark.queued and mark.status == "absent" and not mark.decided_by
    ]:
        notices.append(
            Message(
                f"Marked absent, but perhaps in a later photo: {short_list(disputed)}.",
                Hint(cli="See `tallycam review list`."),
            )
        )
    return notices


def _explain_visitors(db: Connection, lesson: Lesson, are_majority: bool) -> list[str]:
    if not (visitors := read_open_visits(db, lessons.c.id == lesson.id)):
        return []
    if are_majority:
        return [
            Message(
                f"Most of those who were recognised are not in {lesson.group}. Is this another group's lesson?",
                Hint(cli="`roll-call move --group` moves the roll call.", web="It can be moved under Roll calls."),
            )
        ]
    options = lesson_options(lesson.course, lesson.starts_at, lesson.group)
    return [
        Message(
            f"Visitors from other groups: {short_list(str(mark.person) for mark in visitors)}.",
            Hint(
                cli=f"To count this instead of their own lesson: `tallycam group credit ID {options}`.",
                python="`credit_visit` counts this instead of their own lesson.",
            ),
        )
    ]


def _explain_single_group(db: Connection, sheet: LessonSheet) -> list[str]:
    """A lesson of the whole course to which one group came may have been meant for that group."""
    lesson, attending = sheet.lesson, set(sheet.having(*ATTENDED))
    for group_id, name in read_group_names(db, lesson.course_id).items():
        if attending <= read_members(db, lesson.course_id, lesson.day, group_id).keys() < sheet.marks.keys():
            options = lesson_options(lesson.course, lesson.starts_at, None)
            return [
                Message(
                    f"This lesson is for the whole course, but everyone who came is in {name}.",
                    Hint(
                        cli=f"If it was theirs: `tallycam lesson change {options} --new-group {shlex.quote(name)}`.",
                        web="If it was for them alone, edit it on the course's page and choose that group.",
                    ),
                )
            ]
    return []


def _leave_unmarked(result: Roll, codes: list[str]) -> None:
    result.absent, result.by_hand = sorted({*result.absent} - {*codes}), sorted({*result.by_hand, *codes})


def _add_advice(result: Roll, sentences: list[str]) -> None:
    result.advice = " ".join([_ABSENCES_UNCONFIRMED, *sentences])
    result.notices.append(result.advice)
