"""Reading a permanent counter by interval. Its tables are a study's, and an outage is missing, never zero."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from sqlalchemy import Connection, Row, Table, func, select

from tallycam.attendance.clock import When, end_of, in_zone, parse_when, parse_zone
from tallycam.attendance.codes import some
from tallycam.attendance.policy import read_policy
from tallycam.errors import TallycamError
from tallycam.live.counter.setups import Drawing
from tallycam.live.status import Gap
from tallycam.store.camera_tables import outages, passages, setups, spans, zone_stays
from tallycam.store.rows import now
from tallycam.store.site import Site, SiteFolder
from tallycam.traffic.checks.flags import Flag
from tallycam.traffic.events import Event, Stay
from tallycam.traffic.footage.survey import Survey
from tallycam.traffic.footage.timeline import Recording, Timeline
from tallycam.traffic.interval_grid import Grid
from tallycam.traffic.intervals import QUARTER_S, Intervals, length_s, time_within
from tallycam.traffic.results import Count
from tallycam.traffic.scene import Scene
from tallycam.traffic.tally import Tally

MAX_PASSAGES = 2_000_000  # at one reading; about 1 GB
_LONGEST_ROW_S = 7200.0  # No span or stay lasts longer, so an index on their ends finds those that reach into a period.


class _Record(Survey):
    """In place of video: when the camera was counting, and when its picture had each fault."""

    def __init__(self, timeline: Timeline, flagged: dict[str, list[tuple[float, float]]]) -> None:
        self.timeline, self.covered = timeline, []
        for start_s, end_s in sorted(flagged.pop("", [])):
            if self.covered and start_s - self.covered[-1][1] < 1e-3:
                start_s = self.covered.pop()[0]
            self.covered.append((start_s, end_s))
        self.faults = flagged


class _Periods(Intervals):
    """Every interval of the period that was asked for, counted or not. Days run from midnight to midnight."""

    def __init__(self, record: _Record, each_s: float) -> None:
        grid = Grid(record.timeline.clock(0), each_s)
        edges_s = grid.edges_s(grid.numbers(0, record.timeline.end_s))
        faulty_s = {Flag(name): time_within(np.array(faulty), edges_s) for name, faulty in record.faults.items()}
        self._fill(edges_s, time_within(np.reshape(record.covered, (-1, 2)), edges_s), faulty_s, ())


@dataclass
class CameraCount(Count):
    """A `Count` with no video behind it."""

    survey: _Record
    camera: str = ""
    gaps: list[Gap] = field(default_factory=list)

    @cached_property
    def intervals(self) -> Intervals:
        return _Periods(self.survey, self.interval_s)

    @cached_property
    def quarters(self) -> Intervals:
        return _Periods(self.survey, QUARTER_S)


def camera_count(
    camera: str,
    start: When | None = None,
    end: When | None = None,
    *,
    interval: timedelta | str = "15m",
    site: SiteFolder = None,
) -> CameraCount:
    """What a camera counted from `start` to `end`, each a time or a whole day. By default, its last day of counting.

    Times without a zone are on the clock of its scene, or else of the site.
    """
    interval_s = length_s(interval, "interval")
    with Site.of(site).reading() as db:
        scenes = _scenes(db, camera)
        named_zone = scenes[max(scenes)].zone
        zone = parse_zone(named_zone) if named_zone else read_policy(db).zone
        first, last = _period(db, list(scenes), start, end, zone)
        origin_s, end_s = first.timestamp(), last.timestamp()
        times = _overlapping(db, spans, list(scenes), origin_s, end_s)
        scene = scenes[max((row.setup_id for row in times), default=max(scenes))]
        alike = [setup for setup, other in scenes.items() if _names(other) == _names(scene)]
        events = _events(db, alike, origin_s, end_s)
        stays = _overlapping(db, zone_stays, alike, origin_s, end_s)
        during = outages.c.started_at < last, outages.c.ended_at.is_(None) | (outages.c.ended_at > first)
        gaps = select(*outages.c["started_at", "ended_at", "reason"]).filter_by(camera=camera).where(*during)
        found_gaps = [Gap(*row) for row in db.execute(gaps.order_by(outages.c.started_at))]
    timeline = Timeline([Recording(Path(camera), 0, end_s - origin_s, "live")], first, zone)
    flagged, notices = defaultdict(list), []
    for row in times:
        if row.setup_id in alike:
            flagged[row.flag].append((max(row.start_s, origin_s) - origin_s, min(row.end_s, end_s) - origin_s))
    if others := [row.end_s for row in times if row.setup_id not in alike]:
        until = timeline.label(max(others) - origin_s)
        notices.append(
            f"Until {until} it counted other lines, so that time shows as missing. Read it with --to {until}."
        )
    raw = Tally(events, [Stay(row.zone, row.start_s - origin_s, min(row.end_s, end_s) - origin_s) for row in stays])
    record = _Record(timeline, flagged)
    return CameraCount(scene, record, raw, events, [], interval_s, "", {}, notices, camera=camera, gaps=found_gaps)


def _scenes(db: Connection, camera: str) -> dict[int, Scene]:
    rows = db.execute(select(setups.c.id, setups.c.drawing).filter_by(camera=camera)).all()
    if not rows:
        known = some(db.scalars(select(setups.c.camera).distinct())) or "none yet; `tallycam watch` runs them"
        raise TallycamError(f"No camera called {camera!r} has counted anything. Those that have: {known}.")
    return {row.id: Drawing(**row.drawing).scene for row in rows}


def _names(scene: Scene) -> tuple[set[str], ...]:
    """A line that was moved is the same line. One that was added has no count from before."""
    return tuple({one.name for one in drawn} for drawn in (scene.lines, scene.legs, scene.zones))


def _period(
    db: Connection, ids: list[int], start: When | None, end: When | None, zone: ZoneInfo
) -> tuple[datetime, datetime]:
    last = now()
    if end is not None:
        until = parse_when(end)
        last = min(last, in_zone(until, zone) if isinstance(until, datetime) else end_of(until, zone))
    if start is None:
        ends_s = (db.scalar(select(func.max(spans.c.end_s)).filter_by(setup_id=one)) for one in ids)
        last_s = max(filter(None, ends_s), default=last.timestamp()) if end is None else last.timestamp()
        start = datetime.fromtimestamp(last_s - 1e-3, zone).date()
        last = min(last, end_of(start, zone), key=datetime.timestamp)
    first = in_zone(parse_when(start), zone)
    if last.timestamp() <= first.timestamp():
        raise TallycamError(f"The period starts at {first:%Y-%m-%d %H:%M}, which is after its end or yet to come.")
    return first, last


def _overlapping(db: Connection, table: Table, ids: list[int], start_s: float, end_s: float) -> list[Row[Any]]:
    ends_near = (table.c.end_s > start_s) & (table.c.end_s < end_s + _LONGEST_ROW_S)
    return list(db.execute(select(table).where(table.c.setup_id.in_(ids), ends_near, table.c.start_s < end_s)))


def _events(db: Connection, ids: list[int], origin_s: float, end_s: float) -> list[Event]:
    wanted = passages.c.setup_id.in_(ids), passages.c.time_s >= origin_s, passages.c.time_s < end_s
    if (db.scalar(select(func.count()).where(*wanted)) or 0) > MAX_PASSAGES:
        raise TallycamError(f"More than {MAX_PASSAGES} road users passed in that period. Read it in shorter parts.")
    columns = passages.c["time_s", "kind", "line", "direction", "lane", "speed_kmh", "from_leg", "to_leg"]
    rows = db.execute(select(*columns).where(*wanted).order_by(passages.c.time_s))
    return [
        Event(time_s - origin_s, kind, (0, 0), line, direction, 0.5, *rest, id=str(number))  # type: ignore[misc]
        for number, (time_s, kind, line, direction, *rest) in enumerate(rows, start=1)
    ]
