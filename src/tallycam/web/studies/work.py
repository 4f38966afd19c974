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
from tallycam.traffic.scene.file import parse_scene
from tallycam.traffic.scene.scene import Scene
from tallycam.traffic.steps.count_tracks import recount
from tallycam.traffic.steps.reopen import load_study
from tallycam.traffic.steps.track import TRACKS_NOT_STORED
from tallycam.traffic.study.folder import Study
from tallycam.traffic.tracks.merge import SegmentImages
from tallycam.web.studies.view import is_outdated, read_revision, summarise_count, write_view

_PROGRESS_INTERVAL_S = 0.25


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
class _CachedCount:
    """A count that someone is working on. With its tracks in memory, another scene is counted quickly."""

    count: VideoCount

    @cached_property
    def tracks(self) -> list[Track]:
        return list(self.count.footage.tracks())

    @cached_property
    def pictures(self) -> list[SegmentImages]:
        return list(self.count.footage.images())

    @cached_property
    def playback(self) -> Playback:
        return Playback(self.count.footage)

    def with_scene(self, scene: Scene) -> VideoCount:
        return recount(replace(self.count, scene=scene), self.tracks, self.pictures)


_count_cache: dict[str, _CachedCount] = {}  # by revision, or by what a first minute depends on; only the latest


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
        write_view(
            count(study.video_paths, **files, **_count_arguments(study), progress=_ProgressSender(study, server)), study
        )
    except TallycamError as error:
        server.send(render(error.message, Interface.WEB))
    else:
        server.send(None)


def _count_arguments(study: SiteStudy) -> dict[str, Any]:
    detector = resolve_site_detector(study.options.detector, study.site_folder)
    return study.options.model_dump() | {"zone": study.zone, "detector": detector, "whole": True}


def check_first_minute(study: SiteStudy, scene_text: str) -> dict[str, Any]:
    """The totals and flags of the first minute alone. Its tracks are stored, and the count uses them again."""
    if (key := repr((study.folder, study.videos, study.options))) not in _count_cache:
        _count_cache.clear()
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, study.scene_path.name)).write_text(scene_text, "utf-8")
            _count_cache[key] = _CachedCount(
                count(study.video_paths, scene=path, site=study.site_folder, check=True, **_count_arguments(study))
            )
    return summarise_count(_count_cache[key].with_scene(parse_scene(scene_text, study.scene_path)), study)


def warm_up(study: SiteStudy) -> int:
    return len(_load_count(study).tracks)


def refresh_view(study: SiteStudy) -> None:
    _count_cache.clear()
    write_view(_load_count(study).count, study)


def preview(study: SiteStudy, scene_text: str) -> dict[str, Any]:
    """The totals for another scene, from the stored tracks. Nothing is saved."""
    cached_count, scene = _load_count(study), parse_scene(scene_text, study.scene_path)
    if set(cached_count.count.footage.videos) != set(study.video_paths):
        raise TallycamError(TRACKS_NOT_STORED)
    return summarise_count(cached_count.with_scene(scene), study)


def correct(
    study: SiteStudy, revision: str | None, by: str, note: str | None, action: str, fields: dict[str, Any]
) -> str:
    """Returns the correction in words."""
    _check_revision(study, revision)
    corrections = Corrections(study.results_folder, by=by, note=note, site=study.site_folder, stored_only=True)
    result: VideoCount = getattr(corrections, action)(**fields)
    _count_cache.clear()
    _count_cache[write_view(result, study)] = _CachedCount(result)
    return result.corrections[-1].summary


def write_files(study: SiteStudy) -> None:
    if not Study(study.results_folder).has_exports:  # Another request may have been first.
        Corrections(study.results_folder, site=study.site_folder, stored_only=True).export()


def write_clip(study: SiteStudy, event_id: str, out: Path) -> None:
    result = _load_count(study).count
    event = next((event for event in result.events if event.id == event_id), None)
    if event is None:
        raise TallycamError(f"The study has no event {event_id}.")
    write_event_clip(result, event, out)


def describe_playback(study: SiteStudy) -> dict[str, Any]:
    result = _load_count(study).count
    footage, scene = result.footage, result.scene
    gates = [("line", line.name, line) for line in scene.lines] + [("leg", leg.name, leg.gate) for leg in scene.legs]
    return {
        "piece_s": PIECE_S,
        "end_s": footage.timeline.end_s,
        "covered_s": footage.covered_s,
        "clock": describe_clock(footage.timeline),
        "width": footage.bounds.width,
        "height": footage.bounds.height,
        "gates": [{"kind": kind, "name": name, "points": gate.ends.tolist()} for kind, name, gate in gates],
    }


def encode_piece(study: SiteStudy, number: int) -> bytes:
    return _load_count(study).playback.encode_piece(number)


def _check_revision(study: SiteStudy, client_revision: str | None) -> str:
    revision = read_revision(study)
    if client_revision is not None and (client_revision != revision or is_outdated(study)):
        raise TallycamError("The study has changed since this page was loaded. Load it again.")
    return revision


def _load_count(study: SiteStudy) -> _CachedCount:
    """Use only stored tracks. This worker must answer quickly, and the detector could run for hours."""
    if (revision := _check_revision(study, None)) not in _count_cache:
        _count_cache.clear()
        _count_cache[revision] = _CachedCount(
            load_study(Study(study.results_folder), study.site_folder, stored_only=True).count
        )
    return _count_cache[revision]
