"""The command `tallycam verify`."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Typer

import tallycam
from tallycam.cli.detectors import locate_face_detector
from tallycam.cli.options import (
    Device,
    FaceDetectorOption,
    Json,
    RecogniserOption,
    SiteOption,
)
from tallycam.cli.terminal import print_json, print_line, run_job
from tallycam.settings import DEFAULT_DEVICE

app = Typer()


@app.command()
def verify(
    first: Annotated[Path, Argument(help="A photo or clip.")],
    second: Annotated[Path, Argument(help="Another.")],
    detector: FaceDetectorOption = None,
    recogniser: RecogniserOption = None,
    device: Device = DEFAULT_DEVICE,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Say whether two photos show the same person."""
    result = run_job(
        partial(tallycam.verify, first, second, device=device),
        detector=locate_face_detector(detector, site),
        recogniser=recogniser,
    )
    if json:
        print_json(asdict(result))
    else:
        words = {True: "The same person", False: "Different people", None: "Unsure: look for yourself"}
        print_line(f"{words[result.same]} (score {result.score})")
