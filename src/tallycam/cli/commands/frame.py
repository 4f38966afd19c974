"""The command `tallycam frame`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from tallycam.cli.options import CommandWithoutSite
from tallycam.cli.terminal import print_line

app = Typer()


@app.command(cls=CommandWithoutSite)
def frame(
    video: Annotated[Path, Argument(help="A video.")],
    out: Annotated[Path, Option(metavar="FILE", help="The picture, such as frame.png.")],
    at: Annotated[float, Option(metavar="SECONDS", help="How far into the video.")] = 0,
) -> None:
    """Save one upright frame, to read pixel positions from and to use as a scene's reference."""
    from tallycam.traffic.exports.annotated_video import save_frame

    bounds = save_frame(video, at, out)
    print_line(f"Wrote {out}, {bounds.width} x {bounds.height} pixels.")
