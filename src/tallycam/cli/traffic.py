"""Commands for road video."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli import corrections, evaluation, nodes
from tallycam.cli.counts import print_count_result
from tallycam.cli.options import Device, Json, RoadDetector, Site
from tallycam.cli.terminal import print_json, print_line, print_notice, run_job
from tallycam.errors import TallycamError
from tallycam.settings import DEFAULT_DEVICE

app = Typer()
app.add_typer(corrections.app, name="correct")
app.add_typer(evaluation.app, name="evaluate")
app.add_typer(nodes.app, name="node")

Association = Annotated[
    str | None,
    Option(metavar="NAME", help="How boxes are given to tracks: optimal or fuzzy. By default as suits the detector."),
]


@app.command()
def count(
    videos: Annotated[list[Path], Argument(help="One camera's videos, or folders of them.")],
    line: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]X1,Y1,X2,Y2", help="A line to count; repeat for more. Without one, one is proposed."),
    ] = None,
    scene: Annotated[Path | None, Option(metavar="FILE", help="Lines, lanes, zones, legs and ground points.")] = None,
    study: Annotated[Path | None, Option(metavar="FOLDER", help="Write the report, workbook and CSV files.")] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write a video that shows what was counted.")] = None,
    start: Annotated[str | None, Option(metavar="ISO_TIME", help="When the first video starts.")] = None,
    zone: Annotated[str | None, Option(metavar="NAME", help="The camera's time zone, if not this machine's.")] = None,
    fps: Annotated[
        float | None, Option(metavar="RATE", help="The true frame rate, for files that state none or a wrong one.")
    ] = None,
    interval: Annotated[str, Option(metavar="LENGTH", help="Such as 30s, 5m or 1h.")] = "15m",
    cluster: Annotated[
        str | None, Option(metavar="local|ADDRESS", help="Track on all cores here, or on a cluster's workers.")
    ] = None,
    chunk: Annotated[
        str, Option(metavar="LENGTH", help="The video that a worker takes at once, rounded up to minutes.")
    ] = "5m",
    whole: Annotated[bool, Option("--whole", help="Track the whole picture, so lines can later go anywhere.")] = False,
    fresh: Annotated[bool, Option("--fresh", help="Detect again, though tracks are stored.")] = False,
    follow: Annotated[
        bool | None, Option(help="Keep lines on the road if the camera moves. By default only with --scene.")
    ] = None,
    check: Annotated[bool, Option("--check", help="Count only the first minute, to see any flags quickly.")] = False,
    detector: RoadDetector = None,
    association: Association = None,
    appearance: Annotated[
        bool | None, Option(help="Let the tracker compare looks too. By default as suits the detector.")
    ] = None,
    device: Device = DEFAULT_DEVICE,
    site: Site = None,
    json: Json = False,
) -> None:
    """Count road users by line, direction and class. For a line drawn left to right, forward is down the picture."""
    files = {"scene": scene, "study": study, "out": out}
    times = {"start": start, "zone": zone, "fps": fps, "interval": interval, "chunk": chunk}
    tracking = {"whole": whole, "fresh": fresh, "association": association, "appearance": appearance, "device": device}
    tracking |= {"follow": follow, "check": check}
    job = partial(
        tallycam.count, videos, line or (), **files, **times, **tracking, cluster=cluster, notify=print_notice
    )  # type: ignore[arg-type]
    print_count_result(run_job(job, detector=detector), json)


@app.command()
def track(
    out: Annotated[Path, Option(metavar="FILE", help="The tracks, as MOTChallenge text.")],
    video: Annotated[Path | None, Argument(help="A video to detect and track road users in.")] = None,
    detections: Annotated[Path | None, Option(metavar="FILE", help="MOTChallenge boxes, in place of a video.")] = None,
    fps: Annotated[float | None, Option(metavar="RATE", help="The frame rate of the detections.")] = None,
    detector: RoadDetector = None,
    association: Association = None,
    device: Device = DEFAULT_DEVICE,
    site: Site = None,
    json: Json = False,
) -> None:
    """Write tracks for other tools, from a video or from stored detections."""
    if video and not detections:
        result = run_job(partial(tallycam.track, video, out, association=association, device=device), detector=detector)
    elif detections and fps is not None and not video:
        result = run_job(partial(tallycam.track_detections, detections, fps, out, association=association))
    else:
        raise TallycamError("Give either a video, or --detections with --fps.")
    print_notice(*result.notices)
    if json:
        print_json({"out": str(result.path), "tracks": result.tracks})
    else:
        print_line(f"Wrote {result.tracks} tracks to {result.path}.")


@app.command()
def frame(
    video: Annotated[Path, Argument(help="A video.")],
    out: Annotated[Path, Option(metavar="FILE", help="The picture, such as frame.png.")],
    at: Annotated[float, Option(metavar="SECONDS", help="How far into the video.")] = 0,
    site: Site = None,
) -> None:
    """Save one upright frame, to read pixel positions from and to use as a scene's reference."""
    from tallycam.traffic.exports.annotated_video import save_frame

    bounds = save_frame(video, at, out)
    print_line(f"Wrote {out}, {bounds.width} x {bounds.height} pixels.")
