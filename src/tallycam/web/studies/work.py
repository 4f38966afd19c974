"""What the worker processes do."""

import multiprocessing
import os
import signal
import tempfile
import threading
import time
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from tallycam.admin.detectors import resolve_site_detector
from tallycam.admin.studies.catalogue import SiteStudy
from tallycam.admin.studies.details import pass_to_results
from tallycam.errors import TallycamError
from tallycam.files import atomic_write
from tallycam.messages import Interface, render
from tallycam.progress import VideoTask
from tallycam.tracking.track import Track
from tallycam.traffic.correct import Corrections
from tallycam.traffic.count import count
from tallycam.traffic.exports.event_clip import write_event_clip
from tallycam.traffic.exports.playback import PIECE_S, Playback, describe_clock
from tallycam.traffic.results.count import VideoCount
from tallycam.traffic.review.gallery import RoadUser, list_road_users
from tallycam.traffic.scene.file import parse_scene
from tallycam.traffic.scene.scene import Scene
from tallycam.traffic.steps.count_tracks import recount
from tallycam.traffic.steps.track import TRACKS_NOT_STORED
from tallycam.traffic.study.correction_log import Correction
from tallycam.traffic.study.folder import Study
from tallycam.traffic.tracks.merge import MergedTracks, SegmentImages
from tallycam.web.studies.view import draw_strips, is_outdated, read_revision, summarise_count, write_view

_PROGRESS_INTERVAL_S = 0.25
_MAX_WARMED_S = 3600


@dataclass(frozen=True)
class StudyProgress:
    task: str
    share: float  # of that task, over all the videos


class _ProgressSender:
    """A `Progress` that sends a `StudyProgress` to the server a few times a second."""

    def __init__(self, study: SiteStudy, server: Connection) -> None:
        self._server, self._sent_s = server, 0.0
        self._lengths_s = {video.name: video.length_s(study.options.fps) for video in study.videos}

    def __call__(self, task: str, done: float, total: float | None) -> None:
        if isinstance(task, VideoTask) and time.monotonic() - self._sent_s > _PROGRESS_INTERVAL_S:
            self._sent_s = time.monotonic()
            self._server.send(StudyProgress(str(task), self._share_done(task, done)))

    def _share_done(self, task: VideoTask, done_s: float) -> float:
        """Videos are tracked in the order of their names."""
        earlier_names = takewhile(lambda name: name != task.path.name, self._lengths_s)
        earlier_s = sum(self._lengths_s[name] for name in earlier_names)
        return min(1, (earlier_s + done_s) / max(sum(self._lengths_s.values()), 1e-9))


@dataclass
class _CachedTracks:
    """A count's footage in memory, with which another scene is counted quickly. Corrections do not change it."""

    footage: MergedTracks

    @cached_property
    def tracks(self) -> list[Track]:
        return list(self.footage.tracks())

    @cached_property
    def pictures(self) -> list[SegmentImages]:
        return list(self.footage.images())

    @cached_property
    def playback(self) -> Playback:
        return Playback(self.footage)


@dataclass
class OpenCount:
    """A count that someone is working on."""

    count: VideoCount
    cached: _CachedTracks
    revision: str = ""

    @cached_property
    def road_users(self) -> list[RoadUser]:
        return list_road_users(self.count)

    def with_scene(self, scene: Scene) -> VideoCount:
        return recount(replace(self.count, scene=scene), self.cached.tracks, self.cached.pictures)


_open_counts: dict[str, OpenCount] = {}  # by its count's id, or by what a first minute depends on; only the latest


def init_worker(niceness: int) -> None:
    """Yield the processor to the pages, leave Ctrl-C to the server, and never outlive it."""

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(niceness)


def count_study(study: SiteStudy, server: Connection) -> None:
    """Count the study. It sends the server `StudyProgress` values, and last either None or an error's text."""
    init_worker(15)
    try:
        with atomic_write(study.scene_path) as draft:
            draft.write_text(study.scene_to_toml(study.scene), "utf-8")
        files: dict[str, Any] = {"scene": study.scene_path, "study": study.results_folder, "site": study.site_folder}
        count(study.video_paths, **files, **_count_arguments(study), progress=_ProgressSender(study, server))
        pass_to_results(study)
        refresh_view(study)
    except TallycamError as error:
        server.send(render(error.message, Interface.WEB))
    else:
        server.send(None)


def _count_arguments(study: SiteStudy) -> dict[str, Any]:
    detector = resolve_site_detector(study.options.detector, study.site_folder)
    return study.options.model_dump() | {"zone": study.zone, "detector": detector, "whole": True}


def check_first_minute(study: SiteStudy, scene_text: str) -> dict[str, Any]:
    """The totals and flags of the first minute alone. Its tracks are stored, and the count uses them again."""
    if (key := repr((study.folder, study.videos, study.options))) not in _open_counts:
        _open_counts.clear()
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, study.scene_path.name)).write_text(scene_text, "utf-8")
            result = count(study.video_paths, scene=path, site=study.site_folder, check=True, **_count_arguments(study))
        _open_counts[key] = OpenCount(result, _CachedTracks(result.footage))
    return summarise_count(_open_counts[key].with_scene(parse_scene(scene_text, study.scene_path)), study)


def warm_up(study: SiteStudy) -> int:
    """A long study's tracks are left until a line is moved, since corrections would wait for them."""
    opened = open_count(study)
    return len(opened.cached.tracks) if opened.count.duration_s <= _MAX_WARMED_S else 0


def refresh_view(study: SiteStudy) -> None:
    if not study.view_path.exists() or is_outdated(study):
        opened = open_count(study)
        write_view(opened.count, study, opened.revision)


def write_strips(study: SiteStudy, row: int) -> None:
    draw_strips(open_count(study).count, study, row)


def preview(study: SiteStudy, scene_text: str) -> dict[str, Any]:
    """The totals for another scene, from the stored tracks. Nothing is saved."""
    opened, scene = open_count(study), parse_scene(scene_text, study.scene_path)
    if set(opened.count.footage.videos) != set(study.video_paths):
        raise TallycamError(TRACKS_NOT_STORED)
    return summarise_count(opened.with_scene(scene), study)


def correct(
    study: SiteStudy, revision: str | None, by: str, note: str | None, action: str, fields: dict[str, Any]
) -> tuple[Correction, str]:
    """Returns the correction and the study's new revision. The view is left until someone asks for it."""
    stored = Study(study.results_folder)
    if revision not in (None, stored.revision or read_revision(study.view_path)):
        raise TallycamError("The study has changed since this page was loaded. Load it again.")
    corrections = Corrections(
        stored.folder, by=by, note=note, site=study.site_folder, stored_only=True, export_each=False
    )
    result: VideoCount = getattr(corrections, action)(**fields)
    _keep_open(stored, result, corrections.revision)
    return result.corrections[-1], corrections.revision


def write_files(study: SiteStudy) -> None:
    if not Study(study.results_folder).has_exports:  # Another request may have been first.
        Corrections(study.results_folder, site=study.site_folder, stored_only=True).export()


def write_clip(study: SiteStudy, event_id: str, out: Path) -> None:
    result = open_count(study).count
    event = next((event for event in result.events if event.id == event_id), None)
    if event is None:
        raise TallycamError(f"The study has no event {event_id}.")
    write_event_clip(result, event, out)


def describe_playback(study: SiteStudy) -> dict[str, Any]:
    result = open_count(study).count
    footage, scene = result.footage, result.scene
    gates = [("line", line.name, line) for line in scene.lines] + [("leg", leg.name, leg.gate) for leg in scene.legs]
    return {
        "piece_s": PIECE_S,
        "end_s": footage.timeline.end_s,
        "covered_s": footage.covered_s,
        "clock": describe_clock(footage.timeline),
        "width": footage.bounds.width,
        "height": footage.bounds.height,
        "gates": [{"kind": kind, "name": name, "points": gate.points.tolist()} for kind, name, gate in gates],
    }


def encode_piece(study: SiteStudy, number: int) -> bytes:
    return open_count(study).cached.playback.encode_piece(number)


def open_count(study: SiteStudy) -> OpenCount:
    """Use only stored tracks. The worker must answer quickly, and the detector could run for hours."""
    stored = Study(study.results_folder)
    revision = stored.revision
    if (opened := _open_counts.get(_open_key(stored, revision))) and opened.revision == revision:
        return opened
    corrections = Corrections(stored.folder, site=study.site_folder, stored_only=True)
    result = corrections.read()
    return _keep_open(stored, result, corrections.revision)


def _keep_open(stored: Study, result: VideoCount, revision: str) -> OpenCount:
    former = _open_counts.get(key := _open_key(stored, revision))
    _open_counts.clear()
    _open_counts[key] = OpenCount(result, former.cached if former else _CachedTracks(result.footage), revision)
    return _open_counts[key]


def _open_key(stored: Study, revision: str) -> str:
    count_id = revision.partition("_")[0]
    return f"{stored.folder} {count_id}"
