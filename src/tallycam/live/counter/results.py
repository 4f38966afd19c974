"""Reading a permanent counter by interval. Its tables are a study's, and an outage is missing, never zero."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from sqlalchemy import Connection, Row, Table, func, select

from tallycam.boxes import Floats
from tallycam.clock import When, end_of_day, parse_when, to_zone
from tallycam.errors import TallycamError
from tallycam.live.camera_zone import read_camera_zone
from tallycam.live.counter import history
from tallycam.live.counter.setups import CounterDefinition
from tallycam.live.status import Outage
from tallycam.messages import Hint, Message
from tallycam.store.camera_tables import outages, passages, setups, spans, zone_stays
from tallycam.store.rows import now
from tallycam.store.site import Site, SiteFolder
from tallycam.text import short_list
from tallycam.traffic.events.crossings import DIRECTIONS
from tallycam.traffic.events.event import TrafficEvent, ZoneVisit
from tallycam.traffic.events.extract import RawCount
from tallycam.traffic.events.intervals import parse_length_s, time_within
from tallycam.traffic.flags import WHOLE_PICTURE, Flag, FlagPlace, FlagSpans, TimeSpan
from tallycam.traffic.results.count import Count
from tallycam.traffic.scene.identity import is_reversed
from tallycam.traffic.scene.scene import Line, Scene
from tallycam.traffic.tracks.timeline import Timeline, TimelineVideo

LineMatches = dict[int, dict[Line, Line]]  # by setup: the present line that each of its lines has become
FlagKey = tuple[str, FlagPlace]

MAX_PASSAGES = 2_000_000  # at one reading; about 1 GB
_LONGEST_ROW_S = 7200.0  # No span or stay lasts longer, so an index on their ends finds those that reach into a period.


class _CameraCoverage:
    """A live camera's `Coverage`: when it was counting, and when its picture had each fault."""

    def __init__(self, timeline: Timeline, counted_s: list[TimeSpan], faults_s: dict[Flag, list[TimeSpan]]) -> None:
        self.timeline, self._faults_s = timeline, faults_s
        # A frozen picture shows no traffic, so its time was not counted.
        self.covered_s = _subtract_spans(_merge_spans(counted_s), _merge_spans(faults_s.get(Flag.FROZEN, [])))
        self.reported_s = [(0.0, timeline.end_s)]  # the whole period that was asked for

    def measure_faults_s(self, edges_s: Floats) -> dict[Flag, Floats]:
        return {flag: time_within(np.array(spans_s), edges_s) for flag, spans_s in self._faults_s.items()}


def _merge_spans(spans_s: Iterable[TimeSpan]) -> list[TimeSpan]:
    joined: list[TimeSpan] = []
    for start_s, end_s in sorted(spans_s):
        if joined and start_s - joined[-1][1] < 1e-3:
            start_s, end_s = joined[-1][0], max(end_s, joined.pop()[1])
        joined.append((start_s, end_s))
    return joined


def _subtract_spans(spans_s: list[TimeSpan], holes_s: list[TimeSpan]) -> list[TimeSpan]:
    edges_s = np.unique(np.ravel([*spans_s, *holes_s]))
    pieces_s = np.column_stack([edges_s[:-1], edges_s[1:]])
    in_span, in_hole = (np.ravel(own).searchsorted(pieces_s.mean(axis=1)) % 2 == 1 for own in (spans_s, holes_s))
    return [(start_s, end_s) for start_s, end_s in pieces_s[in_span & ~in_hole].tolist()]


@dataclass(kw_only=True)
class CameraCount(Count):
    """A count that is read from a live camera's stored rows."""

    camera: str
    gaps: list[Outage]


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
    interval_s = parse_length_s(interval, "interval")
    with Site.open(site).reading() as db:
        scenes = _read_scenes(db, camera)
        zone = read_camera_zone(db, camera)
        first, last = _resolve_period(db, list(scenes), start, end, zone)
        origin_s, end_s = first.timestamp(), last.timestamp()
        times = _read_overlapping(db, spans, list(scenes), origin_s, end_s)
        scene = scenes[max((row.setup_id for row in times), default=max(scenes))]
        alike = {setup: other for setup, other in scenes.items() if history.has_same_areas(other, scene)}
        heirs = {setup: history.match_lines(other, scene) for setup, other in alike.items()}
        heirs = {setup: lines for setup, lines in heirs.items() if lines or scene.legs or scene.zones}
        events = _read_events(db, heirs, origin_s, end_s)
        stays = _read_overlapping(db, zone_stays, list(heirs), origin_s, end_s)
        during = outages.c.started_at < last, outages.c.ended_at.is_(None) | (outages.c.ended_at > first)
        gaps = select(*outages.c["started_at", "ended_at", "reason"]).filter_by(camera=camera).where(*during)
        found_gaps = [Outage(*row) for row in db.execute(gaps.order_by(outages.c.started_at))]
    timeline = Timeline([TimelineVideo(Path(camera), 0, end_s - origin_s, "live")], first, zone)
    flagged = _group_spans((row for row in times if row.setup_id in heirs), heirs, origin_s, end_s)
    doubts, notices = _describe_setup_changes(times, heirs, scene, origin_s, timeline)
    counted_s = flagged.pop(("", WHOLE_PICTURE), [])
    faults = {Flag(flag): spans_s for (flag, place), spans_s in flagged.items() if place == WHOLE_PICTURE}
    doubts += [
        FlagSpans(Flag(flag), place, spans_s) for (flag, place), spans_s in flagged.items() if place != WHOLE_PICTURE
    ]
    raw = RawCount(
        events, [ZoneVisit(row.zone, row.start_s - origin_s, min(row.end_s, end_s) - origin_s) for row in stays]
    )
    count = CameraCount(
        scene=scene,
        footage=_CameraCoverage(timeline, counted_s, faults),
        raw=raw,
        events=events,
        interval_s=interval_s,
        flag_spans=doubts,
        camera=camera,
        gaps=found_gaps,
    )
    count.notices = [*notices, *map(str, count.findings)]
    return count


def _read_scenes(db: Connection, camera: str) -> dict[int, Scene]:
    rows = db.execute(select(setups.c.id, setups.c.drawing).filter_by(camera=camera)).all()
    if not rows:
        known = short_list(db.scalars(select(setups.c.camera).distinct())) or "none yet"
        raise TallycamError(f"No camera called {camera!r} has counted anything. Those that have: {known}.")
    return {row.id: CounterDefinition(**row.drawing).scene for row in rows}


def _group_spans(
    times: Iterable[Row[Any]], heirs: LineMatches, origin_s: float, end_s: float
) -> dict[FlagKey, list[TimeSpan]]:
    """The spans by flag and by present place. A line that did not exist yet is missing. No flag means counted."""
    flagged = defaultdict(list)
    for row in times:
        span = (max(row.start_s, origin_s) - origin_s, min(row.end_s, end_s) - origin_s)
        renamed = {old.name: new.name for old, new in heirs[row.setup_id].items()}
        if not row.line or row.line in renamed:
            flagged[row.flag and Flag(row.flag), FlagPlace(renamed.get(row.line, ""), row.leg or "")].append(span)
    return flagged


def _describe_setup_changes(
    times: Sequence[Row[Any]], heirs: LineMatches, scene: Scene, origin_s: float, timeline: Timeline
) -> tuple[list[FlagSpans], list[str]]:
    """When each line did not exist yet, and notices of when the camera counted in other ways."""
    ends_s, absent_s, moved_s = dict[int, float](), defaultdict(list), {}
    for row in sorted((row for row in times if not row.flag), key=lambda row: row.end_s):
        ends_s[row.setup_id] = row.end_s - origin_s
        for line in set(scene.lines) - set(heirs[row.setup_id].values()) if row.setup_id in heirs else ():
            absent_s[line.name].append((row.start_s - origin_s, row.end_s - origin_s))
    for setup, end_s in ends_s.items():
        for old, new in heirs.get(setup, {}).items():
            if history.has_moved(old, new):
                moved_s[new.name, old.coordinates] = end_s
    notices = []
    if others_s := [end_s for setup, end_s in ends_s.items() if setup not in heirs]:
        until = timeline.format_time(max(others_s))
        notices.append(
            Message(
                f"Until {until} it counted other lines, so that time shows as missing.",
                Hint(cli=f"Read it with --to {until}.", web=f"To read that time, end the period at {until}."),
            )
        )
    notices += [
        f"Until {timeline.format_time(at_s)}, the line {name} was at {old}." for (name, old), at_s in moved_s.items()
    ]
    return [
        FlagSpans(Flag.MISSING, FlagPlace(name), _merge_spans(spans_s)) for name, spans_s in absent_s.items()
    ], notices


def _resolve_period(
    db: Connection, ids: list[int], start: When | None, end: When | None, zone: ZoneInfo
) -> tuple[datetime, datetime]:
    last = now()
    if end is not None:
        until = parse_when(end)
        last = min(last, to_zone(until, zone) if isinstance(until, datetime) else end_of_day(until, zone))
    if start is None:
        ends_s = (db.scalar(select(func.max(spans.c.end_s)).filter_by(setup_id=one)) for one in ids)
        last_s = max(filter(None, ends_s), default=last.timestamp()) if end is None else last.timestamp()
        start = datetime.fromtimestamp(last_s - 1e-3, zone).date()
        last = min(last, end_of_day(start, zone), key=datetime.timestamp)
    first = to_zone(parse_when(start), zone)
    if last.timestamp() <= first.timestamp():
        raise TallycamError(f"The period starts at {first:%Y-%m-%d %H:%M}, which is after its end or yet to come.")
    return first, last


def _read_overlapping(db: Connection, table: Table, ids: list[int], start_s: float, end_s: float) -> list[Row[Any]]:
    ends_near = (table.c.end_s > start_s) & (table.c.end_s < end_s + _LONGEST_ROW_S)
    return list(db.execute(select(table).where(table.c.setup_id.in_(ids), ends_near, table.c.start_s < end_s)))


def _read_events(db: Connection, heirs: LineMatches, origin_s: float, end_s: float) -> list[TrafficEvent]:
    wanted = passages.c.setup_id.in_(heirs), passages.c.time_s >= origin_s, passages.c.time_s < end_s
    if (db.scalar(select(func.count()).where(*wanted)) or 0) > MAX_PASSAGES:
        raise TallycamError(f"More than {MAX_PASSAGES} road users passed in that period. Read it in shorter parts.")
    columns = passages.c["setup_id", "time_s", "kind", "line", "direction", "lane", "speed_kmh", "from_leg", "to_leg"]
    ways = {(setup, "", ""): ("", "") for setup in heirs}  # by setup, line and direction
    for setup, lines in heirs.items():
        for old, new in lines.items():
            present = DIRECTIONS[::-1] if is_reversed(old, new) else DIRECTIONS
            ways |= {(setup, old.name, was): (new.name, now) for was, now in zip(DIRECTIONS, present, strict=True)}
    events: list[TrafficEvent] = []
    for setup, time_s, kind, line, direction, *rest in db.execute(
        select(*columns).where(*wanted).order_by(passages.c.time_s)
    ):
        if way := ways.get((setup, line, direction)):
            events.append(TrafficEvent(time_s - origin_s, kind, (0, 0), *way, 0.5, *rest, id=str(len(events) + 1)))  # type: ignore[misc]
    return events
