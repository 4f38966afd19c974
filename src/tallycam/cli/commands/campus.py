"""The commands under `tallycam campus`."""

from typing import Annotated

from typer import Argument, Option, Typer

from tallycam.cli.options import (
    By,
    Json,
    ReportFile,
    SiteOption,
)
from tallycam.cli.terminal import print_line, print_notice, print_report

app = Typer(name="campus", no_args_is_help=True, help="Campuses and their time zones.")


@app.command("list")
def list_campuses(out: ReportFile = None, site: SiteOption = None, json: Json = False) -> None:
    """Every campus."""
    from tallycam.attendance.reports.lists import campus_list

    print_report(campus_list(site=site), out, json)


@app.command("set")
def set_campus(
    campus: Annotated[str, Argument(metavar="NAME", help="The campus.")],
    zone: Annotated[str | None, Option(metavar="NAME", help="Its time zone, such as Europe/Warsaw.")] = None,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Add a campus, or give it its time zone. Its lessons follow."""
    from tallycam.attendance.people import places

    print_notice(*places.set_campus(campus, zone, by=by, site=site))
    print_line(f"Saved {campus}.")
