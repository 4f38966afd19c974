"""Keeping lessons in their campus's time: when its zone changes, and in what counts as today."""

from collections import Counter
from datetime import UTC, date, timedelta
from zoneinfo import ZoneInfo

from sqlalchemy import ColumnElement, Connection, exists, false, func, or_, select

from tallycam.store.changes import Change
from tallycam.store.rows import now, update_rows
from tallycam.store.tables import campuses, courses, lessons, marks, roll_calls, rooms

_CAMPUS = func.coalesce(lessons.c.campus_id, rooms.c.campus_id, courses.c.campus_id)
_LESSONS_WITH_CAMPUS = lessons.join(courses).outerjoin(rooms).outerjoin(campuses, campuses.c.id == _CAMPUS)


def update_lesson_zones(change: Change, site_zone: ZoneInfo, *conditions: ColumnElement[bool]) -> list[str]:
    """Put these lessons in their campus's zone, or the site's. Conditions may name `campuses`. Returns notices.

    A start that was given as a local time stays that time of day, and one that named its zone stays that moment.
    A lesson that has a roll call is left alone, since the times of its photos were read on its old clock.
    """
    called, marked = (exists().where(table.c.lesson_id == lessons.c.id) for table in (roll_calls, marks))
    wanted = func.coalesce(campuses.c.zone, site_zone.key)
    query = select(lessons, wanted.label("wanted"), called.label("called"), marked.label("marked")).select_from(
        _LESSONS_WITH_CAMPUS
    )
    moved, left = [], 0
    for row in change.db.execute(query.where(lessons.c.zone != wanted, *conditions)):
        zone = ZoneInfo(row.wanted)
        as_given = row.starts_at.astimezone(ZoneInfo(row.zone))
        start = as_given.replace(tzinfo=zone) if row.local_time else as_given.astimezone(zone)
        if row.called or row.local_time is None or (row.marked and start.date() != row.day):
            left += 1
        else:
            utc = start.astimezone(UTC)
            times = {"starts_at": utc, "ends_at": utc + (row.ends_at - row.starts_at), "day": start.date()}
            moved.append({"id": row.id, "zone": zone.key, **times})
    update_rows(change.db, lessons, moved)
    notices = [
        f"Lessons that are now in {zone}: {count:,}." for zone, count in Counter(row["zone"] for row in moved).items()
    ]
    for notice in notices:
        change.log("lesson", notice)
    why = "Lessons that keep their old time zone, because their roll was taken or their calendar must be imported again"
    return notices + [f"{why}: {left:,}."] * bool(left)


def update_course_zones(change: Change, site_zone: ZoneInfo, course_ids: list[int]) -> list[str]:
    """After these courses moved to another campus. A calendar's own zone counts where the campus has none."""
    has_a_say = campuses.c.zone.is_not(None) | lessons.c.local_time
    return update_lesson_zones(change, site_zone, lessons.c.course_id.in_(course_ids), has_a_say) if course_ids else []


def _today_by_zone(db: Connection, *conditions: ColumnElement[bool]) -> dict[str, date]:
    """Today's date in each zone that has lessons about now. The zone with the most comes first."""
    moment = now()
    near = lessons.c.day.between(moment.date() - timedelta(days=7), moment.date() + timedelta(days=7))
    query = select(lessons.c.zone).where(near, *conditions).group_by(lessons.c.zone)
    zones = db.scalars(query.order_by(func.count().desc(), lessons.c.zone))
    return {zone: moment.astimezone(ZoneInfo(zone)).date() for zone in zones}


def is_today(db: Connection) -> ColumnElement[bool]:
    """For a query of lessons: it is today where the lesson is held."""
    return or_(
        false(), *((lessons.c.zone == zone) & (lessons.c.day == day) for zone, day in _today_by_zone(db).items())
    )


def today_for_courses(db: Connection, site_zone: ZoneInfo, course_ids: ColumnElement[bool]) -> date:
    """Today's date where most of these courses' lessons are held, or else on most of their campuses."""
    theirs = select(courses.c.id).where(course_ids)
    if days := _today_by_zone(db, lessons.c.course_id.in_(theirs)):
        return next(iter(days.values()))
    query = select(campuses.c.zone).select_from(courses.outerjoin(campuses)).where(course_ids).group_by(campuses.c.zone)
    zone = db.scalar(query.order_by(func.count().desc()).limit(1))
    return now().astimezone(ZoneInfo(zone) if zone else site_zone).date()
