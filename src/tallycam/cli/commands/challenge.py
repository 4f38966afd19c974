"""The command `tallycam challenge`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

import tallycam
from tallycam.cli.detectors import locate_face_detector
from tallycam.cli.options import (
    Device,
    FaceDetectorOption,
    Json,
    RecogniserOption,
    SiteOption,
)
from tallycam.cli.terminal import print_json, print_line, print_notice
from tallycam.settings import DEFAULT_DEVICE

app = Typer()


@app.command()
def challenge(
    clip: Annotated[Path | None, Argument(help="A recording to judge in place of the camera.")] = None,
    camera: Annotated[str, Option(metavar="DEVICE", help="The camera's number or device file.")] = "0",
    action: Annotated[
        list[str] | None, Option(metavar="NAME", help="blink, open-mouth, shake or nod; repeat for more. Else random.")
    ] = None,
    detector: FaceDetectorOption = None,
    recogniser: RecogniserOption = None,
    device: Device = DEFAULT_DEVICE,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Ask whoever is at the camera to prove they are live. Exits 1 if they do not."""
    result = tallycam.challenge(
        clip,
        camera=camera,
        actions=action or (),
        say=print_notice,
        detector=locate_face_detector(detector, site),
        recogniser=recogniser,
        device=device,
    )
    if json:
        print_json({"passed": result.passed, "actions": result.actions, "reason": result.reason})
    else:
        print_line("Passed" if result.passed else f"Failed: {result.reason}")
    raise Exit(not result.passed)
