"""Updating a course's lessons to match a calendar or a weekly rule. No lesson that has marks is removed."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache
from operator import itemgetter
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import Select, bindparam, delete, select

from tallycam.attendance.marks.credits import withdraw_outdated_credits
from tallycam.attendance.marks.record import refresh_marks
from tallycam.attendance.people.expected import was_held
from tallycam.attendance.people.groups import resolve_timetable_group
from tallycam.attendance.people.lookup import Course, read_group_names
from tallycam.attendance.people.places import find_or_add_campus
from tallycam.attendance.schedule.conflicts import LessonRow, find_conflicts, planned_day
from tallycam.attendance.schedule.ical import CalendarEvent, named_zone
from tallycam.attendance.schedule.lessons import lesson_by_id, lesson_label, resolve_room_and_zone, time_columns
from tallycam.attendance.schedule.weekly_rules import is_from_spreadsheet, weekly_start_time, with_group, without_group
from tallycam.clock import Period, to_zone
from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.store.changes import Change
from tallycam.store.closures import BY_CLOSURE
from tallycam.store.expected import has_marks
from tallycam.store.rows import add_rows, in_chunks, update_rows
from tallycam.store.tables import deleted_lessons, lessons, marks
from tallycam.tabular.skipped import SkippedRow
from tallycam.text import short_list

_EARLY_ARRIVAL = timedelta(minutes=15)
_VISIBLE_COLUMNS = ("starts_at", "ends_at", "zone", "day", "room_id", "title", "cancelled", "group_id")
_COLUMNS = (*_VISIBLE_COLUMNS, "series", "occurrence", "campus_id", "local_time")
_column_values = itemgetter(*_COLUMNS)


@dataclass
class TimetableChanges:
    """Lessons, each as its course and its start."""

    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    cancelled: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    unchanged: int = 0
    notices: list[str] = field(default_factory=list)
    earlier: list[str] = field(default_factory=list)  # They stay, though the new ones may be meant to correct them.
    needs_answer: bool = False  # A correction is likely, so only a dry run works without `correct`.
    skipped: list[SkippedRow] = field(default_factory=list)  # events
    preview: str = field(default="", compare=False)  # Give a dry run's as `expect`, to apply just what it showed.


class WouldDuplicateError(TallycamError):
    """The new lessons look like a correction of earlier ones, and nobody has said whether they are."""

    def __init__(self, earlier: list[str]) -> None:
        super().__init__(earlier)
        self.earlier = earlier

    @property
    def message(self) -> str:
        return Message(
            "Nothing was changed, because the new lessons overlap or repeat earlier ones: "
            f"{short_list(self.earlier, 5)}.",
            Hint(
                cli="Add --correct to replace them, or --keep to have both.",
                web="Say whether to replace them.",
                python="Pass `correct=True` to replace them, or `correct=False` to have both.",
            ),
        )


@dataclass(frozen=True)
class ReplacementScope:
    """What becomes of the course's lessons that are not among the new ones."""

    period: Period  # that the new lessons cover
    replaces: Callable[[LessonRow], bool]  # These lessons are removed without asking.
    correct: bool | None = None  # whether to remove lessons that seem corrected; None refuses if likely


@cache
def _lessons_query() -> Select[Any]:
    query = select(lessons, has_marks().label("marked"), was_held().label("held"))
    return query.where(lessons.c.course_id == bindparam("course")).order_by(lessons.c.starts_at, lessons.c.id)


class TimetableReconciler:
    def __init__(self, change: Change, course: Course, scope: ReplacementScope, result: TimetableChanges) -> None:
        self._change, self._course, self._scope, self._result = change, course, scope, result
        self._unpaired = {
            row["id"]: row for row in change.db.execute(_lessons_query(), {"course": course.id}).mappings()
        }
        self._known_series = {row["series"] for row in self._unpaired.values()}
        self._group_names = read_group_names(change.db, course.id)
        self._pairs: list[tuple[LessonRow, LessonRow]] = []  # the stored lesson and the requested one
        self._refused_days: dict[str, list[str]] = defaultdict(list)  # by what was not done to them, and why

    def apply(self, events: Sequence[CalendarEvent], campus: str | None) -> None:
        new = self._drop_deleted(self._pair_same(requested := self._event_rows(events, campus)))
        others = [row for row in self._unpaired.values() if row["series"]]
        replaced = [row for row in others if self._scope.replaces(row)]
        others = [row for row in others if row["day"] in self._scope.period and not self._scope.replaces(row)]
        corrected = self._find_corrected(others, requested, new)
        new = self._pair_moved(new, replaced, corrected)
        self._remove(row for row in replaced + corrected if row["id"] in self._unpaired)
        updated = [(old, row) for old, wanted in self._pairs if (row := self._changed_columns(old, wanted))]
        update_rows(self._change.db, lessons, [row for _, row in updated])
        for old, row in updated:
            if old["marked"] and row["group_id"] != old["group_id"]:  # Excuses of another group no longer count.
                marked_ids = self._change.db.scalars(select(marks.c.person_id).filter_by(lesson_id=old["id"])).all()
                refresh_marks(self._change, lesson_by_id(self._change.db, old["id"]), marked_ids, "group changed")
                withdraw_outdated_credits(self._change, self._course.id)
        for row in new:
            self._record_change(self._result.cancelled if row["cancelled"] else self._result.added, "added", row)
        add_rows(self._change.db, lessons, [row | {"course_id": self._course.id} for row in new])
        self._result.notices += [
            f"{self._course.code} on {short_list(days)} {reason}." for reason, days in self._refused_days.items()
        ]

    def _event_rows(self, events: Sequence[CalendarEvent], campus: str | None) -> list[LessonRow]:
        """The events as rows. A campus's zone comes first, then the one that the event names, then the site's."""
        change, course = self._change, self._course
        resolve_room = cache(lambda room, campus: resolve_room_and_zone(change, course, room, campus))
        find_campus_id = cache(
            lambda campus: find_or_add_campus(change, campus, self._result.notices) if campus else None
        )
        resolve_group = cache(lambda name: resolve_timetable_group(change, course, name, self._result.notices))
        earlier_groups = self._read_calendar_groups()
        rows: dict[object, LessonRow] = {}
        for event in sorted(events, key=lambda event: (event.cancelled, event.series)):
            campus_id = find_campus_id(event.campus or campus)
            room_id, zone = resolve_room(event.room, event.campus or campus)
            group_id = resolve_group(event.group) or earlier_groups.get(event.series)
            row = time_columns(
                event.starts_at, event.length, zone or named_zone(event.starts_at) or self._course.zone
            ) | {
                "series": with_group(event.series, group_id),
                "group_id": group_id,
                "occurrence": event.occurrence,
                "room_id": room_id,
                "campus_id": campus_id,
                "local_time": event.starts_at.tzinfo is None,
                "title": event.title,
                "cancelled": "timetable" if event.cancelled else None,
            }
            if rows.setdefault((row["starts_at"], group_id), row) is not row:  # Only different groups can meet at once.
                self._result.skipped.append(SkippedRow(str(event), "the course has another lesson at that time"))
        self._group_names = read_group_names(change.db, course.id)
        return sorted(rows.values(), key=lambda row: row["starts_at"])

    def _read_calendar_groups(self) -> dict[str, int]:
        """By UID, the group for which an event was imported. It stays when the calendar is imported without one."""
        groups = defaultdict(set)
        for row in self._unpaired.values():
            if row["group_id"] and row["series"] == with_group(uid := without_group(row["series"]), row["group_id"]):
                groups[uid].add(row["group_id"])
        return {
            uid: min(group_ids)
            for uid, group_ids in groups.items()
            if len(group_ids) == 1
            and not (uid in self._known_series or weekly_start_time(uid) or is_from_spreadsheet(uid))
        }

    def _pair_same(self, requested: list[LessonRow]) -> list[LessonRow]:
        """Pair these with stored lessons, trying the most reliable key first. Returns the others."""
        match_keys: list[Callable[[LessonRow], object]] = [
            lambda row: (row["series"], row["occurrence"]),
            lambda row: (row["starts_at"], row["group_id"]),
            lambda row: (weekly_start_time(row["series"]) or row["series"], row["occurrence"], row["group_id"]),
        ]
        for match_key in match_keys:
            if not (requested and self._unpaired):
                return requested
            stored = {match_key(row): [row] for row in self._unpaired.values()}
            requested = self._pair(requested, lambda row: stored.get(match_key(row), []))  # noqa: B023 - It is called at once.
        ad_hoc_rows = [row for row in self._unpaired.values() if row["series"] is None]

        def find_ad_hoc_lessons(new: LessonRow) -> list[LessonRow]:
            """A roll call taken before the timetable was imported belongs to the lesson that was going on."""
            during = (
                row for row in ad_hoc_rows if new["starts_at"] - _EARLY_ARRIVAL <= row["starts_at"] < new["ends_at"]
            )
            return [] if new["cancelled"] else [row for row in during if row["group_id"] == new["group_id"]]

        requested = self._pair(requested, find_ad_hoc_lessons)
        counts = Counter((row["day"], row["group_id"]) for row in requested if not row["cancelled"])
        untimed = {
            (row["day"], row["group_id"]): [row]
            for row in ad_hoc_rows
            if row["starts_at"] == to_zone(row["day"], ZoneInfo(row["zone"]))
        }

        def find_untimed_lessons(new: LessonRow) -> list[LessonRow]:
            """Marks that were given only a day have a lesson at midnight. They belong to that day's only lesson."""
            key = (new["day"], new["group_id"])
            return untimed.get(key, []) if counts[key] == 1 and not new["cancelled"] else []

        return self._pair(requested, find_untimed_lessons)

    def _drop_deleted(self, new: list[LessonRow]) -> list[LessonRow]:
        """A calendar does not bring back what was deleted by hand. A weekly rule states its holidays itself."""
        if not new or weekly_start_time(new[0]["series"]):
            return new
        deleted = self._change.db.execute(select(deleted_lessons).filter_by(course_id=self._course.id)).all()
        by_uid = {(row.series, row.occurrence) for row in deleted}
        by_time = {(row.starts_at, row.title, row.group_id) for row in deleted}
        remaining = []
        for row in new:
            if (row["series"], row["occurrence"]) in by_uid or (
                row["starts_at"],
                row["title"],
                row["group_id"],
            ) in by_time:
                self._result.skipped.append(SkippedRow(self._describe(row), "the lesson was deleted by hand"))
            else:
                remaining.append(row)
        return remaining

    def _pair_moved(
        self, new: list[LessonRow], replaced: list[LessonRow], corrected: list[LessonRow]
    ) -> list[LessonRow]:
        """A lesson that would be removed is moved to a new lesson's time on its day, so that it keeps its excuses."""
        by_day, is_corrected = defaultdict(list), {row["id"] for row in corrected}
        for row in replaced + corrected:
            by_day[planned_day(row)].append(row)

        def same_lesson(row: LessonRow) -> list[LessonRow]:
            """A different event on the same day, such as an exam in place of a lecture, is a new lesson."""
            return [
                old
                for old in by_day[row["day"]]
                if weekly_start_time(row["series"])
                or old["id"] in is_corrected
                or any(old[name] == row[name] for name in ("series", "title"))
            ]

        def with_other_group(row: LessonRow) -> list[LessonRow]:
            """One group's lesson becomes another's only if it is the same event, or its rule is being changed."""
            return [
                old
                for old in by_day[row["day"]]
                if without_group(old["series"]) == without_group(row["series"])
                or (
                    old in same_lesson(row)
                    and (weekly_start_time(row["series"]) or None in (old["group_id"], row["group_id"]))
                )
            ]

        new = self._pair(new, lambda row: [old for old in same_lesson(row) if old["group_id"] == row["group_id"]])
        return self._pair(new, with_other_group)

    def _pair(self, requested: list[LessonRow], candidates: Callable[[LessonRow], list[LessonRow]]) -> list[LessonRow]:
        remaining = []
        for new in requested:
            if old := next((row for row in candidates(new) if row["id"] in self._unpaired), None):
                self._pairs.append((self._unpaired.pop(old["id"]), new))
            else:
                remaining.append(new)
        return remaining

    def _find_corrected(
        self, others: list[LessonRow], requested: list[LessonRow], new: list[LessonRow]
    ) -> list[LessonRow]:
        """The other lessons that are to be removed, because the new ones correct them."""
        active = [row for row in new if not row["cancelled"]]
        likely, possible = find_conflicts(others, requested, active, self._pairs, self._known_series)
        # A cancelled lesson is corrected along with the rest of its series, but is no reason to ask.
        likely, possible = (rows * any(not row["cancelled"] for row in rows) for rows in (likely, possible))
        if self._scope.correct:
            return likely or possible
        earlier = list(map(self._describe, likely or possible))
        if likely and self._scope.correct is None:
            self._result.needs_answer = True
        elif possible and self._scope.correct is None:
            self._result.notices.append(
                f"The new lessons are added, and these earlier ones are kept: {short_list(earlier, 5)}."
            )
        self._result.earlier += earlier
        return []

    def _changed_columns(self, old: LessonRow, new: LessonRow) -> LessonRow | None:
        """The columns to store for a lesson that stays, if any differ."""
        if old["cancelled"] == "hand" or (old["cancelled"] == BY_CLOSURE and not new["cancelled"]):
            new = new | {"cancelled": old["cancelled"]}
        if _column_values(old) == _column_values(new):
            self._result.unchanged += 1
            return None
        unchanged = {name: old[name] for name in _COLUMNS} | {name: new[name] for name in ("series", "occurrence")}
        is_moved = old["series"] is not None and new["starts_at"] != old["starts_at"]
        is_cancelled = new["cancelled"] and not old["cancelled"]
        is_regrouped = new["group_id"] != old["group_id"] and not old["edited"]
        if all(old[name] == new[name] for name in _VISIBLE_COLUMNS):
            self._result.unchanged += 1
        elif (old["held"] and (is_moved or is_cancelled)) or (old["marked"] and is_moved and new["day"] != old["day"]):
            self._refused_days["has marks, so it was neither moved nor cancelled"].append(str(old["day"]))
            new = unchanged
        elif old["held"] and is_regrouped:
            self._refused_days["has marks, so its group was not changed"].append(str(old["day"]))
            new = unchanged
        elif old["edited"] and new["cancelled"] == old["cancelled"]:
            self._refused_days["was changed by hand, so it was left as it is"].append(str(old["day"]))
            new = unchanged
        else:
            new = unchanged | {"cancelled": new["cancelled"]} if old["edited"] else new
            changes, action = (
                (self._result.cancelled, "cancelled") if is_cancelled else (self._result.changed, "changed")
            )
            self._record_change(changes, action, new)
        return new | {"id": old["id"]} if _column_values(old) != _column_values(new) else None

    def _remove(self, rows: Iterable[LessonRow]) -> None:
        removed_ids = []
        for row in rows:
            if row["marked"]:
                self._refused_days["has marks, so it was not removed"].append(str(row["day"]))
            else:
                removed_ids.append(row["id"])
                self._record_change(self._result.removed, "removed", row)
        for chunk in in_chunks(removed_ids):
            self._change.db.execute(delete(lessons).where(lessons.c.id.in_(chunk)))

    def _record_change(self, changes: list[str], action: str, row: LessonRow) -> None:
        changes.append(self._describe(row))
        self._change.log("lesson", f"{action} by the timetable", course_id=self._course.id, lesson=self._label(row))

    def _describe(self, row: LessonRow) -> str:
        return f"{self._course.code} at {self._label(row)}"

    def _label(self, row: LessonRow) -> str:
        return lesson_label(row["starts_at"].astimezone(ZoneInfo(row["zone"])), self._group_names.get(row["group_id"]))
