"""Gathering the evidence at each of a scene's lines and legs, for a study or for a live camera."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.lib.recfunctions import repack_fields

from tallycam.boxes import Floats, Mask, Pixels, Region
from tallycam.tracking.track import Track
from tallycam.traffic.checks import evidence, occlusion, rules
from tallycam.traffic.checks.evidence import BLOB_ROW, CROSSING_ROW, Rows, TrackEnds
from tallycam.traffic.events.event import TrafficEvent
from tallycam.traffic.flags import Flag, FlagPlace, FlagSpans, TimeSpan
from tallycam.traffic.scene.scene import Line, Scene
from tallycam.traffic.tracks.merge import SegmentImages
from tallycam.traffic.tracks.stabilise import FIXED_CAMERA, CameraPath

_BATCH = 500
_CUT_S = 0.7  # A track that ends this near the end of the video was not lost.
_IN_JUNCTION_S = 10.0  # A vehicle may well be inside the junction for this long when the video starts or ends.
_UNMATCHED, _MOSTLY_UNMATCHED = (
    rules.FaultThreshold(0.3, 4),
    rules.FaultThreshold(0.45, 4),
)  # without those vehicles, and with them
_DISPLACED = rules.FaultThreshold(0.1, 2)
_AT_EDGE = 0.015  # of the picture's mean side
_REMEMBERED_S, _REMEMBERED_SIZES = 120.0, 1000
_MIN_IN_VIEW = 0.75  # of a line


@dataclass
class _LineEvidence:
    line: Line
    crossings: list[Rows] = field(default_factory=lambda: [np.empty(0, CROSSING_ROW)])
    blobs: list[Rows] = field(default_factory=lambda: [np.empty(0, BLOB_ROW)])
    appearances: list[Rows] = field(default_factory=lambda: [np.empty(0, occlusion.LINE_APPEARANCE)])
    occupancy: list[Rows] = field(default_factory=lambda: [np.empty(0, occlusion.LINE_OCCUPANCY)])
    displaced: list[Rows] = field(default_factory=lambda: [np.empty(0, CROSSING_ROW)])
    out_of_view_s: list[float] = field(default_factory=list)

    @property
    def points(self) -> Floats:
        return np.linspace(*self.line.ends, occlusion.POINTS)  # type: ignore[call-overload, no-any-return]


class CountChecker:
    """Is shown tracks and pictures, in any order, and then gives its `doubts`."""

    def __init__(self, scene: Scene, bounds: Region, drift: CameraPath | None = None) -> None:
        """`drift` is the camera's, where the lines do not follow it."""
        self._scene, self._bounds, self._drift = scene, bounds, drift
        self._side_px = math.sqrt(bounds.width * bounds.height)
        self._evidence = {FlagPlace(line=line.name): _LineEvidence(line) for line in scene.lines}
        self._evidence |= {FlagPlace(leg=leg.name): _LineEvidence(leg.gate) for leg in scene.legs}
        self._car_sizes_m: list[Floats] = [np.empty(0)]

    def pass_through(self, tracks: Iterable[Track], covered_s: Sequence[TimeSpan]) -> Iterator[Track]:
        """Hands on the tracks that it is shown, so that a long study's are read only once."""
        stream = iter(tracks)
        while batch := list(itertools.islice(stream, _BATCH)):
            self.add_tracks(batch, covered_s)
            yield from batch

    def add_tracks(self, tracks: Sequence[Track], covered_s: Sequence[TimeSpan]) -> None:
        """In the reference's pixels. `covered_s` are the times for which there is video."""
        if not (vehicles := evidence.select_vehicles(tracks)):
            return
        self.add_unfinished_tracks(vehicles)
        ends = TrackEnds.from_tracks(vehicles)
        if self._scene.homography:
            self._car_sizes_m.append(evidence.measure_cars_m(vehicles, ends, self._scene.homography))
        ends = ends[_is_well_within(ends.time_s, covered_s, _CUT_S)]
        for gate in self._evidence.values():
            crossings, has_crossed = evidence.find_counted_crossings(vehicles, gate.line)
            lost = evidence.find_lost_crossings(ends[~has_crossed[ends.owner]], gate.line, self._bounds)
            if self._drift:
                gate.displaced.append(evidence.find_displaced_crossings(vehicles, gate.line, self._drift))
            gate.crossings += [crossings, lost[_is_well_within(lost["time_s"], covered_s, 0)]]

    def add_unfinished_tracks(self, tracks: Sequence[Track]) -> None:
        """Of tracks that may yet go on, only where they have been is noted."""
        for gate in self._evidence.values() if tracks else ():
            gate.occupancy.append(occlusion.find_occupancy(tracks, gate.line, self._bounds))

    def add_images(self, images: SegmentImages, poses: CameraPath) -> None:
        for time_s, grey in images.thumbnails:
            self._add_thumbnail(grey, time_s, poses)
        blobs = images.blobs
        if poses is not FIXED_CAMERA:
            blobs = blobs.copy()
            blobs["xyxy"] = poses.transform_boxes(blobs["xyxy"], blobs["time_s"])
        for gate in self._evidence.values():
            gate.blobs.append(evidence.find_nearby_blobs(blobs, gate.line, self._bounds))

    def _add_thumbnail(self, grey: Pixels, time_s: float, poses: CameraPath) -> None:
        size, back = np.array(self._bounds[2:]), poses.at(time_s).inverse()
        for gate in self._evidence.values():
            points = back.transform(gate.points)
            gate.appearances.append(occlusion.sample_appearance(grey, time_s, points * grey.shape[::-1] / size))
            if ((points >= -1) & (points <= size + 1)).all(axis=1).mean() < _MIN_IN_VIEW:
                gate.out_of_view_s.append(time_s)

    def discard_before(self, before_s: float) -> None:
        """But not how a line looked when traffic last passed it, which shows whether it has since been covered."""
        self._car_sizes_m = [np.concatenate(self._car_sizes_m)[-_REMEMBERED_SIZES:]]
        for gate in self._evidence.values():
            seen = _concatenate_by_time(gate.blobs)
            last_s = seen["time_s"][seen["on_line"]][-2:].min(initial=before_s + rules.CONTEXT_S)
            for parts in (gate.crossings, gate.blobs, gate.appearances, gate.occupancy):
                rows = np.concatenate(parts)
                kept = rows["end_s" if parts is gate.occupancy else "time_s"] >= before_s
                parts[:] = [rows[kept | (np.abs(rows["time_s"] - last_s) < _REMEMBERED_S)]]
            gate.out_of_view_s = [time_s for time_s in gate.out_of_view_s if time_s >= before_s]

    def find_flags(self, events: Sequence[TrafficEvent], covered_s: Sequence[TimeSpan]) -> list[FlagSpans]:
        """`events` are in order of time."""
        found: dict[tuple[Flag, FlagPlace], list[TimeSpan]] = defaultdict(list)
        always = [(covered_s[0][0], covered_s[-1][1])] if covered_s else []
        unmatched, ground_is_wrong = _find_unmatched_spans(events, covered_s), self._ground_is_wrong()
        for place, gate in self._evidence.items():
            passages, sightings, looks, stays = map(
                _concatenate_by_time, (gate.crossings, gate.blobs, gate.appearances, gate.occupancy)
            )
            for flag, spans_s in rules.apply_rules(passages, sightings, self._side_px):
                found[flag, place] += spans_s
            traffic = [passages[~passages["lost"]], sightings[sightings["on_line"]]]
            moments = _concatenate_by_time([repack_fields(rows[["time_s", "position"]]) for rows in traffic])
            found[Flag.COVERED, place] += rules.spans_around(
                occlusion.find_covered_times_s(looks, stays, moments), rules.LASTING_S
            )
            displaced = _concatenate_by_time(gate.displaced)
            displaced = displaced[rules.is_frequent(displaced["time_s"], displaced["lost"], _DISPLACED)]
            found[Flag.OUT_OF_REGISTRATION, place] += rules.spans_around(displaced["time_s"], rules.LASTING_S)
            found[Flag.OUT_OF_VIEW, place] += rules.spans_around(np.sort(gate.out_of_view_s), rules.LASTING_S)
            found[Flag.NEAR_EDGE, place] += always * self._runs_along_edge(gate)
            found[Flag.UNMATCHED_MOVEMENTS, place] += unmatched * bool(place.leg)
            found[Flag.GROUND_POINTS, place] += always * bool(place.line and ground_is_wrong)
        return [FlagSpans(flag, place, spans_s) for (flag, place), spans_s in found.items() if spans_s]

    def _runs_along_edge(self, gate: _LineEvidence) -> bool:
        inside_px = np.minimum(gate.points, self._bounds[2:] - gate.points).min(axis=1)
        return bool(np.median(inside_px) < _AT_EDGE * self._side_px)

    def _ground_is_wrong(self) -> bool:
        ground, cars_m = self._scene.homography, np.concatenate(self._car_sizes_m)
        return ground is not None and (rules.are_car_sizes_wrong(cars_m) or not ground.fits_a_camera(self._bounds))


def withhold_speeds(events: Iterable[TrafficEvent], flag_spans: Iterable[FlagSpans]) -> None:
    """From ground points that are wrong, no speed is better than any."""
    if any(doubt.flag == Flag.GROUND_POINTS for doubt in flag_spans):
        for event in events:
            event.speed_kmh = None


def _concatenate_by_time(parts: Sequence[Rows]) -> Rows:
    rows = np.concatenate(parts)
    return rows[np.argsort(rows["time_s"], kind="stable")]


def _is_well_within(time_s: Floats, covered_s: Sequence[TimeSpan], margin_s: float) -> Mask:
    edges_s = np.ravel(covered_s)
    before, after = (edges_s.searchsorted(time_s + offset_s) for offset_s in (-margin_s, margin_s))
    within: Mask = (before == after) & (before % 2 == 1)
    return within


def _find_unmatched_spans(events: Sequence[TrafficEvent], covered_s: Sequence[TimeSpan]) -> list[TimeSpan]:
    passed = [event for event in events if not event.line and event.is_motorised and event.correction != "removed"]
    time_s = np.array([event.time_s for event in passed])
    unmatched = np.array([not event.is_movement for event in passed], bool)
    # An entry with no exit is excused by an end of the video soon after it, and an exit by a start just before.
    middle_s = time_s + _IN_JUNCTION_S / 2 * np.array([1 if event.from_leg else -1 for event in passed])
    unexcused = unmatched & _is_well_within(middle_s, covered_s, _IN_JUNCTION_S / 2)
    frequent = rules.is_frequent(time_s, unexcused, _UNMATCHED) | rules.is_frequent(
        time_s, unmatched, _MOSTLY_UNMATCHED
    )
    return rules.spans_around(time_s[frequent], rules.BRIEF_S)
