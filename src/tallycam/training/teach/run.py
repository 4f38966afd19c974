"""`teach`: training a detector for one camera, within a budget of time."""

import time
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from tallycam.errors import FileError, TallycamError
from tallycam.extras import Extra, require_extra
from tallycam.files import check_output
from tallycam.media.sources import Paths, as_paths, open_each
from tallycam.media.video import Video
from tallycam.messages import Message
from tallycam.nets.runtime import inference_cores
from tallycam.objects.methods import load_road_detector
from tallycam.objects.taught import PRODUCER, TaughtMetadata
from tallycam.progress import Notify, Progress, ignore_notice, ignore_progress, with_progress
from tallycam.settings import DEFAULT_DEVICE
from tallycam.tracking.view_matching import make_view_signature
from tallycam.traffic.events.auto_line import propose_counting_line
from tallycam.traffic.scene.scene import Line, LineLike, Scene, format_line
from tallycam.traffic.steps.plan import check_picture_size
from tallycam.traffic.tracks.cache import read_fingerprint
from tallycam.traffic.tracks.road_video import open_road_video
from tallycam.training.teach.annotations import read_annotations
from tallycam.training.teach.checkpoint_dir import CheckpointDir, open_checkpoint_dir
from tallycam.training.teach.clips import TrainingClip, plan_spans
from tallycam.training.teach.dataset import TrainingDataset, build_dataset
from tallycam.training.teach.labelling import detect_in_spans, measure_usable_s
from tallycam.training.teach.pseudo_labels import LabelledClip, label_clip
from tallycam.training.teach.result import Teaching
from tallycam.training.teach.teachers import choose_stock_detector, choose_teachers
from tallycam.training.teach.validation import DetectorValidation

if TYPE_CHECKING:
    from tallycam.learn.jde.trainer import JdeTrainer

MINUTES_RANGE = (0.25, 24 * 60)
MIN_FOOTAGE_S = 3.0
_LABELLING_SHARE = 0.2  # of the time, at most
_SLOW_TEACHERS_FROM_S = 20  # In less time than this, the slow teachers would do little more than load.
_FINISHING_S = 3.0  # to write and compile the model, in addition to validating it
_MIN_STEPS = 10
_CHECKPOINT_EVERY_S = 15
_MAX_VIEWS = 6


def teach(
    videos: Paths,
    out: str | PathLike[str],
    *,
    minutes: float = 10,
    lines: Iterable[LineLike] = (),
    labels: Paths = (),
    classes: Sequence[str] = (),
    study: str | PathLike[str] | None = None,
    teachers: Sequence[str] = (),
    progress: Progress = ignore_progress,
    notify: Notify = ignore_notice,
) -> Teaching:
    """Train a detector on one camera's videos, write it to `out`, and compare it with the stock one on the last fifth.

    `labels` are MOT or COCO files, `classes` names MOT's class numbers, and `study` is a folder with corrections.
    Validation counts the `lines`, or else a line across the main flow. A run that was killed resumes where it stopped.
    """
    require_extra(Extra.TRAIN, "Teaching", "torch", "onnx")
    if not MINUTES_RANGE[0] <= minutes <= MINUTES_RANGE[1]:
        raise TallycamError(f"The minutes must be from {MINUTES_RANGE[0]} to {MINUTES_RANGE[1]}, not {minutes:g}.")
    budget_s = 60 * minutes
    teacher_names, notices = choose_teachers(
        teachers, include_slow=_LABELLING_SHARE * budget_s >= _SLOW_TEACHERS_FROM_S
    )
    start_s = time.monotonic()  # Downloads are not counted.
    model, failures = Path(out), list[FileError]()
    scene = Scene(lines=tuple(Line.parse(format_line(line)) for line in lines))
    footage = list(open_each(videos, open_road_video, failures))
    bounds, label_files = check_picture_size(footage, scene), as_paths(labels) if labels else []
    check_output(model, [*(video.path for video in footage), *label_files])
    lengths_s = [measure_usable_s(video, notices) for video in footage]
    if sum(lengths_s) < MIN_FOOTAGE_S:
        raise TallycamError(f"Teaching needs at least {MIN_FOOTAGE_S:g} s of video, and does better on minutes.")
    annotations = read_annotations(footage, label_files, classes, None if study is None else Path(study))
    notices += [Message("Skipped ", failure.message) for failure in failures]

    job = [read_fingerprint(path) for path in (*(video.path for video in footage), *label_files)]
    with open_checkpoint_dir(model, (job, classes, annotations.corrections, list(teachers)), start_s) as checkpoint_dir:
        if checkpoint_dir.state.spent_s:
            notify(f"Resuming after {checkpoint_dir.state.spent_s:.0f} s of earlier work.")
        spans = plan_spans(lengths_s, annotations.spans)
        training_clips, validation_clips = detect_in_spans(
            footage, spans, teacher_names, checkpoint_dir, _LABELLING_SHARE * budget_s, progress
        )
        labelled_clips = [
            label_clip(clip)
            for clip in with_progress(training_clips + validation_clips, "Tracking the labels", progress)
        ]
        labelled_clips, photos = annotations.apply(labelled_clips, [clip.span for clip in validation_clips])
        dataset = build_dataset(labelled_clips[: len(training_clips)], photos, bounds)
        notify(f"Learning from {', '.join(f'{count} {name}' for name, count in dataset.class_counts.items())}.")

        scene = _add_default_line(scene, labelled_clips, footage[0])
        validation, validation_start_s = (
            DetectorValidation(footage, labelled_clips[len(training_clips) :], scene),
            checkpoint_dir.spent_s,
        )
        validation.run(load_road_detector(choose_stock_detector(teacher_names), DEFAULT_DEVICE))
        until_s = budget_s - _FINISHING_S - 1.5 * (checkpoint_dir.spent_s - validation_start_s)
        trainer = _train(dataset, checkpoint_dir, until_s, progress)
        _write_model(model, trainer, dataset, training_clips)
        validation.run(load_road_detector(model, DEFAULT_DEVICE))
        stock_scores, taught_scores = validation.scores()
        return Teaching(
            model=model,
            kinds=dataset.class_counts,
            teachers=teacher_names,
            taught_s=round(sum(clip.span.length_s for clip in training_clips), 1),
            held_back_s=round(sum(clip.span.length_s for clip in validation_clips), 1),
            steps=trainer.steps,
            device=trainer.device.type,
            minutes=round(checkpoint_dir.spent_s / 60, 2),
            lines=[line.name for line in scene.lines],
            vehicles=validation.vehicles,
            taught=taught_scores,
            stock=stock_scores,
            notices=notices,
        )


def _add_default_line(scene: Scene, clips: Sequence[LabelledClip], video: Video) -> Scene:
    line = (
        propose_counting_line((track for clip in clips for track in clip.tracks), video.bounds)
        if scene.is_empty
        else None
    )
    return Scene(lines=(line,)) if line else scene


def _train(dataset: TrainingDataset, checkpoint_dir: CheckpointDir, until_s: float, progress: Progress) -> "JdeTrainer":
    """The learning rate is scheduled by time, so that it reaches zero when the time is up."""
    from tallycam.learn.jde.trainer import JdeTrainer

    trainer, state = JdeTrainer(dataset.examples, len(dataset.class_counts), inference_cores()), checkpoint_dir.state
    resumed_share = state.trained if trainer.resume(checkpoint_dir.checkpoint) else 0.0
    started_s = saved_s = checkpoint_dir.spent_s
    while (now_s := checkpoint_dir.spent_s) < until_s or trainer.steps < _MIN_STEPS:
        share_by_time = resumed_share + (1 - resumed_share) * (now_s - started_s) / max(until_s - started_s, 1)
        state.trained = min(share_by_time, trainer.steps / _MIN_STEPS)
        progress("Training", state.trained, 1)
        trainer.step(state.trained)
        if now_s - saved_s > _CHECKPOINT_EVERY_S:
            trainer.save(checkpoint_dir.checkpoint)
            checkpoint_dir.save_state()
            saved_s = now_s
    progress("Training", 1, 1)
    return trainer


def _write_model(model: Path, trainer: "JdeTrainer", dataset: TrainingDataset, clips: Sequence[TrainingClip]) -> None:
    from tallycam.learn.jde.export import export_onnx

    grey_frames = ([clip.frame(row).grey for row in range(0, len(clip.time_s), 4)] for clip in clips[:_MAX_VIEWS])
    metadata = TaughtMetadata(
        list(dataset.class_counts), dataset.picture_px, list(map(make_view_signature, grey_frames))
    )
    export_onnx(trainer.network, model, PRODUCER, metadata.as_metadata())
