"""Turning an endless run of stretches into stored counts, in memory that does not grow."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sqlalchemy import Connection, Table, delete, insert, select

from tallycam.errors import TallycamError
from tallycam.live.counter.flagging import Flagger, Footage, counted_spans
from tallycam.live.counter.setups import Setup
from tallycam.store.camera_tables import passages, spans, zone_stays
from tallycam.store.rows import add_rows, in_chunks
from tallycam.store.site import Site
from tallycam.tracking.stitch import MAX_GAP_S
from tallycam.tracking.track import Track
from tallycam.traffic.checks.flags import EVERYWHERE, Doubt, Span
from tallycam.traffic.checks.inspection import withhold_speeds
from tallycam.traffic.events import Event
from tallycam.traffic.footage.bearings import Poses
from tallycam.traffic.footage.joining import joined
from tallycam.traffic.footage.stretch import Stretch
from tallycam.traffic.tally import tally

Row = dict[str, object]

_CONTEXT_S = 60.0  # Whether a crossing counts depends on those around it.
_PASSAGE = ("kind", "line", "direction", "lane", "from_leg", "to_leg", "speed_kmh")


class Ledger:
    """For one unbroken run of video, whose 0 s is the Unix time `origin_s`.

    Each stretch is stored at once with all that has crossed in it, so a power cut loses only a stretch that then shows
    as missing. Rows from tracks that may yet go on, or be joined to another, are written afresh with the next stretch.
    """

    def __init__(self, site: Site, setup: Setup, origin_s: float) -> None:
        self._site, self._setup, self._origin_s = site, setup, origin_s
        self._tracks: list[Track] = []
        self._ids = itertools.count(1)
        self._settled_s = -np.inf  # Whatever ended by then is stored for good.
        self._drafts: dict[Table, list[int]] = {}
        self._failed = False
        self._flagger = Flagger(setup)
        self.doubts: list[Doubt] = []  # that the latest stretch brought

    def add(self, stretch: Stretch, overloaded: Sequence[Span] = ()) -> list[Event]:
        """Returns the events in the stretch, as they now stand."""
        if self._failed:
            raise TallycamError("A count was dropped, since the one before it could not be stored.")
        self._failed = True
        samples = self._setup.bearings.place(stretch)
        poses = Poses.of(samples, self._setup.bounds)
        later = [replace(poses.move(track) if poses else track, id=next(self._ids)) for track in stretch.tracks]
        self._tracks = joined(self._tracks, later, stretch.start_s)
        ends_s: dict[int, float] = {}
        result = tally(
            self._tracks, self._setup.scene, lambda track, its: ends_s.update(dict.fromkeys(map(id, its), track.end_s))
        )
        self.doubts = self._flagger.add(Footage(stretch, samples, poses, overloaded), self._tracks, result.events)
        withhold_speeds(result.events, self.doubts)
        ending: dict[Table, list[tuple[float, Row]]] = {
            passages: [(ends_s[id(one)], self._passage(one)) for one in result.events],
            zone_stays: [(one.end_s, self._span(one.start_s, one.end_s, zone=one.zone)) for one in result.stays],
        }
        times = [self._span(*span, flag="", **EVERYWHERE._asdict()) for span in counted_spans(stretch)]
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
        return [one for one in result.events if one.time_s >= stretch.start_s]

    def _check_clock(self, db: Connection, stretch: Stretch) -> None:
        later = select(spans.c.start_s).filter_by(setup_id=self._setup.id, flag="")
        later = later.where(spans.c.end_s > self._origin_s + stretch.start_s + 1).order_by(spans.c.end_s).limit(1)
        if (start_s := db.scalar(later)) is not None and start_s < self._origin_s + stretch.end_s - 1:
            raise TallycamError("The clock has been set back to a time that is already counted.")

    def _passage(self, event: Event) -> Row:
        row: Row = {"setup_id": self._setup.id, "time_s": self._origin_s + event.time_s}
        return row | {name: getattr(event, name) for name in _PASSAGE}

    def _span(self, start_s: float, end_s: float, **more: object) -> Row:
        return {"setup_id": self._setup.id, "start_s": self._origin_s + start_s, "end_s": self._origin_s + end_s} | more
