"""The command `tallycam cluster`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

import tallycam
from tallycam.cli.detectors import locate_face_detector
from tallycam.cli.options import (
    Device,
    FaceDetectorOption,
    Json,
    Photos,
    RecogniserOption,
    SiteOption,
)
from tallycam.cli.terminal import print_json, print_line, print_notice, run_job
from tallycam.settings import DEFAULT_DEVICE

app = Typer()


@app.command()
def cluster(
    photos: Photos,
    out: Annotated[Path | None, Option(metavar="FOLDER", help="Copy each person's photos into a subfolder.")] = None,
    everyone: Annotated[bool, Option("--everyone", help="Use all faces in the foreground, not the main one.")] = False,
    detector: FaceDetectorOption = None,
    recogniser: RecogniserOption = None,
    device: Device = DEFAULT_DEVICE,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Group unsorted photos by person."""
    job = partial(tallycam.cluster, photos, out=out, everyone=everyone, device=device)
    result = run_job(job, detector=locate_face_detector(detector, site), recogniser=recogniser)
    print_notice(*(f"Skipped {error.message}" for error in result.unreadable))
    if json:
        print_json(result.as_json())
        return
    for name, files in (result.people | {"No usable face": result.no_face}).items():
        if files:
            print_line("\n  ".join([f"{name} ({len(files)})", *map(str, files)]))
