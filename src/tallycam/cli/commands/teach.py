"""The command `tallycam teach`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.detectors import locate_road_detector
from tallycam.cli.options import Json, SiteOption
from tallycam.cli.terminal import print_json, print_line, print_notice, print_table, run_job

app = Typer()


@app.command()
def teach(
    videos: Annotated[list[Path], Argument(help="One camera's videos, or folders of them.")],
    out: Annotated[Path, Option(metavar="MODEL", help="The model, such as bridge.onnx, to give to --detector.")],
    minutes: Annotated[float, Option(metavar="N", help="How long labelling and training may take.")] = 10,
    line: Annotated[
        list[str] | None,
        Option(metavar="X1,Y1,X2,Y2", help="A line at which to test the result. Without it, one is proposed."),
    ] = None,
    labels: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Your own boxes: COCO .json, or a MOT .txt for each video.")
    ] = None,
    classes: Annotated[str | None, Option(metavar="A,B,...", help="The names of MOT classes 1, 2 and so on.")] = None,
    study: Annotated[Path | None, Option(metavar="FOLDER", help="Learn from this study's corrections.")] = None,
    teacher: Annotated[
        list[str] | None,
        Option(
            metavar="NAME_OR_FILE",
            help="A detector that makes the labels. Repeat it for more, with the quickest first.",
        ),
    ] = None,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Teach a small, fast detector your own camera, without labelling a box."""
    job = partial(
        tallycam.teach,
        videos,
        out,
        minutes=minutes,
        lines=line or (),
        labels=labels or (),
        classes=classes.split(",") if classes else (),
        study=study,
        teachers=[locate_road_detector(name, site) or name for name in teacher or ()],
        notify=print_notice,
    )
    result = run_job(job)
    print_notice(*result.notices)
    if json:
        print_json(result.as_json())
        return
    print_line(
        f"Wrote {result.model}: {result.steps} steps on {result.taught_s:g} s of video, in {result.minutes:g} minutes."
    )
    whose = f"{'your labels and ' if labels or study else ''}the labels of {' and '.join(result.teachers)}"
    print_line(f"\nOn {result.held_back_s:g} s that it has not seen, against {whose}:\n")
    rows = []
    for scores in (result.taught, result.stock):
        precision = (f"{share:.3f}" for share in (scores.map50, scores.map, scores.any_class_ap50))
        rows.append([scores.detector, *precision, f"{scores.miscounted} of {result.vehicles}", f"{scores.ms:.1f}"])
    print_table(["Detector", "mAP50", "mAP", "AP50, any class", "Count error", "ms a frame"], rows)
    print_line(f"\n{result.verdict}")
