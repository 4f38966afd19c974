"""The command `tallycam capture`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.detectors import locate_face_detector
from tallycam.cli.options import Device, FaceDetectorOption, Json, Person, SiteOption
from tallycam.cli.terminal import print_json, print_line, run_job
from tallycam.settings import DEFAULT_DEVICE

app = Typer()


@app.command()
def capture(
    person: Person,
    out: Annotated[Path, Option(metavar="FOLDER", help="The photos go into a subfolder named after the id.")],
    clip: Annotated[Path | None, Argument(help="A clip of this one person, in place of the camera.")] = None,
    camera: Annotated[str, Option(metavar="DEVICE", help="The camera's number or device file.")] = "0",
    samples: Annotated[int, Option(metavar="N", help="How many photos to take.")] = 20,
    detector: FaceDetectorOption = None,
    device: Device = DEFAULT_DEVICE,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Save samples of one person's face, ready for `enroll`."""
    job = partial(tallycam.capture, person, out, clip=clip, camera=camera, samples=samples, device=device)
    paths = run_job(job, detector=locate_face_detector(detector, site))
    if json:
        print_json(list(map(str, paths)))
    else:
        print_line(f"Saved {len(paths)} of {samples} samples in {paths[0].parent}.")
