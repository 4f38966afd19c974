"""The commands under `tallycam evaluate`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from tallycam.cli.detectors import locate_road_detector
from tallycam.cli.options import CommandWithoutSite, Device, Json, RoadDetectorOption, SiteOption
from tallycam.cli.terminal import print_json, print_line, print_table, run_job
from tallycam.settings import DEFAULT_DEVICE

app = Typer(
    name="evaluate",
    no_args_is_help=True,
    help="Score a detector against COCO labels or true counts, or tracks against MOT labels.",
)


@app.command()
def boxes(
    labels: Annotated[Path, Argument(help="A COCO file of true boxes.")],
    images: Annotated[Path | None, Option(metavar="FOLDER", help="Its images, if not beside it.")] = None,
    results: Annotated[
        Path | None, Option(metavar="FILE", help="COCO results to score, in place of a detector.")
    ] = None,
    score: Annotated[float, Option(metavar="SHARE", help="The least score of a box, for precision and recall.")] = 0.3,
    detector: RoadDetectorOption = None,
    device: Device = DEFAULT_DEVICE,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Precision, recall and AP for each class, and their means, by COCO's rules."""
    from tallycam.evaluation.box_scores import score_boxes

    job = partial(score_boxes, labels, images=images, results=results, min_score=score, device=device)
    scores = run_job(job, detector=locate_road_detector(detector, site))
    if json:
        print_json(scores)
    else:
        rows = [[name, *values.values()] for name, values in scores["classes"].items()]
        means = ["mean", None, *(scores[name] for name in ("precision", "recall", "map50", "map"))]
        print_table(["class", "labels", "precision", "recall", "AP50", "AP"], [*rows, means])


@app.command(cls=CommandWithoutSite)
def counts(
    labels: Annotated[Path, Argument(help="A table of clip, line, direction, class, low and high, beside the clips.")],
    detector: RoadDetectorOption = None,
    device: Device = DEFAULT_DEVICE,
    json: Json = False,
) -> None:
    """The count error for each labelled class. Errors on different lines and directions never cancel."""
    from tallycam.evaluation.count_scores import score_counts

    scores = run_job(partial(score_counts, labels, device=device), detector=detector)
    if json:
        print_json(scores)
    else:
        if miscounts := [row for row in scores["counts"] if not row["low"] <= row["counted"] <= row["high"]]:
            print_table(list(miscounts[0]), [list(row.values()) for row in miscounts])
            print_line("")
        rows = [
            [name, f"{values['labelled']:g}", values["miscounted"], f"{values['error']:.1%}"]
            for name, values in scores["classes"].items()
        ]
        print_table(["class", "labelled", "miscounted", "error"], rows)


@app.command(cls=CommandWithoutSite)
def tracks(
    labels: Annotated[Path, Argument(help="The true tracks, as MOTChallenge text.")],
    tracks: Annotated[Path, Argument(help="The tracks to score, such as `tallycam track` writes.")],
    json: Json = False,
) -> None:
    """HOTA, IDF1 and MOTA, by motrics and py-motmetrics."""
    from tallycam.evaluation.track_scores import score_tracks

    scores = score_tracks(labels, tracks)
    if json:
        print_json(scores)
    else:
        print_table(list(scores), [list(scores.values())])
