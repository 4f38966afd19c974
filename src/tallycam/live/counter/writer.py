"""Storing the counts of an endless run of segments, in constant memory."""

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
from tallycam.traffic.tracks.stabilise import FIXED_CAMERA, CameraPath

Row = dict[str, object]

_CONTEXT_S = 60.0  # Whether a crossing counts depends on those around it.
_PASSAGE_COLUMNS = ("line", "direction", "lane", "from_leg", "to_leg", "speed_kmh")


class CountWriter:
    """Stores the counts of one unbroken run of video, which starts at the Unix time `origin_s`.

    Each segment is stored in one transaction with its crossings, so a power cut loses only one segment, which then
    shows as missing. Rows from tracks that may still continue or be joined to another are rewritten with the next
    segment.
    """

    def __init__(self, site: Site, setup: CounterSetup, origin_s: float) -> None:
        self._site, self._setup, self._origin_s = site, setup, origin_s
        self._tracks: list[Track] = []
        self._ids = itertools.count(1)
        self._final_s = -np.inf  # The rows of tracks that ended by this time are final.
        self._provisional_ids: dict[Table, list[int]] = {}
        self._failed = False
        self._flagger = LiveFlagger(setup)
        self.flag_spans: list[FlagSpans] = []  # the flags of the latest segment

    def add(self, segment: Segment, overloaded: Sequence[TimeSpan] = ()) -> list[TrafficEvent]:
        """Store a segment and return its events, which the next segment may still revise."""
        if self._failed:
            raise TallycamError("A count was dropped, since the one before it could not be stored.")
        self._failed = True
        samples = self._setup.stabiliser.register(segment)
        camera_path = CameraPath.from_samples(samples, self._setup.bounds)
        boxes = (camera_path or FIXED_CAMERA).transform_tracks(segment.tracks)
        new_tracks = [
            replace(track, id=next(self._ids), xyxy=xyxy, crops=())
            for track, xyxy in zip(segment.tracks, boxes, strict=True)
        ]
        self._tracks = join_across_boundary(self._tracks, new_tracks, segment.start_s)
        ends_s: dict[int, float] = {}
        result = extract_events(
            self._tracks,
            self._setup.scene,
            lambda track, events: ends_s.update(dict.fromkeys(map(id, events), track.end_s)),
        )
        self.flag_spans = self._flagger.add(
            LiveSegment(segment, samples, camera_path, overloaded), self._tracks, result.events
        )
        withhold_speeds(result.events, self.flag_spans)
        rows_by_table: dict[Table, list[tuple[float, Row]]] = {
            passages: [(ends_s[id(event)], self._passage_row(event)) for event in result.events],
            zone_stays: [
                (visit.end_s, self._span_row(visit.start_s, visit.end_s, zone=visit.zone))
                for visit in result.zone_visits
            ],
        }
        span_rows = [self._span_row(*span, flag="", **WHOLE_PICTURE._asdict()) for span in counted_spans(segment)]
        for flag_spans in self.flag_spans:
            span_rows += [
                self._span_row(*span, flag=flag_spans.flag.value, **flag_spans.place._asdict())
                for span in flag_spans.spans_s
            ]
        final_s = segment.start_s - MAX_GAP_S
        with self._site.writing() as db:
            self._check_clock(db, segment)
            add_rows(db, spans, span_rows)
            for table, rows in rows_by_table.items():
                for chunk in in_chunks(self._provisional_ids.get(table, ())):
                    db.execute(delete(table).where(table.c.id.in_(chunk)))
                add_rows(db, table, [row for end_s, row in rows if self._final_s < end_s <= final_s])
                provisional_rows = [row for end_s, row in rows if end_s > final_s]
                self._provisional_ids[table] = (
                    list(db.scalars(insert(table).returning(table.c.id), provisional_rows)) if provisional_rows else []
                )
        self._tracks = [track for track in self._tracks if track.end_s > final_s - _CONTEXT_S]
        self._final_s, self._failed = final_s, False
        return [event for event in result.events if event.time_s >= segment.start_s]

    def _check_clock(self, db: Connection, segment: Segment) -> None:
        later = select(spans.c.start_s).filter_by(setup_id=self._setup.id, flag="")
        later = later.where(spans.c.end_s > self._origin_s + segment.start_s + 1).order_by(spans.c.end_s).limit(1)
        if (start_s := db.scalar(later)) is not None and start_s < self._origin_s + segment.end_s - 1:
            raise TallycamError("The clock has been set back to a time that is already counted.")

    def _passage_row(self, event: TrafficEvent) -> Row:
        row: Row = {"setup_id": self._setup.id, "time_s": self._origin_s + event.time_s, "kind": event.class_name}
        return row | {name: getattr(event, name) for name in _PASSAGE_COLUMNS}

    def _span_row(self, start_s: float, end_s: float, **columns: object) -> Row:
        return {
            "setup_id": self._setup.id,
            "start_s": self._origin_s + start_s,
            "end_s": self._origin_s + end_s,
        } | columns
