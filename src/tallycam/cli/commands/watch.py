"""The command `tallycam watch`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Typer

from tallycam.cli.options import (
    CAMERAS_FILE_HELP,
    Device,
    SiteOption,
)
from tallycam.cli.terminal import print_notice
from tallycam.settings import DEFAULT_DEVICE

app = Typer()


@app.command()
def watch(
    file: Annotated[Path | None, Argument(help=CAMERAS_FILE_HELP)] = None,
    device: Device = DEFAULT_DEVICE,
    site: SiteOption = None,
) -> None:
    """Run room, door and traffic cameras until stopped."""
    from tallycam.live import watch

    with suppress(KeyboardInterrupt):
        watch.watch(file, device=device, notify=print_notice, site=site)
