"""The command `tallycam log`."""

from typing import Annotated

from typer import Option, Typer

from tallycam.cli.options import (
    AnyCourse,
    Json,
    ReportFile,
    SiteOption,
)
from tallycam.cli.terminal import print_report

app = Typer()


@app.command()
def log(
    course: AnyCourse = None,
    person: Annotated[str | None, Option("--id", metavar="ID", help="Only this person.")] = None,
    last: Annotated[
        int, Option(metavar="N", min=0, max=10**9, help="How many of the latest entries; 0 for all.")
    ] = 100,
    out: ReportFile = None,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Every change to the register, with who made it."""
    from tallycam.attendance.reports.lists import change_log

    print_report(change_log(course, person, last=last or None, site=site), out, json)
