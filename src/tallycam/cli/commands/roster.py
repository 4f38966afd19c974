"""The commands under `tallycam roster`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.imports import Expect, print_changes_as_json, print_lists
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
from tallycam.cli.terminal import confirm, is_interactive, print_line, print_notice, print_report
from tallycam.errors import TallycamError

if TYPE_CHECKING:
    from tallycam.attendance.rosters.changes import RosterChanges
    from tallycam.tabular.table import Reading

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
    from tallycam.attendance.rosters.changes import describe_questions
    from tallycam.tabular.table import Reading, parse_column_options

    reading = Reading(parse_column_options(column), sheet, encoding, day_first, fill_down, include or [], exclude or [])
    job = partial(tallycam.import_roster, file, course=course, by=by, site=site)
    if not dry_run and is_interactive():
        reading, drop, expect = _ask_questions(job, reading, drop, expect)
    changes = job(reading=reading, drop=drop, dry_run=dry_run, expect=expect)
    print_notice(*changes.notices, *[describe_questions(changes.questions)] * bool(changes.questions))
    if json:
        print_changes_as_json(changes, dry_run)
    else:
        _print_changes(changes, dry_run)


@app.command("show")
def show_roster(course: AnyCourse = None, out: ReportFile = None, site: SiteOption = None, json: Json = False) -> None:
    """Who is on a course, from when to when, and whether the camera can mark them."""
    from tallycam.attendance.reports.lists import roster_list

    print_report(roster_list(course, site=site), out, json)


def _ask_questions(
    job: Callable[..., "RosterChanges"], reading: "Reading", drop: bool | None, expect: str | None
) -> tuple["Reading", bool | None, str | None]:
    """Ask about unknown statuses and about dropping people. Return `reading`, `drop` and `expect` with the answers."""
    from tallycam.text import short_list

    preview = job(reading=reading, drop=True, dry_run=True, expect=expect)
    if preview.questions:
        include, exclude = list(reading.include), list(reading.exclude)
        for question in preview.questions:
            text = f"Are those with the {question.column} {question.value!r} current students?"
            (include if confirm(f"{text} {short_list(question.people)}") else exclude).append(question.value)
        reading, expect = replace(reading, include=include, exclude=exclude), None
        preview = job(reading=reading, drop=True, dry_run=True)
    if drop is None and preview.dropped:
        leavers = "".join(f"  {member}\n" for member in preview.seats(preview.dropped, "from"))
        drop, expect = confirm(f"The file leaves out:\n{leavers}Drop them? Their marks stay."), preview.preview
        if not drop and not confirm("Import the rest, and keep them on?"):
            raise TallycamError("Nothing was imported.")
    return reading, drop, expect


def _print_changes(changes: "RosterChanges", dry_run: bool) -> None:
    from tallycam.tabular.skipped import group_by_reason

    new = changes.added | {"people": list(map(changes.person, changes.added["people"]))}
    groups = {f"New {kind}": codes for kind, codes in new.items()} | {
        "Changed": [f"{changes.person(code)}: {how}" for code, how in changes.changed],
        "Joining": changes.seats(changes.joined, "on"),
        "Dropped": changes.seats(changes.dropped, "from"),
        "Not in the file, but kept on (--yes drops them)": changes.seats(changes.kept, "on"),
    }
    groups |= {f"Skipped, because {reason}": rows for reason, rows in group_by_reason(changes.skipped).items()}
    print_lists(groups, whole=dry_run)
    if not (any(changes.added.values()) or changes.changed or changes.joined or changes.dropped):
        print_line("Nothing to change.")
    elif dry_run:
        print_line(f"This was a dry run: nothing was changed. To import exactly this, add --expect {changes.preview}.")
    else:
        print_line("Imported.")
