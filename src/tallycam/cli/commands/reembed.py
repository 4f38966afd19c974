"""The command `tallycam reembed`."""

from functools import partial
from typing import Annotated

from typer import Argument, Typer

import tallycam
from tallycam.cli.options import (
    By,
    Device,
    SiteOption,
)
from tallycam.cli.terminal import print_line, run_job
from tallycam.settings import DEFAULT_DEVICE

app = Typer()


@app.command()
def reembed(
    recogniser: Annotated[str, Argument(help="The recogniser to switch to.")],
    by: By = None,
    device: Device = DEFAULT_DEVICE,
    site: SiteOption = None,
) -> None:
    """Switch the site to another recogniser, using its stored face crops."""
    templates = run_job(partial(tallycam.reembed, recogniser, by=by, device=device, site=site))
    print_line(f"Remade {templates} templates with {recogniser}.")
