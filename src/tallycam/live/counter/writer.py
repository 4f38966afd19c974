"""Turning an endless run of stretches into stored counts, in memory that does not grow."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sqlalchemy import Connection, Table, delete, insert, select

from tallycam.errors import TallycamError
from tallycam.live.counter.flags import LiveFlagger, LiveSegment, counted_spans
from tallycam.live.counter.setups import CounterSetup
from tallycam.store.camera_tables import passages, spans, zone_stays
from tallycam.store.rows import add_rows, in_chunks
from tallycam.store.site import Site
from tallycam.tracking.stitch import MAX_GAP_S
from tallycam.tracking.track import Track
from tallycam.traffic.checks.checker import withhold_speeds
from tallycam.traffic.events.event import TrafficEvent
from tallycam.traffic.events.extract import extract_events
from tallycam.traffic.flags import WHOLE_PICTURE, FlagSpans, TimeSpan
from tallycam.traffic.tracks.join import join_across_boundary
from tallycam.traffic.tracks.segment import Segment
from tallycam.traffic.tracks.stabilise import CameraPath

Row = dict[str, object]

_CONTEXT_S = 60.0  # Whether a crossing counts depends on those around it.
_PASSAGE_COLUMNS = ("line", "direction", "lane", "from_leg", "to_leg", "speed_kmh")


class CountWriter:
    """For one unbroken run of video, whose 0 s is the Unix time `origin_s`.

    Each stretch is stored at once with all that has crossed in it, so a power cut loses only a stretch that then shows
    as missing. Rows from tracks that may yet go on, or be joined to another, are written afresh with the next stretch.
    """

    def __init__(self, site: Site, setup: CounterSetup, origin_s: float) -> None:
        self._site, self._setup, self._origin_s = site, setup, origin_s
        self._tracks: list[Track] = []
        self._ids = itertools.count(1)
        self._settled_s = -np.inf  # Whatever ended by then is stored for good.
        self._drafts: dict[Table, list[int]] = {}
        self._failed = False
        self._flagger = LiveFlagger(setup)
        self.doubts: list[FlagSpans] = []  # that the latest stretch brought

    def add(self, stretch: Segment, overloaded: Sequence[TimeSpan] = ()) -> list[TrafficEvent]:
        """Returns the events in the stretch, as they now stand."""
        if self._failed:
            raise TallycamError("A count was dropped, since the one before it could not be stored.")
        self._failed = True
        samples = self._setup.bearings.register(stretch)
        poses = CameraPath.from_samples(samples, self._setup.bounds)
        later = [
            replace(poses.transform_track(track) if poses else track, id=next(self._ids)) for track in stretch.tracks
        ]
        self._tracks = join_across_boundary(self._tracks, later, stretch.start_s)
        ends_s: dict[int, float] = {}
        result = extract_events(
            self._tracks, self._setup.scene, lambda track, its: ends_s.update(dict.fromkeys(map(id, its), track.end_s))
        )
        self.doubts = self._flagger.add(LiveSegment(stretch, samples, poses, overloaded), self._tracks, result.events)
        withhold_speeds(result.events, self.doubts)
        ending: dict[Table, list[tuple[float, Row]]] = {
            passages: [(ends_s[id(event)], self._passage(event)) for event in result.events],
            zone_stays: [
                (visit.end_s, self._span(visit.start_s, visit.end_s, zone=visit.zone)) for visit in result.zone_visits
            ],
        }
        times = [self._span(*span, flag="", **WHOLE_PICTURE._asdict()) for span in counted_spans(stretch)]
        for doubt in self.doubts:
            times += [self._span(*span, flag=doubt.flag.value, **doubt.place._asdict()) for span in doubt.spans_s]
        settled_s = stretch.start_s - MAX_GAP_S
        with self._site.writing() as db:
            self._check_clock(db, stretch)
            add_rows(db, spans, times)
            for table, rows in ending.items():
                for chunk in in_chunks(self._drafts.get(table, ())):
                    db.execute(delete(table).where(table.c.id.in_(chunk)))
                add_rows(db, table, [row for end_s, row in rows if self._settled_s < end_s <= settled_s])
                drafts = [row for end_s, row in rows if end_s > settled_s]
                self._drafts[table] = list(db.scalars(insert(table).returning(table.c.id), drafts)) if drafts else []
        self._tracks = [track for track in self._tracks if track.end_s > settled_s - _CONTEXT_S]
        self._settled_s, self._failed = settled_s, False
        return [event for event in result.events if event.time_s >= stretch.start_s]

    def _check_clock(self, db: Connection, stretch: Segment) -> None:
        later = select(spans.c.start_s).filter_by(setup_id=self._setup.id, flag="")
        later = later.where(spans.c.end_s > self._origin_s + stretch.start_s + 1).order_by(spans.c.end_s).limit(1)
        if (start_s := db.scalar(later)) is not None and start_s < self._origin_s + stretch.end_s - 1:
            raise TallycamError("The clock has been set back to a time that is already counted.")

    def _passage(self, event: TrafficEvent) -> Row:
        row: Row = {"setup_id": self._setup.id, "time_s": self._origin_s + event.time_s, "kind": event.class_name}
        return row | {name: getattr(event, name) for name in _PASSAGE_COLUMNS}

    def _span(self, start_s: float, end_s: float, **more: object) -> Row:
        return {"setup_id": self._setup.id, "start_s": self._origin_s + start_s, "end_s": self._origin_s + end_s} | more
