"""Teaching a detector one camera, within a budget of time."""

import time
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from tallycam.errors import FileError, TallycamError
from tallycam.files import check_output
from tallycam.lab.teach.desk import Desk, desk_for
from tallycam.lab.teach.given import read_given
from tallycam.lab.teach.labels import Labelled, labelled
from tallycam.lab.teach.outcome import Teaching
from tallycam.lab.teach.passages import Passage, planned
from tallycam.lab.teach.reading import read_passages, usable_s
from tallycam.lab.teach.syllabus import Syllabus, syllabus_of
from tallycam.lab.teach.teachers import available_teachers, stock_beside
from tallycam.lab.teach.trial import Trial
from tallycam.media.sources import Paths, as_paths, each_opened
from tallycam.media.video import Video
from tallycam.nets.runtime import cores
from tallycam.objects.methods import road_user_detector
from tallycam.objects.taught import PRODUCER, Facts
from tallycam.progress import Progress, reporting, silent
from tallycam.settings import DEFAULT_DEVICE
from tallycam.tracking.views import outline
from tallycam.traffic.counting import Tell, common_bounds, quiet
from tallycam.traffic.footage.clip import open_road_video
from tallycam.traffic.footage.track_store import fingerprint
from tallycam.traffic.main_flow import line_for
from tallycam.traffic.scene import Line, LineLike, Scene, written

if TYPE_CHECKING:
    from tallycam.learn.jde.training import Training

MINUTES = (0.25, 24 * 60)
MIN_FOOTAGE_S = 3.0
_LABELLING = 0.2  # of the time, at most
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
    progress: Progress = silent,
    tell: Tell = quiet,
) -> Teaching:
    """Teach a detector on one camera's videos, write it to `out`, and try it on their last fifth beside the stock one.

    `labels` are MOT or COCO files, `classes` names MOT's class numbers, and `study` is a folder with corrections.
    The trial counts the `lines`, or else one across the main flow. A run that is killed goes on where it was.
    """
    if not (find_spec("torch") and find_spec("onnx")):
        raise TallycamError("Teaching needs PyTorch. Install Tallycam with its `train` extra: pip install '.[train]'")
    if not MINUTES[0] <= minutes <= MINUTES[1]:
        raise TallycamError(f"The minutes must be from {MINUTES[0]} to {MINUTES[1]}, not {minutes:g}.")
    budget_s = 60 * minutes
    names, notices = available_teachers(teachers, slow_too=_LABELLING * budget_s >= _SLOW_TEACHERS_FROM_S)
    started = time.monotonic()  # Downloads are not counted.
    model, scene, failures = Path(out), Scene(lines=tuple(Line.parse(written(one)) for one in lines)), list[FileError]()
    footage = list(each_opened(videos, open_road_video, failures))
    bounds, files = common_bounds(footage, scene), as_paths(labels) if labels else []
    check_output(model, [*(video.path for video in footage), *files])
    lengths_s = [usable_s(video, notices) for video in footage]
    if sum(lengths_s) < MIN_FOOTAGE_S:
        raise TallycamError(f"Teaching needs at least {MIN_FOOTAGE_S:g} s of video, and does better on minutes.")
    given = read_given(footage, files, classes, None if study is None else Path(study))
    notices += [f"Passed over {failure}" for failure in failures]

    job = [fingerprint(path) for path in (*(video.path for video in footage), *files)]
    with desk_for(model, (job, classes, given.corrections, list(teachers)), started) as desk:
        if desk.notes.spent_s:
            tell(f"Resuming after {desk.notes.spent_s:.0f} s of earlier work.")
        spans = planned(lengths_s, given.spans)
        taught, held = read_passages(footage, spans, names, desk, _LABELLING * budget_s, progress)
        passages = [labelled(one) for one in reporting(taught + held, "Tracking the labels", progress)]
        passages, photos = given.applied(passages, [one.span for one in held])
        syllabus = syllabus_of(passages[: len(taught)], photos, bounds)
        tell(f"Learning from {', '.join(f'{count} {kind}' for kind, count in syllabus.kinds.items())}.")

        scene = _with_a_line(scene, passages, footage[0])
        trial, started_s = Trial(footage, passages[len(taught) :], scene), desk.spent_s
        trial.run(road_user_detector(stock_beside(names), DEFAULT_DEVICE))
        until_s = budget_s - _FINISHING_S - 1.5 * (desk.spent_s - started_s)
        training = _train(syllabus, desk, until_s, progress)
        _write(model, training, syllabus, taught)
        trial.run(road_user_detector(model, DEFAULT_DEVICE))
        stock, own = trial.scores()
        return Teaching(
            model=model,
            kinds=syllabus.kinds,
            teachers=names,
            taught_s=round(sum(one.span.length_s for one in taught), 1),
            held_back_s=round(sum(one.span.length_s for one in held), 1),
            steps=training.steps,
            device=training.device.type,
            minutes=round(desk.spent_s / 60, 2),
            lines=[line.name for line in scene.lines],
            vehicles=trial.vehicles,
            taught=own,
            stock=stock,
            notices=notices,
        )


def _with_a_line(scene: Scene, passages: Sequence[Labelled], video: Video) -> Scene:
    line = line_for((track for one in passages for track in one.true), video.bounds) if scene.is_empty else None
    return Scene(lines=(line,)) if line else scene


def _train(syllabus: Syllabus, desk: Desk, until_s: float, progress: Progress) -> "Training":
    """The learning rate follows the clock, so that training ends well whenever the time is up."""
    from tallycam.learn.jde.training import Training

    training, notes = Training(syllabus.examples, len(syllabus.kinds), cores()), desk.notes
    before = notes.trained if training.resume(desk.checkpoint) else 0.0
    started_s = saved_s = desk.spent_s
    while (now_s := desk.spent_s) < until_s or training.steps < _MIN_STEPS:
        by_clock = before + (1 - before) * (now_s - started_s) / max(until_s - started_s, 1)
        notes.trained = min(by_clock, training.steps / _MIN_STEPS)
        progress("Training", notes.trained, 1)
        training.step(notes.trained)
        if now_s - saved_s > _CHECKPOINT_EVERY_S:
            training.save(desk.checkpoint)
            desk.note()
            saved_s = now_s
    progress("Training", 1, 1)
    return training


def _write(model: Path, training: "Training", syllabus: Syllabus, passages: Sequence[Passage]) -> None:
    from tallycam.learn.jde.export import export

    greys = ([one.frame(row).grey for row in range(0, len(one.time_s), 4)] for one in passages[:_MAX_VIEWS])
    facts = Facts(list(syllabus.kinds), syllabus.picture_px, list(map(outline, greys)))
    export(training.network, model, PRODUCER, facts.as_metadata())
