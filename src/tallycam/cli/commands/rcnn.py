"""The commands under `tallycam rcnn`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.options import Device, Json, SiteOption
from tallycam.cli.terminal import print_json, print_line, run_job
from tallycam.settings import DEFAULT_DEVICE

app = Typer(name="rcnn", no_args_is_help=True, help="Train a two-stage detector on your own labelled boxes.")


@app.command("train")
def train_rcnn(
    labels: Annotated[Path, Argument(help="A folder of photos with a boxes.csv or a COCO instances.json.")],
    method: Annotated[str, Option(metavar="NAME", help="rcnn or faster-rcnn.")] = "rcnn",
    out: Annotated[
        Path | None, Option(metavar="MODEL", help="The model's file. Without it, --detector takes the method's name.")
    ] = None,
    device: Device = DEFAULT_DEVICE,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Train on faces, on road users, or on both."""
    model, paths = run_job(partial(tallycam.train_rcnn, labels, out=out, method=method, device=device, site=site))
    if json:
        print_json({"out": list(map(str, paths)), "kinds": model.kinds, "photos": model.photos, "boxes": model.boxes})
    else:
        print_line(f"Trained on {model.photos} photos with {model.boxes} boxes of: {', '.join(model.kinds)}.")
        print_line(f"Use it with --detector {out or method}.")
