"""The command `tallycam count`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.counts import print_count_result
from tallycam.cli.options import Association, Device, Json, RoadDetectorOption, SiteOption
from tallycam.cli.terminal import print_notice, run_job
from tallycam.settings import DEFAULT_DEVICE

app = Typer()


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
    detail: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="For the report, such as weather=Dry, units=mph or pcu.truck=2.3; repeat."),
    ] = None,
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
    fresh: Annotated[bool, Option("--fresh", help="Detect again, even if tracks are stored.")] = False,
    follow: Annotated[
        bool | None, Option(help="Keep lines on the road if the camera moves. By default only with --scene.")
    ] = None,
    check: Annotated[bool, Option("--check", help="Count only the first minute, to see any flags quickly.")] = False,
    detector: RoadDetectorOption = None,
    association: Association = None,
    appearance: Annotated[
        bool | None, Option(help="Also match road users by their appearance. The default depends on the detector.")
    ] = None,
    device: Device = DEFAULT_DEVICE,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Count road users by line, direction and class. For a line drawn left to right, forward is down the picture."""
    from tallycam.traffic.scene.details import parse_detail_settings

    job = partial(
        tallycam.count,
        videos,
        line or (),
        scene=scene,
        study=study,
        out=out,
        details=parse_detail_settings(detail or ()),
        start=start,
        zone=zone,
        fps=fps,
        interval=interval,
        cluster=cluster,
        chunk=chunk,
        whole=whole,
        fresh=fresh,
        follow=follow,
        check=check,
        association=association,
        appearance=appearance,
        device=device,
        site=site,
        notify=print_notice,
    )
    print_count_result(run_job(job, detector=detector), json)
