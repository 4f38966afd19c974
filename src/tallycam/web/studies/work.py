"""What the worker processes do."""

import multiprocessing
import os
import signal
import tempfile
import threading
import time
from dataclasses import dataclass, replace
from functools import cached_property
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from tallycam.errors import TallycamError
from tallycam.files import replacing
from tallycam.tracking.track import Track
from tallycam.traffic.correcting import Corrections, as_exported
from tallycam.traffic.counting import count, recounted
from tallycam.traffic.event_clip import write_event_clip
from tallycam.traffic.footage.survey import Pictures
from tallycam.traffic.results import Count
from tallycam.traffic.scene import Scene
from tallycam.traffic.scene_file import parse_scene
from tallycam.traffic.study import Study
from tallycam.web.detectors import name_or_file
from tallycam.web.studies.catalogue import WebStudy
from tallycam.web.studies.view import is_outdated, read_revision, totals_of, write_view

_REPORT_EVERY_S = 0.25
_NOT_TRACKED = "These videos' tracks are not stored. Choose “Save and count” first; any corrections are kept."


@dataclass
class _Held:
    """A count that someone is working on. With its tracks in memory, another scene takes only the tally."""

    count: Count

    @cached_property
    def tracks(self) -> list[Track]:
        return list(self.count.survey.tracks())

    @cached_property
    def pictures(self) -> list[Pictures]:
        return list(self.count.survey.pictures())

    def with_scene(self, scene: Scene) -> Count:
        return recounted(replace(self.count, scene=scene), self.count.corrections, self.tracks, self.pictures)


_held: dict[str, _Held] = {}  # by revision, or by what a first minute depends on; only the latest


def become_worker(niceness: int) -> None:
    """Yield the processor to the pages, leave Ctrl-C to the server, and never outlive it."""

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(niceness)


def count_study(study: WebStudy, server: Connection) -> None:
    """Sends the server its progress as dictionaries, and last either None or an error's text."""
    become_worker(15)
    reported_s = 0.0

    def report(task: str, done: float, total: float | None) -> None:
        nonlocal reported_s
        if task != "Videos" and time.monotonic() - reported_s > _REPORT_EVERY_S:
            reported_s = time.monotonic()
            server.send({"task": task, "done_s": done, "total_s": total})

    try:
        with replacing(study.scene_path) as draft:
            draft.write_text(study.scene_text(study.scene), "utf-8")
        files: dict[str, Any] = {"scene": study.scene_path, "study": study.results, "site": study.site_folder}
        write_view(count(study.paths, **files, **_options(study), progress=report), study)
    except TallycamError as error:
        server.send(str(error))
    else:
        server.send(None)


def _options(study: WebStudy) -> dict[str, Any]:
    detector = name_or_file(study.options.detector, study.site_folder)
    return study.options.model_dump() | {"zone": study.zone, "detector": detector, "whole": True}


def check(study: WebStudy, scene_text: str) -> dict[str, Any]:
    """The totals and flags of the first minute alone. Its tracks are stored, and the count uses them again."""
    if (key := repr((study.folder, study.videos, study.options))) not in _held:
        _held.clear()
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, study.scene_path.name)).write_text(scene_text, "utf-8")
            _held[key] = _Held(count(study.paths, scene=path, site=study.site_folder, check=True, **_options(study)))
    return totals_of(_held[key].with_scene(parse_scene(scene_text, study.scene_path)), study)


def warm_up(study: WebStudy) -> int:
    return len(_holding(study).tracks)


def refresh_view(study: WebStudy) -> None:
    _held.clear()
    write_view(_holding(study).count, study)


def preview(study: WebStudy, scene_text: str) -> dict[str, Any]:
    """The totals for another scene, from the stored tracks. Nothing is saved."""
    held, scene = _holding(study), parse_scene(scene_text, study.scene_path)
    if set(held.count.survey.tracked) != set(study.paths):
        raise TallycamError(_NOT_TRACKED)
    return totals_of(held.with_scene(scene), study)


def correct(
    study: WebStudy, revision: str | None, by: str, note: str | None, action: str, facts: dict[str, Any]
) -> str:
    """Returns the correction in words."""
    _check_revision(study, revision)
    corrections = Corrections(study.results, by=by, note=note, site=study.site_folder, progress=_only_stored)
    result: Count = getattr(corrections, action)(**facts)
    _held.clear()
    _held[write_view(result, study)] = _Held(result)
    return result.corrections[-1].summary


def write_clip(study: WebStudy, event_id: str, out: Path) -> None:
    result = _holding(study).count
    event = next((one for one in result.events if one.id == event_id), None)
    if event is None:
        raise TallycamError(f"The study has no event {event_id}.")
    write_event_clip(result, event, out)


def _check_revision(study: WebStudy, seen: str | None) -> str:
    revision = read_revision(study)
    if seen is not None and (seen != revision or is_outdated(study)):
        raise TallycamError("The study has changed since this page was loaded. Load it again.")
    return revision


def _holding(study: WebStudy) -> _Held:
    if (revision := _check_revision(study, None)) not in _held:
        _held.clear()
        _held[revision] = _Held(as_exported(Study(study.results), study.site_folder, _only_stored)[0])
    return _held[revision]


def _only_stored(task: str, done: float, total: float | None) -> None:
    """The quick worker never runs the detector: that could take hours."""
    if task.startswith("Tracking"):
        raise TallycamError(_NOT_TRACKED)
