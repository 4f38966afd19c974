"""The command `tallycam doctor`."""

from dataclasses import asdict
from typing import Annotated

from typer import Exit, Option, Typer

from tallycam.cli.options import Device, Json, SiteOption
from tallycam.cli.terminal import print_json, print_table
from tallycam.settings import DEFAULT_DEVICE

app = Typer()


@app.command()
def doctor(
    camera: Annotated[str | None, Option(metavar="DEVICE", help="The camera to try, such as /dev/video1.")] = None,
    device: Device = DEFAULT_DEVICE,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Check the processor, the models, the site and a camera. Downloads nothing."""
    from tallycam.tools.doctor import run_checks

    findings = run_checks(device, camera, site=site)
    if json:
        print_json([asdict(finding) for finding in findings])
    else:
        print_table(
            ["Check", "State", "Detail"], [(finding.check, finding.state, finding.detail) for finding in findings]
        )
    raise Exit(any(finding.state == "fault" for finding in findings))
