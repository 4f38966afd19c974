"""The task of counting vehicles in clips."""

from pathlib import Path

from tallycam.errors import TallycamError
from tallycam.lab.compare.apart import measured_apart
from tallycam.lab.compare.bench import LEFT_OUT, Bench
from tallycam.lab.compare.conditions import LIGHTS, NORMAL, lit
from tallycam.lab.compare.detection_task import TrainedDetector
from tallycam.lab.compare.intervals import Estimate, resampled
from tallycam.lab.compare.results import COUNTING, Effort, Measurement, megabytes
from tallycam.lab.count_scores import (
    MOTOR,
    ClipScore,
    TrueCount,
    error_of,
    groups_in,
    misses_of,
    read_counts,
    score_clip,
)
from tallycam.learn.rcnn import model as rcnn
from tallycam.media.frame import Frame
from tallycam.media.video import Video
from tallycam.objects.methods import DETECTORS
from tallycam.output.video import write_video

Clips = dict[Path, list[TrueCount]]
_MAX_RELIT_S = 30


def compare_counters(bench: Bench, counts: Path, trained: dict[str, TrainedDetector]) -> None:
    labelled, videos = read_counts(counts), []
    for clip in labelled:
        with bench.carrying_on():
            videos.append(Video(clip))
    if not videos or not bench.wanted(DETECTORS.makers):
        return
    # The busiest clips tell the most for their length.
    videos.sort(key=lambda video: -_crossings(labelled[video.path]) / (video.duration_s or 1))
    clips, left_s = Clips(), bench.sizes.video_s
    for video in videos:
        if (video.duration_s or 0) <= left_s:
            clips[video.path], left_s = labelled[video.path], left_s - (video.duration_s or 0)
    if not clips:
        shortest = min(videos, key=lambda video: video.duration_s or 0).path
        clips[shortest] = labelled[shortest]
    first = Video(next(iter(clips)))
    relit = {} if bench.quick or (first.duration_s or 0) > _MAX_RELIT_S else _relit(first, bench.scratch)

    def measure(method: str) -> list[Measurement]:
        if bench.left_out(method):
            raise TallycamError(LEFT_OUT)
        if method not in rcnn.METHODS:
            return measured_apart(measure_counter, method, method, clips, relit, bench.device)
        if method not in trained:
            raise TallycamError("It must first be trained, on a folder with labelled boxes of road users.")
        model = str(trained[method].path)
        return trained[method].credit(measured_apart(measure_counter, method, model, clips, relit, bench.device))

    bench.each([COUNTING], DETECTORS.makers, measure)


def _relit(video: Video, folder: Path) -> dict[str, Path]:
    copies = {light: folder / f"{light}.mp4" for light in LIGHTS}
    for light, path in copies.items():
        frames = (Frame(lit(one.pixels, light, seed), one.time_s) for seed, one in enumerate(video.frames()))
        write_video(frames, path, video.rate)
    return copies


def measure_counter(method: str, detector: str, clips: Clips, relit: dict[str, Path], device: str) -> list[Measurement]:
    """`relit` holds copies of the first clip."""
    model_mb = megabytes(DETECTORS.make(detector, device).models)  # This also compiles it, before the clock starts.
    loading = Effort()
    with loading.on(1):
        DETECTORS.make(detector, device)
    scores = [score_clip(clip, truths, detector, device) for clip, truths in clips.items()]
    under = {light: score_clip(path, scores[0].truths, detector, device) for light, path in relit.items()}
    video_s, frames = sum(one.video_s for one in scores), sum(one.video_s * Video(one.clip).rate for one in scores)
    # Each clip loaded the detector again, which a long video does only once.
    wall_s = sum(max(one.wall_s - loading.wall_s, one.wall_s / 2) for one in scores)
    cpu_s = sum(max(one.cpu_s - loading.cpu_s, one.cpu_s / 2) for one in scores)
    effort = Effort(frames, frames / video_s, wall_s, cpu_s)
    truths = [truth for score in scores for truth in score.truths]
    widest, *others = groups_in(truths)
    error = _error(scores, widest)
    sample = f"{len(clips)} clips of {video_s:.0f} s in all, with {_crossings(truths):.0f} crossings"
    sample += f" of the class {widest}" * (widest != MOTOR)
    return [
        Measurement(
            COUNTING,
            method,
            error.complement,
            sample=sample + "; one clip in each condition" * bool(under),
            scores={"count error": error} | {f"{group} error": _error(scores, group) for group in others},
            conditions={
                light: _error([score], groups_in(score.truths)[0]).complement
                for light, score in ({NORMAL: scores[0]} | under).items()
                if under
            },
            effort=effort,
            model_mb=model_mb,
        )
    ]


def _crossings(truths: list[TrueCount]) -> float:
    """Of the widest class that is labelled, since the others are part of it."""
    widest = groups_in(truths)[0]
    return sum(truth.middle for truth in truths if truth.group == widest)


def _error(scores: list[ClipScore], group: str) -> Estimate:
    return resampled(misses_of(scores, group), error_of)
