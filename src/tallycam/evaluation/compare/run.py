"""`compare`: measuring every method on the data sets in a folder."""

import math
import os
import tempfile
from collections.abc import Collection
from os import PathLike
from pathlib import Path

from tallycam.errors import FileError, TallycamError
from tallycam.evaluation.compare import detection_task
from tallycam.evaluation.compare.budget import Prices, choose_pipelines
from tallycam.evaluation.compare.context import CompareContext
from tallycam.evaluation.compare.counting_task import compare_counters
from tallycam.evaluation.compare.datasets import Datasets, find_datasets
from tallycam.evaluation.compare.gender_task import RECIPES, compare_classifiers
from tallycam.evaluation.compare.recognition_task import compare_recognisers
from tallycam.evaluation.compare.report import MethodComparison
from tallycam.evaluation.compare.results import FACE_DETECTION, ROAD_DETECTION, TASKS
from tallycam.faces.methods import RECOGNISERS
from tallycam.files import check_output
from tallycam.nets.runtime import describe_devices
from tallycam.objects.methods import DETECTORS
from tallycam.output.pages import write_page
from tallycam.progress import Progress, ignore_progress
from tallycam.settings import DEFAULT_DEVICE

METHODS = list(
    dict.fromkeys([*detection_task.METHODS[FACE_DETECTION], *RECOGNISERS.factories, *RECIPES, *DETECTORS.factories])
)


def compare(
    folder: str | PathLike[str],
    *,
    quick: bool = False,
    methods: Collection[str] = (),
    out: str | PathLike[str] | None = None,
    budget: float | None = None,
    faces: int = 1,
    prices: Prices | None = None,
    device: str = DEFAULT_DEVICE,
    progress: Progress = ignore_progress,
) -> MethodComparison:
    """Measure all methods, or those that are named, and write the page `out`.

    `budget` is the frame rate that a pipeline must reach, and `faces` is the number of faces in each frame.
    """
    if unknown := set(methods).difference(METHODS):
        raise TallycamError(f"There is no method called {min(unknown)!r}. Choose from: {', '.join(METHODS)}.")
    if (budget is not None and not 0 < budget < math.inf) or faces < 1:
        raise TallycamError("The budget is a frame rate above 0, and a frame has at least one face.")
    datasets = find_datasets(Path(folder))
    if out is not None:
        if Path(out).suffix.lower() != ".html":
            raise FileError(Path(out), "the report's name must end in .html")
        check_output(Path(out))
    with tempfile.TemporaryDirectory() as temp_dir:
        context = CompareContext(quick, methods, device, Path(temp_dir), progress)
        _measure_all(context, datasets)
    if paths := context.photos_without_face:
        context.notices.append(f"Left out {len(paths)} photos with no face that can be read, such as {paths[0]}.")
    if not context.measurements:
        raise FileError(
            Path(folder), " ".join(["has no data on which these methods can be measured.", *context.notices])
        )
    measurements = sorted(
        context.measurements,
        key=lambda measurement: (
            TASKS.index(measurement.task),
            -measurement.accuracy.value if measurement.accuracy else 1,
        ),
    )
    machine = f"{describe_devices().get(device.upper(), device)}, {os.cpu_count()} cores"
    pipelines = choose_pipelines(measurements, budget, faces) if budget else []
    result = MethodComparison(measurements, machine, quick, prices or Prices(), budget, pipelines, context.notices)
    if out is not None:
        write_page(Path(out), result.as_html())
    return result


def _measure_all(context: CompareContext, datasets: Datasets) -> None:
    photos = detection_task.group_photos_by_task(context, datasets.boxes)
    trained_detectors = {
        task: detection_task.compare_detectors(context, task, task_photos)
        for task, task_photos in photos.items()
        if task_photos
    }
    with context.skip_bad_files():
        compare_recognisers(context, datasets)
    with context.skip_bad_files():
        if datasets.gender:
            compare_classifiers(context, datasets.gender)
    with context.skip_bad_files():
        if datasets.counts:
            compare_counters(context, datasets.counts, trained_detectors.get(ROAD_DETECTION, {}))
