"""The task of counting vehicles in clips."""

from pathlib import Path

from tallycam.errors import TallycamError
from tallycam.evaluation.compare.conditions import LIGHTS, NORMAL, simulate_light
from tallycam.evaluation.compare.confidence import Estimate, bootstrap
from tallycam.evaluation.compare.context import SKIPPED_REASON, CompareContext
from tallycam.evaluation.compare.detection_task import TrainedDetector
from tallycam.evaluation.compare.isolated_process import measure_in_subprocess
from tallycam.evaluation.compare.results import COUNTING, Measurement, Timing, model_size_mb
from tallycam.evaluation.count_scores import (
    MOTOR,
    ClipScore,
    TrueCount,
    labelled_groups,
    list_errors,
    read_counts,
    relative_error,
    score_clip,
)
from tallycam.learn.rcnn import model as rcnn
from tallycam.media.frame import Frame
from tallycam.media.video import Video
from tallycam.objects.methods import DETECTORS
from tallycam.output.video import write_video

LabelledClips = dict[Path, list[TrueCount]]
_MAX_RELIT_S = 30


def compare_counters(context: CompareContext, counts: Path, trained_detectors: dict[str, TrainedDetector]) -> None:
    true_counts, videos = read_counts(counts), []
    for clip in true_counts:
        with context.skip_bad_files():
            videos.append(Video(clip))
    if not videos or not context.select_methods(DETECTORS.factories):
        return
    # The busiest clips give the most information for their length.
    videos.sort(key=lambda video: -_count_crossings(true_counts[video.path]) / (video.duration_s or 1))
    clips, remaining_s = LabelledClips(), context.sizes.video_s
    for video in videos:
        if (video.duration_s or 0) <= remaining_s:
            clips[video.path], remaining_s = true_counts[video.path], remaining_s - (video.duration_s or 0)
    if not clips:
        shortest = min(videos, key=lambda video: video.duration_s or 0).path
        clips[shortest] = true_counts[shortest]
    first_video = Video(next(iter(clips)))
    relit_clips = (
        {}
        if context.quick or (first_video.duration_s or 0) > _MAX_RELIT_S
        else _write_relit_copies(first_video, context.temp_dir)
    )

    def measure(method: str) -> list[Measurement]:
        if context.is_skipped(method):
            raise TallycamError(SKIPPED_REASON)
        if method not in rcnn.METHODS:
            return measure_in_subprocess(measure_counter, method, method, clips, relit_clips, context.device)
        if method not in trained_detectors:
            raise TallycamError("It must first be trained, on a folder with labelled boxes of road users.")
        model = str(trained_detectors[method].path)
        return trained_detectors[method].add_training_details(
            measure_in_subprocess(measure_counter, method, model, clips, relit_clips, context.device)
        )

    context.measure_methods([COUNTING], DETECTORS.factories, measure)


def _write_relit_copies(video: Video, folder: Path) -> dict[str, Path]:
    copies = {light: folder / f"{light}.mp4" for light in LIGHTS}
    for light, path in copies.items():
        frames = (
            Frame(simulate_light(frame.pixels, light, seed), frame.time_s) for seed, frame in enumerate(video.frames())
        )
        write_video(frames, path, video.rate)
    return copies


def measure_counter(
    method: str, detector: str, clips: LabelledClips, relit_clips: dict[str, Path], device: str
) -> list[Measurement]:
    """`relit_clips` holds copies of the first clip in each simulated light."""
    model_mb = model_size_mb(DETECTORS.make(detector, device).models)  # This also compiles it, before the clock starts.
    loading = Timing()
    with loading.measure(1):
        DETECTORS.make(detector, device)
    scores = [score_clip(clip, truths, detector, device) for clip, truths in clips.items()]
    light_scores = {light: score_clip(path, scores[0].truths, detector, device) for light, path in relit_clips.items()}
    video_s = sum(score.video_s for score in scores)
    frames = sum(score.video_s * Video(score.clip).rate for score in scores)
    # Each clip loaded the detector again, which a long video does only once.
    wall_s = sum(max(score.wall_s - loading.wall_s, score.wall_s / 2) for score in scores)
    cpu_s = sum(max(score.cpu_s - loading.cpu_s, score.cpu_s / 2) for score in scores)
    timing = Timing(frames, frames / video_s, wall_s, cpu_s)
    truths = [truth for score in scores for truth in score.truths]
    widest, *others = labelled_groups(truths)
    error = _estimate_error(scores, widest)
    sample = f"{len(clips)} clips of {video_s:.0f} s in all, with {_count_crossings(truths):.0f} crossings"
    sample += f" of the class {widest}" * (widest != MOTOR)
    return [
        Measurement(
            COUNTING,
            method,
            error.complement,
            sample=sample + "; one clip in each condition" * bool(light_scores),
            scores={"count error": error} | {f"{group} error": _estimate_error(scores, group) for group in others},
            conditions={
                light: _estimate_error([score], labelled_groups(score.truths)[0]).complement
                for light, score in ({NORMAL: scores[0]} | light_scores).items()
                if light_scores
            },
            timing=timing,
            model_mb=model_mb,
        )
    ]


def _count_crossings(truths: list[TrueCount]) -> float:
    """Counts only the widest labelled group, which includes the others."""
    widest = labelled_groups(truths)[0]
    return sum(truth.midpoint for truth in truths if truth.group == widest)


def _estimate_error(scores: list[ClipScore], group: str) -> Estimate:
    return bootstrap(list_errors(scores, group), relative_error)
