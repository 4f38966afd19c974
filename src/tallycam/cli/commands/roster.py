"""The commands under `tallycam roster`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.imports import Expect
from tallycam.cli.options import (
    AnyCourse,
    By,
    Columns,
    DryRun,
    Encoding,
    Json,
    ReportFile,
    SheetName,
    SiteOption,
)
from tallycam.cli.roster_import import run_roster_import
from tallycam.cli.terminal import print_report

app = Typer(name="roster", no_args_is_help=True, help="Import and show who takes which course.")


@app.command("import")
def import_roster(
    file: Annotated[Path, Argument(help="A CSV, XLSX, XLS or ODS file, or a OneRoster folder or zip.")],
    course: Annotated[str | None, Option(metavar="CODE", help="The file is this course's roster.")] = None,
    dry_run: DryRun = False,
    drop: Annotated[
        bool | None, Option("--yes/--keep", help="Drop, or keep, members whom the file leaves out.")
    ] = None,
    column: Columns = None,
    sheet: SheetName = None,
    encoding: Encoding = None,
    day_first: Annotated[bool | None, Option("--day-first/--month-first", help="How to read 01/02/2027.")] = None,
    fill_down: Annotated[bool, Option("--fill-down", help="A blank course cell means the course above it.")] = False,
    include: Annotated[list[str] | None, Option(metavar="WORD", help="A status or role of current students.")] = None,
    exclude: Annotated[list[str] | None, Option(metavar="WORD", help="A status or role of people to skip.")] = None,
    expect: Expect = None,
    by: By = None,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Import a roster, whole or not at all. It asks about unknown statuses, and before dropping anyone."""
    from tallycam.tabular.table import Reading, parse_column_options

    reading = Reading(parse_column_options(column), sheet, encoding, day_first, fill_down, include or [], exclude or [])
    job = partial(tallycam.import_roster, file, course=course, by=by, site=site)
    run_roster_import(job, reading, drop=drop, dry_run=dry_run, expect=expect, json=json)


@app.command("show")
def show_roster(course: AnyCourse = None, out: ReportFile = None, site: SiteOption = None, json: Json = False) -> None:
    """Who is on a course, from when to when, and whether the camera can mark them."""
    from tallycam.attendance.reports.lists import roster_list

    print_report(roster_list(course, site=site), out, json)
