"""Teaching a detector one camera, within a budget of time."""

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
_SLOW_TEACHERS_FROM_S = 20  # In less time than this, they would only be loaded.
_FINISHING_S = 3.0  # to write and compile the model, beside its trial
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
    """Teach a detector on one camera's videos, write it to `out`, and try it on their last fifth beside the stock one.

    `labels` are MOT or COCO files, `classes` names MOT's class numbers, and `study` is a folder with corrections.
    The trial counts the `lines`, or else one across the main flow. A run that is killed goes on where it was.
    """
    require_extra(Extra.TRAIN, "Teaching", "torch", "onnx")
    if not MINUTES_RANGE[0] <= minutes <= MINUTES_RANGE[1]:
        raise TallycamError(f"The minutes must be from {MINUTES_RANGE[0]} to {MINUTES_RANGE[1]}, not {minutes:g}.")
    budget_s = 60 * minutes
    names, notices = choose_teachers(teachers, include_slow=_LABELLING_SHARE * budget_s >= _SLOW_TEACHERS_FROM_S)
    started = time.monotonic()  # Downloads are not counted.
    model, scene, failures = (
        Path(out),
        Scene(lines=tuple(Line.parse(format_line(line)) for line in lines)),
        list[FileError](),
    )
    footage = list(open_each(videos, open_road_video, failures))
    bounds, files = check_picture_size(footage, scene), as_paths(labels) if labels else []
    check_output(model, [*(video.path for video in footage), *files])
    lengths_s = [measure_usable_s(video, notices) for video in footage]
    if sum(lengths_s) < MIN_FOOTAGE_S:
        raise TallycamError(f"Teaching needs at least {MIN_FOOTAGE_S:g} s of video, and does better on minutes.")
    given = read_annotations(footage, files, classes, None if study is None else Path(study))
    notices += [Message("Passed over ", failure.message) for failure in failures]

    job = [read_fingerprint(path) for path in (*(video.path for video in footage), *files)]
    with open_checkpoint_dir(model, (job, classes, given.corrections, list(teachers)), started) as desk:
        if desk.state.spent_s:
            notify(f"Resuming after {desk.state.spent_s:.0f} s of earlier work.")
        spans = plan_spans(lengths_s, given.spans)
        taught, held = detect_in_spans(footage, spans, names, desk, _LABELLING_SHARE * budget_s, progress)
        passages = [label_clip(clip) for clip in with_progress(taught + held, "Tracking the labels", progress)]
        passages, photos = given.apply(passages, [clip.span for clip in held])
        syllabus = build_dataset(passages[: len(taught)], photos, bounds)
        notify(f"Learning from {', '.join(f'{count} {kind}' for kind, count in syllabus.class_counts.items())}.")

        scene = _add_default_line(scene, passages, footage[0])
        trial, started_s = DetectorValidation(footage, passages[len(taught) :], scene), desk.spent_s
        trial.run(load_road_detector(choose_stock_detector(names), DEFAULT_DEVICE))
        until_s = budget_s - _FINISHING_S - 1.5 * (desk.spent_s - started_s)
        training = _train(syllabus, desk, until_s, progress)
        _write_model(model, training, syllabus, taught)
        trial.run(load_road_detector(model, DEFAULT_DEVICE))
        stock, own = trial.scores()
        return Teaching(
            model=model,
            kinds=syllabus.class_counts,
            teachers=names,
            taught_s=round(sum(clip.span.length_s for clip in taught), 1),
            held_back_s=round(sum(clip.span.length_s for clip in held), 1),
            steps=training.steps,
            device=training.device.type,
            minutes=round(desk.spent_s / 60, 2),
            lines=[line.name for line in scene.lines],
            vehicles=trial.vehicles,
            taught=own,
            stock=stock,
            notices=notices,
        )


def _add_default_line(scene: Scene, passages: Sequence[LabelledClip], video: Video) -> Scene:
    line = (
        propose_counting_line((track for passage in passages for track in passage.tracks), video.bounds)
        if scene.is_empty
        else None
    )
    return Scene(lines=(line,)) if line else scene


def _train(syllabus: TrainingDataset, desk: CheckpointDir, until_s: float, progress: Progress) -> "JdeTrainer":
    """The learning rate follows the clock, so that training ends well whenever the time is up."""
    from tallycam.learn.jde.trainer import JdeTrainer

    training, notes = JdeTrainer(syllabus.examples, len(syllabus.class_counts), inference_cores()), desk.state
    before = notes.trained if training.resume(desk.checkpoint) else 0.0
    started_s = saved_s = desk.spent_s
    while (now_s := desk.spent_s) < until_s or training.steps < _MIN_STEPS:
        by_clock = before + (1 - before) * (now_s - started_s) / max(until_s - started_s, 1)
        notes.trained = min(by_clock, training.steps / _MIN_STEPS)
        progress("Training", notes.trained, 1)
        training.step(notes.trained)
        if now_s - saved_s > _CHECKPOINT_EVERY_S:
            training.save(desk.checkpoint)
            desk.save_state()
            saved_s = now_s
    progress("Training", 1, 1)
    return training


def _write_model(
    model: Path, training: "JdeTrainer", syllabus: TrainingDataset, passages: Sequence[TrainingClip]
) -> None:
    from tallycam.learn.jde.export import export_onnx

    greys = ([clip.frame(row).grey for row in range(0, len(clip.time_s), 4)] for clip in passages[:_MAX_VIEWS])
    facts = TaughtMetadata(list(syllabus.class_counts), syllabus.picture_px, list(map(make_view_signature, greys)))
    export_onnx(training.network, model, PRODUCER, facts.as_metadata())
