"""Commands for road video."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.options import Device, Json, RoadDetector, Site
from tallycam.cli.terminal import notice, print_json, print_table, run, say
from tallycam.errors import TallycamError
from tallycam.settings import DEFAULT_DEVICE

if TYPE_CHECKING:
    from tallycam import Count

app = Typer()


@app.command()
def count(
    videos: Annotated[list[Path], Argument(help="Videos, or folders of them.")],
    line: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]X1,Y1,X2,Y2", help="A line to count; repeat for more. Without one, one is proposed."),
    ] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write a video that shows what was counted.")] = None,
    detector: RoadDetector = None,
    device: Device = DEFAULT_DEVICE,
    site: Site = None,
    json: Json = False,
) -> None:
    """Count road users by line, direction and class. For a line drawn left to right, forward is down the picture."""
    result = run(partial(tallycam.count, videos, line or (), out=out, device=device), detector=detector)
    notice(*result.notices)
    if json:
        print_json(result.as_json())
    else:
        print_count(result)


def print_count(result: "Count") -> None:
    rows = [(one.line.name, way, getattr(one, way)) for one in result.lines for way in ("forward", "backward")]
    kinds = sorted({kind for *_, tally in rows for kind in tally})
    print_table(
        ["Line", "Direction", *kinds, "Total"],
        [[name, way, *(tally[kind] for kind in kinds), tally.total()] for name, way, tally in rows],
    )
    say(f"{result.duration_s:.1f} s of video, detector {result.detector}")
    for path in result.videos:
        say(f"Video: {path}")


@app.command()
def track(
    out: Annotated[Path, Option(metavar="FILE", help="The tracks, as MOTChallenge text.")],
    video: Annotated[Path | None, Argument(help="A video to detect and track road users in.")] = None,
    detections: Annotated[Path | None, Option(metavar="FILE", help="MOTChallenge boxes, in place of a video.")] = None,
    fps: Annotated[float | None, Option(metavar="RATE", help="The frame rate of the detections.")] = None,
    detector: RoadDetector = None,
    device: Device = DEFAULT_DEVICE,
    site: Site = None,
    json: Json = False,
) -> None:
    """Write tracks for other tools, from a video or from stored detections."""
    if video and not detections:
        result = run(partial(tallycam.track, video, out, device=device), detector=detector)
    elif detections and fps is not None and not video:
        result = run(partial(tallycam.track_detections, detections, fps, out))
    else:
        raise TallycamError("Give either a video, or --detections with --fps.")
    notice(*result.notices)
    if json:
        print_json({"out": str(result.path), "tracks": result.tracks})
    else:
        say(f"Wrote {result.tracks} tracks to {result.path}.")
