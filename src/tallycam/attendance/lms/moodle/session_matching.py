"""Matching lessons to the sessions that Moodle already has, so that none is created twice."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, time

from tallycam.attendance.lms.moodle.service import MoodleUser, Session
from tallycam.attendance.schedule.lessons import Lesson
from tallycam.text import code_key

COMMON = 0  # the group id of a session for the whole course
_NEAR_S = 15 * 60
_DAY_S = 25 * 3600  # the longest, when the clocks go back


class MoodleGroups:
    """A course's groups in Moodle. They are matched to the groups here by their names."""

    def __init__(self, users: Sequence[MoodleUser]) -> None:
        self.names = {group.id: group.name for user in users for group in user.groups or ()}
        self._ids = {code_key(name): group_id for group_id, name in self.names.items()}

    def find_id(self, lesson: Lesson) -> int | None:
        return self._ids.get(code_key(lesson.group)) if lesson.group else None


@dataclass
class SessionMatches:
    """By lesson id. A lesson that is in neither needs a new session."""

    matched: dict[int, Session] = field(default_factory=dict)
    choices: dict[int, list[Session]] = field(default_factory=dict)


def describe_lesson(lesson: Lesson) -> str:
    """The description of a session that Tallycam creates, as plain text."""
    return ", ".join(filter(None, (lesson.title or "Lesson", lesson.group)))


def match_sessions(
    lessons: Sequence[Lesson],
    sessions: Sequence[Session],
    groups: MoodleGroups,
    declined_ids: Mapping[int, Collection[int]],
) -> SessionMatches:
    """Match lessons and sessions that are not yet linked.

    `declined_ids` has the sessions that a user has ruled out, by lesson id.
    """
    group_ids = {lesson.id: groups.find_id(lesson) for lesson in lessons}

    def may_be_for(lesson: Lesson, session: Session) -> bool:
        """A group that Moodle does not know by its name here may have another name there."""
        return session.groupid in (COMMON, group_ids[lesson.id]) or bool(lesson.group and not group_ids[lesson.id])

    candidates = {
        lesson.id: [
            session
            for session in sessions
            if may_be_for(lesson, session)
            and (_is_on_same_day(lesson, session) or _is_near(lesson, session))
            and session.id not in declined_ids.get(lesson.id, ())
        ]
        for lesson in lessons
    }
    result = SessionMatches()
    for fits in (_was_made_for, _starts_together, _is_near, _has_only_its_day):
        taken_ids = {session.id for session in result.matched.values()}
        by_lesson, by_session = defaultdict(list), defaultdict(list)
        for lesson in lessons:
            for session in () if lesson.id in result.matched else candidates[lesson.id]:
                # A common session may serve a group only if Tallycam made it so.
                is_same_group = session.groupid == group_ids[lesson.id] if lesson.group else True
                if session.id not in taken_ids and fits(lesson, session) and (is_same_group or fits is _was_made_for):
                    by_lesson[lesson.id].append(session)
                    by_session[session.id].append(lesson)
        for lesson_id, (session, *others) in by_lesson.items():
            if not others and len(by_session[session.id]) == 1:
                result.matched[lesson_id] = session
    taken_ids = {session.id for session in result.matched.values()}
    for lesson_id in candidates.keys() - result.matched.keys():
        if choices := [session for session in candidates[lesson_id] if session.id not in taken_ids]:
            result.choices[lesson_id] = choices
    return result


def _offset_s(lesson: Lesson, session: Session) -> int:
    return session.sessdate - int(lesson.starts_at.timestamp())


def _is_on_same_day(lesson: Lesson, session: Session) -> bool:
    if abs(_offset_s(lesson, session)) > _DAY_S:
        return False
    return datetime.fromtimestamp(session.sessdate, lesson.zone).date() == lesson.day


def _starts_together(lesson: Lesson, session: Session) -> bool:
    return _offset_s(lesson, session) == 0


def _was_made_for(lesson: Lesson, session: Session) -> bool:
    return _starts_together(lesson, session) and session.description == describe_lesson(lesson)


def _is_near(lesson: Lesson, session: Session) -> bool:
    """They begin at about the same time, or the lesson begins during the session, as one made by a photo does."""
    offset_s = _offset_s(lesson, session)
    return abs(offset_s) <= _NEAR_S or -min(session.duration, _DAY_S) < offset_s < 0


def _has_only_its_day(lesson: Lesson, session: Session) -> bool:
    """Marks that were given only a day, as past marks in a grid are, have a lesson at midnight."""
    return lesson.starts_at.time() == time.min and _is_on_same_day(lesson, session)
