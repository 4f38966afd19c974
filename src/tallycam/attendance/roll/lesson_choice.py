"""Choosing the lesson that a roll call belongs to."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta

from sqlalchemy import Connection, update

from tallycam.attendance.people.expected import read_expected
from tallycam.attendance.people.lookup import Course
from tallycam.attendance.roll.media import RollMedia
from tallycam.attendance.roll.request import RollRequest
from tallycam.attendance.roll.roster import load_roster
from tallycam.attendance.schedule.lessons import (
    Lesson,
    find_nearest_lesson,
    find_or_add_lesson,
    find_simultaneous,
    in_period,
    lesson_by_id,
    of_course,
    read_lessons,
)
from tallycam.clock import Period, to_zone
from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.store.changes import Change
from tallycam.store.tables import lessons
from tallycam.text import short_list

_MAX_OVERRUN = timedelta(minutes=75)  # An unscheduled lesson has no stated length, and may last two hours.
_TIMETABLE_WINDOW = timedelta(days=7)
_MAX_LATECOMER_SHARE = 0.2  # of the roster. More faces may be the class at its next lesson.
_GROUP_MAJORITY = 2  # A group must have more than this many times the faces of any other that meets then.
_MIN_FACES_AGAINST_CLOCK = 3  # Fewer may be visitors, so they do not choose a lesson that the time fits less well.


class AmbiguousLessonError(TallycamError):
    """The time may mean several lessons, or one that exists or a new one, and only a person knows which."""

    def __init__(self, message: str, group_choices: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.group_choices = list(group_choices)


def choose_lesson(change: Change, course: Course, when: date, request: RollRequest, media: RollMedia) -> Lesson:
    """Find or add the lesson. Raises `AmbiguousLessonError` if the user must say which lesson is meant."""
    group = request.group or _choose_group(change, course, when, request, media)
    if request.at is None:
        _check_not_future(change, course, when)
    today = to_zone(change.at, course.zone).date() if request.just_taken else None
    face_count = media.identifier.face_count
    lesson = _choose_by_time(
        change, course, group, when, face_count, new_lesson=request.new_lesson, off_timetable_on=today
    )
    for file in media.files:
        if file.taken_at:
            lesson = _extend_lesson(change, lesson, file.taken_at)
    return lesson


def _choose_group(change: Change, course: Course, when: date, request: RollRequest, media: RollMedia) -> str | None:
    """Where the time fits the lessons of several groups, the group whose members the media show."""
    db, moment = change.db, to_zone(when, course.zone)
    among = (lessons.c.course_id == course.id) & lessons.c.cancelled.is_(None)
    days = Period(moment.date() - timedelta(days=1), moment.date() + timedelta(days=1))
    candidates = read_lessons(db, among, in_period(lessons.c.day, days))
    if not isinstance(when, datetime):
        candidates = best_fits = [lesson for lesson in candidates if lesson.day == when]
    elif any(lesson.group for lesson in candidates) and (nearest := find_nearest_lesson(db, among, when)):
        best_fits = find_simultaneous(db, among, nearest, when)
        candidates = [lesson for lesson in candidates if lesson.group and lesson.is_near(when)]
    else:
        return None
    if len({lesson.group for lesson in candidates}) < 2 or not all(lesson.group for lesson in best_fits):
        return None
    roster = load_roster(db, change.vault, course, best_fits[0].day)
    recognised = set(roster.identify(media.identifier, request.stranger_rate).roll.present)
    seen = {lesson.group: recognised & read_expected(db, lesson).keys() for lesson in candidates}
    group = max(seen, key=lambda name: len(seen[name]))
    others = (faces for name, faces in seen.items() if name != group)
    is_clear = all(len(seen[group] - faces) > _GROUP_MAJORITY * len(faces - seen[group]) for faces in others)
    best_groups = sorted({lesson.group or "" for lesson in best_fits})
    if is_clear and (group in best_groups or len(seen[group]) >= _MIN_FACES_AGAINST_CLOCK):
        return group
    if len(best_groups) == 1:
        return best_groups[0]
    raise AmbiguousLessonError(
        Message(
            f"Nothing was recorded: several groups of {course.code} meet then ({short_list(best_groups)}), and the "
            "faces do not show which this is.",
            Hint(cli="Choose one with --group.", python="Choose one with `group`."),
        ),
        best_groups,
    )


def _check_not_future(change: Change, course: Course, taken_at: date) -> None:
    """A photo that is dated in the future comes from a camera whose clock is wrong."""
    day, today = to_zone(taken_at, course.zone).date(), to_zone(change.at, course.zone).date()
    lesson = find_nearest_lesson(change.db, lessons.c.course_id == course.id, taken_at)
    if lesson.is_in_future(change.at) if lesson else day > today:
        raise AmbiguousLessonError(
            f"Nothing was recorded: the photo is dated {day}, which has not taken place yet. "
            "Check the camera's clock. Which lesson does it show?"
        )


def _choose_by_time(
    change: Change,
    course: Course,
    group: str | None,
    when: date,
    face_count: int,
    *,
    new_lesson: bool,
    off_timetable_on: date | None,
) -> Lesson:
    """The lesson near a time. A new one is made only where that is clearly meant, or `new_lesson` says so."""
    db, in_course = change.db, of_course(change.db, course, group)
    moment = to_zone(when, course.zone)
    is_future = moment.date() > to_zone(change.at, course.zone).date()  # That is refused, and needs no question.
    if new_lesson or is_future or find_nearest_lesson(db, in_course, when):
        return find_or_add_lesson(change, course, when, group)
    days = Period(moment.date() - _TIMETABLE_WINDOW, moment.date() + _TIMETABLE_WINDOW)
    in_window = (in_course, in_period(lessons.c.day, days), lessons.c.cancelled.is_(None))
    nearest = sorted(read_lessons(db, *in_window), key=lambda lesson: _distance(lesson, moment))
    is_close = bool(nearest) and isinstance(when, datetime) and _distance(nearest[0], moment) <= _MAX_OVERRUN
    if is_close and face_count <= max(1, _MAX_LATECOMER_SHARE * len(read_expected(db, nearest[0]))):
        lesson = _extend_lesson(change, nearest[0], moment)
        if lesson.is_near(moment):
            return lesson
    # A lesson that was entered by its day alone, as from a sheet of past marks, starts at midnight.
    untimed = [lesson for lesson in nearest if lesson.starts_at == to_zone(moment.date(), lesson.zone)]
    if (
        is_close
        or untimed
        or (moment.date() != off_timetable_on and read_lessons(db, *in_window, lessons.c.series != ""))
    ):
        time_text = f"{moment:%A %Y-%m-%d %H:%M}" if isinstance(when, datetime) else f"{moment:%A %Y-%m-%d}"
        likely = (untimed or nearest)[0]
        raise AmbiguousLessonError(
            f"Nothing was recorded: {group or course.code} has no lesson on {time_text}. "
            f"Is this the lesson of {likely.starts_at:%A} {likely.label}, or an extra lesson?"
        )
    return find_or_add_lesson(change, course, when, group)


def _extend_lesson(change: Change, lesson: Lesson, when: datetime) -> Lesson:
    """An unscheduled lesson is extended to include a photo that was taken shortly after its end."""
    moment = to_zone(when, lesson.zone)
    if lesson.is_near(moment) or not timedelta() < moment - lesson.ends_at <= _MAX_OVERRUN:
        return lesson
    if _is_unscheduled(change.db, lesson) and not find_nearest_lesson(
        change.db, lessons.c.course_id == lesson.course_id, when
    ):
        change.db.execute(update(lessons).filter_by(id=lesson.id).values(ends_at=moment))
        lesson.log(change, "lesson", f"extended to {moment:%H:%M}")
    return lesson_by_id(change.db, lesson.id)


def _is_unscheduled(db: Connection, lesson: Lesson) -> bool:
    return bool(read_lessons(db, lessons.c.id == lesson.id, lessons.c.series.is_(None)))


def _distance(lesson: Lesson, moment: datetime) -> timedelta:
    return max(lesson.starts_at - moment, moment - lesson.ends_at)
