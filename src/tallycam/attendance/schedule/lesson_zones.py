"""Moving lessons when their campus's time zone changes, and finding today's date where they are held."""

from collections import Counter
from datetime import UTC, date, timedelta
from zoneinfo import ZoneInfo

from sqlalchemy import ColumnElement, Connection, false, func, or_, select

from tallycam.store.changes import Change
from tallycam.store.expected import has_marks, has_roll_call
from tallycam.store.rows import now, update_rows
from tallycam.store.tables import campuses, courses, lessons, rooms

_CAMPUS = func.coalesce(lessons.c.campus_id, rooms.c.campus_id, courses.c.campus_id)
_LESSONS_WITH_CAMPUS = lessons.join(courses).outerjoin(rooms).outerjoin(campuses, campuses.c.id == _CAMPUS)


def update_lesson_zones(change: Change, site_zone: ZoneInfo, *conditions: ColumnElement[bool]) -> list[str]:
    """Put these lessons in their campus's zone, or the site's. Conditions may name `campuses`. Returns notices.

    A start that was given as a local time stays that time of day, and one that named its zone stays that moment.
    A lesson that has a roll call is left alone, since the times of its photos were read in its old zone.
    """
    target_zone = func.coalesce(campuses.c.zone, site_zone.key)
    query = select(
        lessons, target_zone.label("wanted"), has_roll_call().label("called"), has_marks().label("marked")
    ).select_from(_LESSONS_WITH_CAMPUS)
    updates, unchanged_count = [], 0
    for row in change.db.execute(query.where(lessons.c.zone != target_zone, *conditions)):
        zone = ZoneInfo(row.wanted)
        old_start = row.starts_at.astimezone(ZoneInfo(row.zone))
        start = old_start.replace(tzinfo=zone) if row.local_time else old_start.astimezone(zone)
        if row.called or row.local_time is None or (row.marked and start.date() != row.day):
            unchanged_count += 1
        else:
            utc = start.astimezone(UTC)
            times = {"starts_at": utc, "ends_at": utc + (row.ends_at - row.starts_at), "day": start.date()}
            updates.append({"id": row.id, "zone": zone.key, **times})
    update_rows(change.db, lessons, updates)
    notices = [
        f"Lessons that are now in {zone}: {count:,}." for zone, count in Counter(row["zone"] for row in updates).items()
    ]
    for notice in notices:
        change.log("lesson", notice)
    explanation = (
        "Lessons that keep their old time zone, because their roll was taken or their calendar must be imported again"
    )
    return notices + [f"{explanation}: {unchanged_count:,}."] * bool(unchanged_count)


def update_course_zones(change: Change, site_zone: ZoneInfo, course_ids: list[int]) -> list[str]:
    """Call it after these courses move to another campus. If that has no zone, a calendar's own zone is kept."""
    follows_campus = campuses.c.zone.is_not(None) | lessons.c.local_time
    return (
        update_lesson_zones(change, site_zone, lessons.c.course_id.in_(course_ids), follows_campus)
        if course_ids
        else []
    )


def _today_by_zone(db: Connection, *conditions: ColumnElement[bool]) -> dict[str, date]:
    """Today's date in each zone that has lessons about now. The zone with the most comes first."""
    moment = now()
    is_near_today = lessons.c.day.between(moment.date() - timedelta(days=7), moment.date() + timedelta(days=7))
    query = select(lessons.c.zone).where(is_near_today, *conditions).group_by(lessons.c.zone)
    zones = db.scalars(query.order_by(func.count().desc(), lessons.c.zone))
    return {zone: moment.astimezone(ZoneInfo(zone)).date() for zone in zones}


def is_today(db: Connection) -> ColumnElement[bool]:
    """For a query of lessons: it is today where the lesson is held."""
    return or_(
        false(), *((lessons.c.zone == zone) & (lessons.c.day == day) for zone, day in _today_by_zone(db).items())
    )


def today_for_courses(db: Connection, site_zone: ZoneInfo, course_ids: ColumnElement[bool]) -> date:
    """Today's date where most of these courses' lessons are held, or else on most of their campuses."""
    course_query = select(courses.c.id).where(course_ids)
    if days := _today_by_zone(db, lessons.c.course_id.in_(course_query)):
        return next(iter(days.values()))
    query = select(campuses.c.zone).select_from(courses.outerjoin(campuses)).where(course_ids).group_by(campuses.c.zone)
    zone = db.scalar(query.order_by(func.count().desc()).limit(1))
    return now().astimezone(ZoneInfo(zone) if zone else site_zone).date()
