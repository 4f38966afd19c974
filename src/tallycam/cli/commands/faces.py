"""The command `tallycam faces`."""

from dataclasses import asdict
from functools import partial

from typer import Typer

import tallycam
from tallycam.cli.detectors import locate_face_detector
from tallycam.cli.options import (
    AnnotatedCopy,
    Device,
    FaceDetectorOption,
    Json,
    Photos,
    SiteOption,
)
from tallycam.cli.terminal import print_json, print_notice, print_table, run_job
from tallycam.settings import DEFAULT_DEVICE

app = Typer()


@app.command("faces")
def find_faces(
    photos: Photos,
    out: AnnotatedCopy = None,
    detector: FaceDetectorOption = None,
    device: Device = DEFAULT_DEVICE,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """List the faces and eyes that a detector finds."""
    faces, failures = run_job(
        partial(tallycam.find_faces, photos, out=out, device=device), detector=locate_face_detector(detector, site)
    )
    print_notice(*(f"Skipped {error.message}" for error in failures))
    if json:
        print_json([asdict(face) for face in faces])
    else:
        rows = [[face.file, *face.box, face.score, len(face.eyes)] for face in faces]
        print_table(["File", "Left", "Top", "Right", "Bottom", "Score", "Eyes"], rows)
