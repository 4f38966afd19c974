"""Teaching: the ten-minute runs, and what each part of the network adds.

python -m benchmarks.teaching avenue|blackfriars|parts [FOLDER]

Models are kept in FOLDER, and one that is there already is scored without being taught again.
"""

import json
import subprocess
import sys
import tempfile
import timeit
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import tallycam
from benchmarks.timing import print_rows, run_command, run_once
from benchmarks.traffic import AVENUE_LINE
from tallycam.evaluation.average_precision import TrueBoxes, mean_scores, merge_classes, score_classes
from tallycam.evaluation.count_scores import score_clip
from tallycam.evaluation.track_scores import score_tracks
from tallycam.learn.jde.export import export_onnx
from tallycam.learn.jde.network import DEFAULT_CONFIG
from tallycam.learn.jde.trainer import JdeTrainer
from tallycam.media.video import Video
from tallycam.objects.methods import load_road_detector
from tallycam.objects.taught import PRODUCER, TaughtMetadata
from tallycam.tracking.follow import follow
from tallycam.tracking.mot import read_rows, rows_to_xyxy
from tallycam.tracking.scaling import ScalePolicy
from tallycam.traffic.scene.scene import UNMOTORISED, Line, Scene
from tallycam.training.teach import clips, pseudo_labels, teachers
from tallycam.training.teach.dataset import build_dataset
from tests.support.accuracy.road_clips import avenue, labelled
from tests.support.datasets import data_folder

CLASSES = np.array(["car", "car", "bus", "truck", "motorcycle"])  # No stock detector knows a van.
PARTS = {
    "boxes-only": replace(DEFAULT_CONFIG, fusion=False, embedding=0),
    "no-embedding": replace(DEFAULT_CONFIG, embedding=0),
    "no-fusion": replace(DEFAULT_CONFIG, fusion=False),
    "whole": DEFAULT_CONFIG,
}
STEPS, SEEDS = 3000, 3
COLUMNS = ["Any vehicle: AP50", "AP", "By class: mAP50", "mAP", "Miscounted", "IDF1", "Id switches"]


def london(name: str) -> Path:
    return data_folder() / "traffic" / f"blackfriars-{name}.mp4"


def teach(video: Path, model: Path, *more: str) -> None:
    if not model.exists():
        run = run_once("teach", video, "--out", model, "--minutes", 10, *more)
        print(run.output, run, sep="\n\n", end="\n\n")


def on_avenue(folder: Path) -> None:
    for name, part in (("first", ["-t", "36"]), ("rest", ["-ss", "36"])):
        cut = ["ffmpeg", "-v", "error", "-y", "-i", avenue(), *part, "-crf", "18", folder / f"{name}.mp4"]
        subprocess.run(cut, check=True)
    teach(folder / "first.mp4", model := folder / "avenue.onnx", "--line", AVENUE_LINE)
    rows = []
    for detector in (model, "yolox-nano"):
        options = ["--line", AVENUE_LINE, "--detector", detector, "--fresh", "--json", "--site", folder / "site"]
        run = run_command("count", folder / "rest.mp4", *options)
        line = json.loads(run.output)["lines"][0]
        ms = detector_ms(folder / "rest.mp4", detector)
        rows.append([Path(detector).name, line["forward"], line["backward"], f"{ms:.1f}", run])
    print_rows(["The rest of the avenue", "Forward", "Backward", "ms a frame", "Whole command"], *rows)


def detector_ms(clip: Path, name: Path | str) -> float:
    """On one core, over every picture that it is shown during a count."""
    detector, video, frames = load_road_detector(name, "CPU"), Video(clip), []
    recorder = SimpleNamespace(
        config=detector.config, detect=lambda frame: frames.append(frame) or detector.detect(frame)
    )
    list(follow(video.frames, recorder, Scene(lines=(Line.parse(AVENUE_LINE),)).tracking_region(video.bounds)))
    return 1000 * timeit.timeit(lambda: list(map(detector.detect, frames)), number=1) / len(frames)


def scores_on_queue(detector: Path | str, folder: Path) -> list[float]:
    """Every other frame, with each detector shown the picture as it is while counting."""
    clip, method = london("queue"), load_road_detector(detector, "CPU")
    truth, video, scored_images = read_rows(clip.with_suffix(".gt.txt"), 8), Video(clip), []
    scale_policy = ScalePolicy(method.config, video.bounds, video.bounds)
    for number, frame in enumerate(video.frames(), start=1):
        if number % 2:
            scale_policy.update(detections := scale_policy.next_input(difficulty=1).detect(method, frame))
            rows = truth[truth[:, 0] == number]
            true_boxes = TrueBoxes(rows_to_xyxy(rows), CLASSES[rows[:, 7].astype(int) - 1], np.zeros(len(rows), bool))
            scored_images.append((detections[~np.isin(detections.class_name, UNMOTORISED)], true_boxes))
    any_class, by_class = (
        mean_scores(score_classes(images).values()) for images in (merge_classes(scored_images), scored_images)
    )
    miscounted = sum(score_clip(clip, labelled()[clip], detector).errors)
    tracks = tallycam.track(clip, folder / "tracks.txt", detector=detector).path
    identity = score_tracks(clip.with_suffix(".gt.txt"), tracks)
    precision = [any_class["map50"], any_class["map"], by_class["map50"], by_class["map"]]
    return [*precision, miscounted, identity["idf1"], identity["id_switches"]]


def on_blackfriars(folder: Path) -> None:
    teach(london("flowing"), model := folder / "blackfriars.onnx")
    public = ("--labels", str(london("flowing").with_suffix(".gt.txt")), "--classes", ",".join(CLASSES))
    teach(london("flowing"), labelled_model := folder / "labelled.onnx", *public)
    rows = (
        [Path(detector).name, *scores_on_queue(detector, folder)]
        for detector in (model, labelled_model, "yolox-nano", "yolov5n")
    )
    print_rows(["blackfriars-queue", *COLUMNS], *rows)


def parts(folder: Path) -> None:
    """The same labels and steps for each design."""
    models = {(name, seed): folder / f"{name}-{seed}.onnx" for name in PARTS for seed in range(SEEDS)}
    if missing := {key: path for key, path in models.items() if not path.exists()}:
        video, ensemble = Video(london("flowing")), teachers.TeacherEnsemble(["yolox-nano", "detr"], 1, 1000)
        (span,), _ = clips.plan_spans([video.duration_s], [])
        clip = clips.read_clip(video, span, 0.08, ensemble.detect, lambda: True)
        dataset = build_dataset([pseudo_labels.label_clip(clip)], [], video.bounds)
        for (name, seed), path in missing.items():
            trainer = JdeTrainer(dataset.examples, len(dataset.class_counts), 2, PARTS[name], seed)
            for step in range(STEPS):
                trainer.step(step / STEPS)
            export_onnx(
                trainer.network,
                path,
                PRODUCER,
                TaughtMetadata(list(dataset.class_counts), dataset.picture_px, []).as_metadata(),
            )
    rows = []
    for name in PARTS:
        runs = np.array([scores_on_queue(models[name, seed], folder) for seed in range(SEEDS)])
        rows.append([name, *(f"{column.mean():.3g} ± {column.std(ddof=1):.2g}" for column in runs.T)])
    print_rows(["Design", *COLUMNS], *rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        case, folder, *_ = *sys.argv[1:], scratch
        Path(folder).mkdir(exist_ok=True)
        {"avenue": on_avenue, "blackfriars": on_blackfriars, "parts": parts}[case](Path(folder))
