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
_UNMATCHED = rules.FaultThreshold(0.3, 4)  # without those vehicles
_MOSTLY_UNMATCHED = rules.FaultThreshold(0.45, 4)  # with them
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
        return self.line.spread_points(occlusion.POINTS)


class CountChecker:
    """Takes tracks and images in any order, and then works out the flags in `find_flags`."""

    def __init__(self, scene: Scene, bounds: Region, drift: CameraPath | None = None) -> None:
        """`drift` is the camera's movement, if the lines do not follow it."""
        self._scene, self._bounds, self._drift = scene, bounds, drift
        self._side_px = math.sqrt(bounds.width * bounds.height)
        self._evidence = {FlagPlace(line=line.name): _LineEvidence(line) for line in scene.lines}
        self._evidence |= {FlagPlace(leg=leg.name): _LineEvidence(leg.gate) for leg in scene.legs}
        self._car_sizes_m: list[Floats] = [np.empty(0)]

    def pass_through(self, tracks: Iterable[Track], covered_s: Sequence[TimeSpan]) -> Iterator[Track]:
        """Add the tracks and yield them again, so that a long study's tracks are read only once."""
        stream = iter(tracks)
        while batch := list(itertools.islice(stream, _BATCH)):
            self.add_tracks(batch, covered_s)
            yield from batch

    def add_tracks(self, tracks: Sequence[Track], covered_s: Sequence[TimeSpan]) -> None:
        """The tracks are in the reference's pixels. `covered_s` holds the times for which there is video."""
        if not (vehicles := evidence.select_vehicles(tracks)):
            return
        self.add_unfinished_tracks(vehicles)
        ends = TrackEnds.from_tracks(vehicles)
        if self._scene.homography:
            self._car_sizes_m.append(evidence.measure_cars_m(vehicles, ends, self._scene.homography))
        ends = ends[_is_well_within(ends.time_s, covered_s, _CUT_S)]
        for line_evidence in self._evidence.values():
            crossings, has_crossed = evidence.find_counted_crossings(vehicles, line_evidence.line)
            lost = evidence.find_lost_crossings(ends[~has_crossed[ends.owner]], line_evidence.line, self._bounds)
            if self._drift:
                line_evidence.displaced.append(
                    evidence.find_displaced_crossings(vehicles, line_evidence.line, self._drift)
                )
            line_evidence.crossings += [crossings, lost[_is_well_within(lost["time_s"], covered_s, 0)]]

    def add_unfinished_tracks(self, tracks: Sequence[Track]) -> None:
        """For tracks that may continue, record only when they stood on a line."""
        for line_evidence in self._evidence.values() if tracks else ():
            line_evidence.occupancy.append(occlusion.find_occupancy(tracks, line_evidence.line, self._bounds))

    def add_images(self, images: SegmentImages, camera_path: CameraPath) -> None:
        for time_s, grey in images.thumbnails:
            self._add_thumbnail(grey, time_s, camera_path)
        blobs = images.blobs
        if camera_path is not FIXED_CAMERA:
            blobs = blobs.copy()
            blobs["xyxy"] = camera_path.transform_boxes(blobs["xyxy"], blobs["time_s"])
        for line_evidence in self._evidence.values():
            line_evidence.blobs.append(evidence.find_nearby_blobs(blobs, line_evidence.line, self._bounds))

    def _add_thumbnail(self, grey: Pixels, time_s: float, camera_path: CameraPath) -> None:
        size, to_frame = np.array(self._bounds[2:]), camera_path.at(time_s).inverse()
        for line_evidence in self._evidence.values():
            points = to_frame.transform(line_evidence.points)
            line_evidence.appearances.append(
                occlusion.sample_appearance(grey, time_s, points * grey.shape[::-1] / size)
            )
            if ((points >= -1) & (points <= size + 1)).all(axis=1).mean() < _MIN_IN_VIEW:
                line_evidence.out_of_view_s.append(time_s)

    def discard_before(self, before_s: float) -> None:
        """Discard old evidence, except how each line looked when traffic last passed it, which shows occlusion."""
        self._car_sizes_m = [np.concatenate(self._car_sizes_m)[-_REMEMBERED_SIZES:]]
        for line_evidence in self._evidence.values():
            blobs = _concatenate_by_time(line_evidence.blobs)
            last_s = blobs["time_s"][blobs["on_line"]][-2:].min(initial=before_s + rules.CONTEXT_S)
            for parts in (
                line_evidence.crossings,
                line_evidence.blobs,
                line_evidence.appearances,
                line_evidence.occupancy,
            ):
                rows = np.concatenate(parts)
                is_recent = rows["end_s" if parts is line_evidence.occupancy else "time_s"] >= before_s
                parts[:] = [rows[is_recent | (np.abs(rows["time_s"] - last_s) < _REMEMBERED_S)]]
            line_evidence.out_of_view_s = [time_s for time_s in line_evidence.out_of_view_s if time_s >= before_s]

    def find_flags(self, events: Sequence[TrafficEvent], covered_s: Sequence[TimeSpan]) -> list[FlagSpans]:
        """`events` are in order of time."""
        spans_by_flag: dict[tuple[Flag, FlagPlace], list[TimeSpan]] = defaultdict(list)
        whole_count_s = [(covered_s[0][0], covered_s[-1][1])] if covered_s else []
        ground_is_wrong = self._ground_is_wrong()
        for place, line_evidence in self._evidence.items():
            crossings, blobs, appearances, occupancy = map(
                _concatenate_by_time,
                (line_evidence.crossings, line_evidence.blobs, line_evidence.appearances, line_evidence.occupancy),
            )
            for flag, spans_s in rules.apply_rules(crossings, blobs, self._side_px):
                spans_by_flag[flag, place] += spans_s
            traffic = [crossings[~crossings["lost"]], blobs[blobs["on_line"]]]
            traffic_rows = _concatenate_by_time([repack_fields(rows[["time_s", "position"]]) for rows in traffic])
            spans_by_flag[Flag.COVERED, place] += rules.spans_around(
                occlusion.find_covered_times_s(appearances, occupancy, traffic_rows), rules.LASTING_S
            )
            displaced = _concatenate_by_time(line_evidence.displaced)
            displaced = displaced[rules.is_frequent(displaced["time_s"], displaced["lost"], _DISPLACED)]
            spans_by_flag[Flag.OUT_OF_REGISTRATION, place] += rules.spans_around(displaced["time_s"], rules.LASTING_S)
            spans_by_flag[Flag.OUT_OF_VIEW, place] += rules.spans_around(
                np.sort(line_evidence.out_of_view_s), rules.LASTING_S
            )
            spans_by_flag[Flag.NEAR_EDGE, place] += whole_count_s * self._runs_along_edge(line_evidence)
            spans_by_flag[Flag.GROUND_POINTS, place] += whole_count_s * bool(place.line and ground_is_wrong)
        flag_spans = [FlagSpans(flag, place, spans_s) for (flag, place), spans_s in spans_by_flag.items() if spans_s]
        return flag_spans + flag_unmatched_movements(self._scene, events, covered_s)

    def _runs_along_edge(self, line_evidence: _LineEvidence) -> bool:
        inside_px = np.minimum(line_evidence.points, self._bounds[2:] - line_evidence.points).min(axis=1)
        return bool(np.median(inside_px) < _AT_EDGE * self._side_px)

    def _ground_is_wrong(self) -> bool:
        homography, cars_m = self._scene.homography, np.concatenate(self._car_sizes_m)
        return homography is not None and (
            rules.are_car_sizes_wrong(cars_m) or not homography.fits_a_camera(self._bounds)
        )


def withhold_speeds(events: Iterable[TrafficEvent], flag_spans: Iterable[FlagSpans]) -> None:
    """Remove the speeds if the ground points are wrong."""
    if any(spans.flag == Flag.GROUND_POINTS for spans in flag_spans):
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


def flag_unmatched_movements(
    scene: Scene, events: Sequence[TrafficEvent], covered_s: Sequence[TimeSpan]
) -> list[FlagSpans]:
    """This is the only flag that depends on the events, and so on their corrections."""
    spans_s = _find_unmatched_spans(events, covered_s) if scene.legs else []
    return [FlagSpans(Flag.UNMATCHED_MOVEMENTS, FlagPlace(leg=leg.name), spans_s) for leg in scene.legs if spans_s]


def _find_unmatched_spans(events: Sequence[TrafficEvent], covered_s: Sequence[TimeSpan]) -> list[TimeSpan]:
    movements = [event for event in events if not event.line and event.is_motorised and not event.is_removed]
    time_s = np.array([event.time_s for event in movements])
    unmatched = np.array([not event.is_movement for event in movements], bool)
    # An entry with no exit is excused by an end of the video soon after it, and an exit by a start just before.
    middle_s = time_s + _IN_JUNCTION_S / 2 * np.array([1 if event.from_leg else -1 for event in movements])
    unexcused = unmatched & _is_well_within(middle_s, covered_s, _IN_JUNCTION_S / 2)
    frequent = rules.is_frequent(time_s, unexcused, _UNMATCHED) | rules.is_frequent(
        time_s, unmatched, _MOSTLY_UNMATCHED
    )
    return rules.spans_around(time_s[frequent], rules.BRIEF_S)
