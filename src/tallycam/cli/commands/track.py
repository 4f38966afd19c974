"""The command `tallycam track`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.detectors import locate_road_detector
from tallycam.cli.options import Association, Device, Json, RoadDetectorOption, SiteOption
from tallycam.cli.terminal import print_json, print_line, print_notice, run_job
from tallycam.errors import TallycamError
from tallycam.settings import DEFAULT_DEVICE

app = Typer()


@app.command()
def track(
    out: Annotated[Path, Option(metavar="FILE", help="The tracks, as MOTChallenge text.")],
    video: Annotated[Path | None, Argument(help="A video to detect and track road users in.")] = None,
    detections: Annotated[Path | None, Option(metavar="FILE", help="MOTChallenge boxes, in place of a video.")] = None,
    fps: Annotated[float | None, Option(metavar="RATE", help="The frame rate of the detections.")] = None,
    detector: RoadDetectorOption = None,
    association: Association = None,
    device: Device = DEFAULT_DEVICE,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Write tracks for other tools, from a video or from stored detections."""
    if video and not detections:
        job = partial(tallycam.track, video, out, association=association, device=device)
        result = run_job(job, detector=locate_road_detector(detector, site))
    elif detections and fps is not None and not video:
        result = run_job(partial(tallycam.track_detections, detections, fps, out, association=association))
    else:
        raise TallycamError("Give either a video, or --detections with --fps.")
    print_notice(*result.notices)
    if json:
        print_json({"out": str(result.path), "tracks": result.tracks})
    else:
        print_line(f"Wrote {result.tracks} tracks to {result.path}.")
