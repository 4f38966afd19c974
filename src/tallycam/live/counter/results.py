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

LineMatches = dict[int, dict[Line, Line]]  # For each setup, this maps its lines to the current ones.
FlagKey = tuple[str, FlagPlace]

MAX_PASSAGES = 2_000_000  # in one query; about 1 GB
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
    outages: list[Outage]


def camera_count(
    camera: str,
    start: When | None = None,
    end: When | None = None,
    *,
    interval: timedelta | str = "15m",
    site: SiteFolder = None,
) -> CameraCount:
    """Read what a camera counted from `start` to `end`, each a time or a whole day. The default is its last day.

    Times without a zone are in the zone of the camera's scene, or else of the site.
    """
    interval_s = parse_length_s(interval, "interval")
    with Site.open(site).reading() as db:
        scenes = _read_scenes(db, camera)
        zone = read_camera_zone(db, camera)
        first, last = _resolve_period(db, list(scenes), start, end, zone)
        origin_s, end_s = first.timestamp(), last.timestamp()
        span_rows = _read_overlapping(db, spans, list(scenes), origin_s, end_s)
        scene = scenes[max((row.setup_id for row in span_rows), default=max(scenes))]
        comparable_scenes = {setup: other for setup, other in scenes.items() if history.has_same_areas(other, scene)}
        line_matches = {setup: history.match_lines(other, scene) for setup, other in comparable_scenes.items()}
        line_matches = {setup: lines for setup, lines in line_matches.items() if lines or scene.legs or scene.zones}
        events = _read_events(db, line_matches, origin_s, end_s)
        visits = _read_overlapping(db, zone_stays, list(line_matches), origin_s, end_s)
        during = outages.c.started_at < last, outages.c.ended_at.is_(None) | (outages.c.ended_at > first)
        outage_query = select(*outages.c["started_at", "ended_at", "reason"]).filter_by(camera=camera).where(*during)
        period_outages = [Outage(*row) for row in db.execute(outage_query.order_by(outages.c.started_at))]
    timeline = Timeline([TimelineVideo(Path(camera), 0, end_s - origin_s, "live")], first, zone)
    spans_by_flag = _group_spans(
        (row for row in span_rows if row.setup_id in line_matches), line_matches, origin_s, end_s
    )
    flag_spans, notices = _describe_setup_changes(span_rows, line_matches, scene, origin_s, timeline)
    counted_s = spans_by_flag.pop(("", WHOLE_PICTURE), [])
    faults = {Flag(flag): spans_s for (flag, place), spans_s in spans_by_flag.items() if place == WHOLE_PICTURE}
    flag_spans += [
        FlagSpans(Flag(flag), place, spans_s)
        for (flag, place), spans_s in spans_by_flag.items()
        if place != WHOLE_PICTURE
    ]
    raw = RawCount(
        events, [ZoneVisit(row.zone, row.start_s - origin_s, min(row.end_s, end_s) - origin_s) for row in visits]
    )
    count = CameraCount(
        scene=scene,
        footage=_CameraCoverage(timeline, counted_s, faults),
        raw=raw,
        events=events,
        interval_s=interval_s,
        flag_spans=flag_spans,
        camera=camera,
        outages=period_outages,
    )
    count.notices = [*notices, *map(str, count.findings)]
    return count


def _read_scenes(db: Connection, camera: str) -> dict[int, Scene]:
    rows = db.execute(select(setups.c.id, setups.c.drawing).filter_by(camera=camera)).all()
    if not rows:
        camera_names = short_list(db.scalars(select(setups.c.camera).distinct())) or "none yet"
        raise TallycamError(f"No camera called {camera!r} has counted anything. Those that have: {camera_names}.")
    return {row.id: CounterDefinition(**row.drawing).scene for row in rows}


def _group_spans(
    span_rows: Iterable[Row[Any]], line_matches: LineMatches, origin_s: float, end_s: float
) -> dict[FlagKey, list[TimeSpan]]:
    """Group the spans by flag and current place. Spans without a flag are the times that were counted."""
    spans_by_flag = defaultdict(list)
    for row in span_rows:
        span = (max(row.start_s, origin_s) - origin_s, min(row.end_s, end_s) - origin_s)
        renamed = {old.name: new.name for old, new in line_matches[row.setup_id].items()}
        if not row.line or row.line in renamed:
            spans_by_flag[row.flag and Flag(row.flag), FlagPlace(renamed.get(row.line, ""), row.leg or "")].append(span)
    return spans_by_flag


def _describe_setup_changes(
    span_rows: Sequence[Row[Any]], line_matches: LineMatches, scene: Scene, origin_s: float, timeline: Timeline
) -> tuple[list[FlagSpans], list[str]]:
    """Return the periods before each line existed, and notices about earlier setups."""
    ends_s, absent_s, moved_s = dict[int, float](), defaultdict(list), {}
    for row in sorted((row for row in span_rows if not row.flag), key=lambda row: row.end_s):
        ends_s[row.setup_id] = row.end_s - origin_s
        for line in set(scene.lines) - set(line_matches[row.setup_id].values()) if row.setup_id in line_matches else ():
            absent_s[line.name].append((row.start_s - origin_s, row.end_s - origin_s))
    for setup, end_s in ends_s.items():
        for old, new in line_matches.get(setup, {}).items():
            if history.has_moved(old, new):
                moved_s[new.name, old.coordinates] = end_s
    notices: list[str] = []
    if others_s := [end_s for setup, end_s in ends_s.items() if setup not in line_matches]:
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
        ends_s = (db.scalar(select(func.max(spans.c.end_s)).filter_by(setup_id=setup_id)) for setup_id in ids)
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


def _read_events(db: Connection, line_matches: LineMatches, origin_s: float, end_s: float) -> list[TrafficEvent]:
    conditions = passages.c.setup_id.in_(line_matches), passages.c.time_s >= origin_s, passages.c.time_s < end_s
    if (db.scalar(select(func.count()).where(*conditions)) or 0) > MAX_PASSAGES:
        raise TallycamError(f"More than {MAX_PASSAGES} road users passed in that period. Read it in shorter parts.")
    columns = passages.c["setup_id", "time_s", "kind", "line", "direction", "lane", "speed_kmh", "from_leg", "to_leg"]
    renames = {(setup, "", ""): ("", "") for setup in line_matches}  # by setup, line and direction
    for setup, lines in line_matches.items():
        for old, new in lines.items():
            new_directions = DIRECTIONS[::-1] if is_reversed(old, new) else DIRECTIONS
            renames |= {
                (setup, old.name, old_direction): (new.name, new_direction)
                for old_direction, new_direction in zip(DIRECTIONS, new_directions, strict=True)
            }
    events: list[TrafficEvent] = []
    rows = db.execute(select(*columns).where(*conditions).order_by(passages.c.time_s))
    for setup, time_s, class_name, line, direction, *rest in rows:
        if current_way := renames.get((setup, line, direction)):
            at_s, event_id = time_s - origin_s, str(len(events) + 1)
            event = TrafficEvent(at_s, class_name, (0, 0), *current_way, 0.5, *rest, id=event_id)  # type: ignore[misc]
            events.append(event)
    return events
