"""The commands under `tallycam mark-sheet`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.imports import Expect, print_changes_as_json, print_lists
from tallycam.cli.options import By, Columns, Course, DryRun, Encoding, Json, SheetName, SiteOption
from tallycam.cli.terminal import print_line, print_notice

if TYPE_CHECKING:
    from tallycam.attendance.mark_sheets.importing import MarkSheetChanges

app = Typer(name="mark-sheet", no_args_is_help=True, help="Bring in marks from before you used Tallycam.")


@app.command("import")
def import_mark_sheet(
    file: Annotated[Path, Argument(help="A grid of students and days, or Moodle's attendance export.")],
    course: Course,
    dry_run: DryRun = False,
    replace: Annotated[bool, Option("--replace", help="Also replace marks that were made here.")] = False,
    meaning: Annotated[
        list[str] | None, Option(metavar="TEXT=MARK", help="The meaning of another text, such as X=absent.")
    ] = None,
    column: Columns = None,
    sheet: SheetName = None,
    encoding: Encoding = None,
    day_first: Annotated[bool | None, Option("--day-first/--month-first", help="How to read 01/02/2027.")] = None,
    expect: Expect = None,
    by: By = None,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Import past marks: a row for each student, a column for each day, and P, L, E or A."""
    from tallycam.attendance.mark_sheets.grid import parse_meanings
    from tallycam.tabular.table import Reading, parse_column_options

    changes = tallycam.import_mark_sheet(
        file,
        course=course,
        replace=replace,
        meanings=parse_meanings(meaning),
        reading=Reading(parse_column_options(column), sheet, encoding, day_first),
        dry_run=dry_run,
        expect=expect,
        by=by,
        site=site,
    )
    print_notice(*changes.notices)
    if json:
        print_changes_as_json(changes, dry_run)
    else:
        _print_changes(changes, dry_run)


def _print_changes(changes: "MarkSheetChanges", dry_run: bool) -> None:
    from tallycam.tabular.skipped import group_by_reason

    groups = {
        "Lessons": changes.lessons,
        "New lessons": changes.new_lessons,
        "On the course from an earlier day": changes.backdated,
        "Replaced": changes.replaced,
        "Different in the file, but kept": changes.kept,
    }
    groups |= {f"Skipped, because {reason}": rows for reason, rows in group_by_reason(changes.skipped).items()}
    print_lists(groups, whole=dry_run)
    counts = ", ".join(f"{count:,} {status}" for status, count in changes.imported.items())
    if not counts:
        print_line("Nothing to change.")
    elif dry_run:
        print_line(f"Marks to import: {counts}.")
        print_line(f"This was a dry run: nothing was changed. To import exactly this, add --expect {changes.preview}.")
    else:
        print_line(f"Imported: {counts}.")
