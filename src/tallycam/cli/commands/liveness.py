"""The command `tallycam liveness`."""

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
    SiteOption,
)
from tallycam.cli.terminal import print_json, print_line, run_job
from tallycam.settings import DEFAULT_DEVICE

app = Typer()


@app.command()
def liveness(
    media: Annotated[list[Path], Argument(help="Photos, videos or folders.")],
    detector: FaceDetectorOption = None,
    device: Device = DEFAULT_DEVICE,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Say whether each main face looks live. This is a hint: good prints and screens can pass."""
    results = run_job(partial(tallycam.liveness, media, device=device), detector=locate_face_detector(detector, site))
    if json:
        print_json([asdict(result) for result in results])
        return
    for result in results:
        words = {True: "looks live", False: "looks like a print or a screen", None: f"cannot tell; {result.reason}"}
        print_line(f"{result.file}: {words[result.live]}")
