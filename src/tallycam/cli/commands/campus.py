"""The commands under `tallycam campus`."""

from typing import Annotated

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.options import (
    By,
    DryRun,
    Json,
    ReportFile,
    SiteOption,
)
from tallycam.cli.terminal import print_line, print_notice, print_report
from tallycam.errors import TallycamError

app = Typer(name="campus", no_args_is_help=True, help="Campuses, their time zones and their closures.")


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


@app.command()
def close(
    first_day: Annotated[str, Option("--from", metavar="DAY", help="The first day.")],
    campus: Annotated[str | None, Argument(metavar="[NAME]", help="The campus.")] = None,
    last_day: Annotated[str | None, Option("--to", metavar="DAY", help="The last day, if it is another.")] = None,
    whole_site: Annotated[bool, Option("--all", help="The whole site, in place of one campus.")] = False,
    title: Annotated[str | None, Option(metavar="TEXT", help="Such as Spring break.")] = None,
    with_marks: Annotated[
        bool, Option("--with-marks", help="Also cancel lessons whose attendance was taken. They keep their marks.")
    ] = False,
    dry_run: DryRun = False,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Cancel the lessons on some days, and any that a timetable adds later."""
    if bool(campus) == whole_site:
        raise TallycamError("Name the campus, or give --all to close the whole site.")
    result = tallycam.close_campus(
        campus, first_day, last_day, title=title, with_marks=with_marks, dry_run=dry_run, by=by, site=site
    )
    print_notice(*result.notices)
    if dry_run:
        print_line(f"This would close {result.closure}. Lessons to be cancelled: {result.lessons:,}.")
    else:
        print_line(f"Closure {result.closure.number}: {result.closure}. Lessons cancelled: {result.lessons:,}.")


@app.command()
def closures(out: ReportFile = None, site: SiteOption = None, json: Json = False) -> None:
    """Every closure, with the lessons that it cancels."""
    from tallycam.attendance.schedule.closures import closure_report

    print_report(closure_report(tallycam.list_closures(site=site)), out, json)


@app.command()
def reopen(
    number: Annotated[int, Argument(metavar="NUMBER", help="The closure's number, from `campus closures`.")],
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Take a closure back. Its lessons return, with their marks."""
    result = tallycam.reopen_campus(number, by=by, site=site)
    print_line(f"Reopened {result.closure}. Lessons restored: {result.lessons:,}.")
