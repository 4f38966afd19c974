"""A few minutes of one video, tracked: the piece in which work is stored and taken up again."""

import itertools
import json
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from tallycam.boxes import Pixels
from tallycam.files import replacing
from tallycam.media.frame import Feed, Frame, every_frame
from tallycam.media.video import Video
from tallycam.tracking.mending import mended
from tallycam.tracking.track import COLUMNS, Track
from tallycam.traffic.footage.conditions import Samples, Watch

_NO_TRACK = Track(0, "", np.empty(0), np.empty((0, 4)), np.empty(0), np.empty(0, bool))
_TYPES = (np.float64, np.float32, np.float32, bool)  # of `COLUMNS`
_FACTS = ("start_s", "end_s", "is_last", "gaps", "notices")


@dataclass(frozen=True)
class Stretch:
    """Times are the video's own and boxes are in its frames' own pixels. Poses lead to the stretch's first frame."""

    start_s: float
    end_s: float
    is_last: bool
    gaps: list[tuple[float, float]]
    notices: list[str]
    tracks: list[Track]
    samples: Samples
    first: Pixels  # thumbnails, by which stretches are registered to each other
    last: Pixels

    def save(self, path: Path) -> None:
        facts = {name: getattr(self, name) for name in _FACTS}
        facts["tracks"] = [(track.kind, len(track.time_s)) for track in self.tracks]
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(track, name) for track in (_NO_TRACK, *self.tracks)], dtype=kind)
            for name, kind in zip(COLUMNS, _TYPES, strict=True)
        }
        with replacing(path) as draft:
            np.savez(draft, facts=json.dumps(facts), samples=self.samples, first=self.first, last=self.last, **arrays)

    @classmethod
    def load(cls, path: Path, *, with_tracks: bool = True) -> Self:
        """All of the file is read either way, so that damage shows."""
        with path.open("rb") as opened, np.load(opened) as file:
            facts, columns = json.loads(file["facts"].item()), [file[name] for name in COLUMNS]
            kinds, lengths = zip(*facts["tracks"], strict=True) if with_tracks and facts["tracks"] else ((), ())
            spans = itertools.pairwise(itertools.accumulate(lengths, initial=0))
            tracks = [
                Track(start, kind, *(column[start:stop] for column in columns))
                for kind, (start, stop) in zip(kinds, spans, strict=True)
            ]
            return cls(*(facts[name] for name in _FACTS), tracks, file["samples"], file["first"], file["last"])  # type: ignore[call-arg]


def stretches(
    video: Video, start_s: float, length_s: float, follow: Callable[[Feed], Iterable[Track]], register: bool
) -> Iterator[Stretch]:
    """Track a video from `start_s` on. Each stretch starts afresh, so that it comes out the same after a restart."""
    may_skip_s: Callable[[], float] = every_frame
    stream = video.frames(lambda: may_skip_s(), start_s)
    frame = next(stream, None)

    def feed(wanted_step_s: Callable[[], float]) -> Iterator[Frame]:
        nonlocal frame, may_skip_s
        may_skip_s, last = wanted_step_s, None
        while frame and frame.time_s < end_s:
            watch.see(frame)
            yield frame
            last, frame = frame, next(stream, None)
        if last:
            watch.sample(last, locate=True)

    while frame:
        start_s, end_s = frame.time_s, (math.floor(frame.time_s / length_s + 1e-9) + 1) * length_s
        watch = Watch(frame, video.rate, register)
        tracks = mended(list(follow(feed)), start_s, watch.seen_s)
        if frame:
            watch.reach(frame.time_s)
        end_s, notices = (frame.time_s, []) if frame else (video.read_s, video.notices)
        yield Stretch(start_s, end_s, not frame, watch.gaps, notices, tracks, watch.samples, watch.first, watch.last)
