"""A study of 24 hours, counted from stored tracks. One minute is tracked, and its segment is stored for all the others.

Run `python -m benchmarks.survey_day [FOLDER [CASE...]]`. The cases are `road`, with the avenue's traffic all day, and
`junction`, which is drawn and has two peaks. Given a folder, each case's videos, site and study stay there.
"""

import itertools
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from benchmarks.timing import print_rows, run_once
from benchmarks.traffic import write_looped
from tallycam.media.frame import rescale
from tallycam.media.video import Video
from tallycam.settings import DEFAULT_DEVICE
from tallycam.traffic.steps.plan import plan_count
from tallycam.traffic.study.folder import CountRequest
from tallycam.traffic.tracks.segment import Segment, read_pictures
from tests.support import crossroads
from tests.support.accuracy.road_clips import avenue

_RATE = Fraction(25, 2)


def _write_minute(clip: Path, scale: float, path: Path) -> None:
    """Loop or cut the clip to one minute, compressed hard so that a day fits on a disk."""
    pictures = [rescale(frame.pixels, scale) for frame in itertools.islice(Video(clip).frames(), 0, None, 2)]
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", _RATE, {"preset": "veryfast", "crf": "33"})
        stream.height, stream.width = pictures[0].shape[:2]
        for pixels in itertools.islice(itertools.cycle(pictures), int(60 * _RATE)):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "bgr24")))
        container.mux(stream.encode())


def _write_hours(clip: Path, scale: float, folder: Path) -> None:
    _write_minute(clip, scale, minute := folder.with_name("minute.mp4"))
    hour = write_looped(minute, 60, folder.with_name("hour.mp4"))
    folder.mkdir()
    for number in range(24):
        with Path(shutil.copy(hour, folder / f"2026-03-03_{number:02}-00-00.mp4")).open("ab") as file:
            file.write((8 + number).to_bytes(4) + b"free" + bytes(number))  # An empty box makes each file differ.
    hour.unlink()


def _move_segment(segment: Segment, minute: int, share: float, random: np.random.Generator) -> Segment:
    """Return the segment as that of a later minute, with about this share of its tracks."""
    offset_s, samples, blobs = 60.0 * minute, segment.samples.copy(), segment.blobs.copy()
    samples["time_s"] += offset_s
    blobs["time_s"] += offset_s
    rows = np.flatnonzero(random.random(len(segment.tracks)) < share)
    tracks = [replace(segment.tracks[row], time_s=segment.tracks[row].time_s + offset_s) for row in rows]
    preview = segment.pictures.preview._replace(time_s=segment.pictures.preview.time_s + offset_s)
    pictures = replace(segment.pictures, preview=preview, thumbnails=[segment.pictures.thumbnails[row] for row in rows])
    times = {"start_s": offset_s, "end_s": offset_s + 60, "is_last": minute == 59}
    return replace(segment, **times, tracks=tracks, samples=samples, blobs=blobs, pictures=pictures)


def _store_tracks(folder: Path, detector: str | None, share_at: Callable[[float], float]) -> None:
    scene = folder / "scene.toml"
    defaults = {"lines": [], "start": None, "zone": None, "interval_s": 900, "chunk_s": 300, "whole": False}
    defaults |= {"association": None, "appearance": None, "device": DEFAULT_DEVICE}
    paths = {"videos": [str(folder / "videos")], "scene_path": str(scene)}
    request = CountRequest(**paths, scene_text=scene.read_text(), detector=detector, **defaults)
    plan, random = plan_count(request, folder / "site"), np.random.default_rng(0)
    if not plan.first_cache.missing_jobs():
        return
    job = replace(plan.first_cache.job, stop=1)
    (path := folder / "minute.segment").write_bytes(next(job.run(job.video.open, plan.detector))[1])
    tracks = Segment.load(path, with_tracks=True).tracks
    segment = replace(Segment.load(path, with_tracks=False), tracks=tracks, pictures=read_pictures(path))
    for (hour, cache), minute in itertools.product(enumerate(plan.caches.values()), range(60)):
        cache.store(minute, _move_segment(segment, minute, share_at(hour + minute / 60), random).to_bytes())


def make_road(folder: Path) -> list[object]:
    if not (folder / "videos").exists():
        _write_hours(avenue(), 0.5, folder / "videos")
    (folder / "scene.toml").write_text('[[lines]]\nname = "Avenue"\npoints = [[140, 150], [450, 150]]\n')
    _store_tracks(folder, None, lambda hour: 1.0)
    return []


def make_junction(folder: Path) -> list[object]:
    if not (folder / "videos").exists():
        _write_hours(crossroads.Crossroads().film(folder / "drawn.mp4", 25), 1, folder / "videos")
    (folder / "scene.toml").write_text(crossroads.scene_text())
    profile = (0, 5, 8, 10, 15, 17.5, 20, 24), (0.1, 0.05, 1, 0.5, 0.55, 0.9, 0.3, 0.1)
    _store_tracks(folder, "motion", lambda hour: float(np.interp(hour, *profile)))
    return ["--detector", "motion"]


CASES = {"road": make_road, "junction": make_junction}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        rows = []
        for name in sys.argv[2:] or CASES:
            (folder := Path(sys.argv[1] if sys.argv[1:] else scratch).resolve() / name).mkdir(
                exist_ok=True, parents=True
            )
            count = ["count", folder / "videos", "--scene", folder / "scene.toml", "--site", folder / "site"]
            count += CASES[name](folder)
            runs = run_once(*count), run_once(*count, "--study", folder / "study")
            rows.append([name, *(f"{run}, {run.processor_s:.1f} s of processor time" for run in runs)])
        print_rows(["24 hours from stored tracks", "Counting", "With --study"], *rows)


if __name__ == "__main__":
    main()
