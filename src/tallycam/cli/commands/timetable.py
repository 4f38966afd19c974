"""The commands under `tallycam timetable`."""

from collections.abc import Callable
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
    Course,
    DryRun,
    Encoding,
    ForGroup,
    From,
    Json,
    Minutes,
    NewMinutes,
    ReportFile,
    Room,
    RoomCampus,
    SheetName,
    SiteOption,
    Title,
    To,
)
from tallycam.cli.terminal import confirm, is_interactive, print_line, print_notice, print_report
from tallycam.errors import TallycamError

if TYPE_CHECKING:
    from tallycam.attendance.schedule.reconcile import TimetableChanges

app = Typer(name="timetable", no_args_is_help=True, help="Make lessons from a file or a weekly rule, and correct them.")

Replace = Annotated[bool, Option("--replace", help="Also remove the unmarked lessons of earlier files or rules.")]
Correct = Annotated[
    bool | None,
    Option("--correct/--keep", help="Replace, or keep, earlier lessons that the new ones overlap or repeat."),
]
RuleNumber = Annotated[int, Argument(metavar="NUMBER", help="As `timetable list` gives it.")]


@app.command("import")
def import_timetable(
    file: Annotated[Path, Argument(help="An iCalendar (.ics), CSV, XLSX, XLS or ODS file.")],
    course: Annotated[str | None, Option(metavar="CODE", help="Its course; else each entry must name its own.")] = None,
    match: Annotated[str | None, Option(metavar="TEXT", help="Only events with this in their title.")] = None,
    campus: RoomCampus = None,
    group: ForGroup = None,
    first_day: From = None,
    last_day: To = None,
    column: Columns = None,
    sheet: SheetName = None,
    encoding: Encoding = None,
    day_first: Annotated[bool | None, Option("--day-first/--month-first", help="How to read 01/02/2027.")] = None,
    fill_down: Annotated[bool, Option("--fill-down", help="A blank course cell means the course above it.")] = False,
    replace: Replace = False,
    correct: Correct = None,
    dry_run: DryRun = False,
    expect: Expect = None,
    by: By = None,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Read lessons from a calendar or a spreadsheet. Read it again when it changes."""
    from tallycam.tabular.table import Reading, parse_column_options

    reading = Reading(parse_column_options(column), sheet, encoding, day_first, fill_down)
    period = tallycam.Period.parse(first_day, last_day)
    job = partial(
        tallycam.import_timetable, file, course=course, match=match, campus=campus, period=period, replace=replace,
        group=group, reading=reading, expect=expect, by=by, site=site,
    )  # fmt: skip
    changes = _apply_changes(job, correct, dry_run, json)
    if dry_run and not json:
        print_line(f"To import exactly this, add --expect {changes.preview}.")


@app.command()
def weekly(
    days: Annotated[str, Argument(help="Such as mon or mon,thu.")],
    starts: Annotated[str, Argument(metavar="HH:MM", help="The local time.")],
    course: Course,
    first_day: Annotated[str, Option("--from", metavar="DAY", help="The term's first day.")],
    last_day: Annotated[str, Option("--to", metavar="DAY", help="Its last day.")],
    minutes: Minutes = 90,
    every: Annotated[int, Option(metavar="WEEKS", help="2 for every second week.")] = 1,
    skip: Annotated[list[str] | None, Option(metavar="DAY", help="A holiday; repeat for more.")] = None,
    room: Room = None,
    campus: RoomCampus = None,
    group: ForGroup = None,
    title: Title = None,
    replace: Replace = False,
    correct: Correct = None,
    dry_run: DryRun = False,
    by: By = None,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Make lessons at the same local time every week."""
    from tallycam.attendance.schedule.timetable import add_weekly

    job = partial(
        add_weekly, course, days.split(","), starts, first_day, last_day, minutes=minutes, every=every, skip=skip or (),
        room=room, campus=campus, title=title, group=group, replace=replace, by=by, site=site,
    )  # fmt: skip
    _apply_changes(job, correct, dry_run, json)


@app.command("list")
def list_rules(course: AnyCourse = None, out: ReportFile = None, site: SiteOption = None, json: Json = False) -> None:
    """The weekly rules and imported files, with their numbers."""
    from tallycam.attendance.schedule.timetable import list_series
    from tallycam.output.report import Report, ReportTable

    rows = [
        [series.number, series.course, str(series), *vars(series.period).values(), len(series.lesson_ids)]
        for series in list_series(course, site=site)
    ]
    print_report(
        Report("Rules", {"Rules": ReportTable(("Number", "Course", "Rule", "First", "Last", "Lessons"), rows)}),
        out,
        json,
    )


@app.command("change")
def change_rule(
    number: RuleNumber,
    course: Course,
    days: Annotated[str | None, Option("--days", metavar="DAYS", help="Such as mon or mon,thu.")] = None,
    starts: Annotated[str | None, Option(metavar="HH:MM", help="The local time.")] = None,
    first_day: From = None,
    last_day: To = None,
    minutes: NewMinutes = None,
    every: Annotated[int | None, Option(metavar="WEEKS", help="2 for every second week.")] = None,
    skip: Annotated[list[str] | None, Option(metavar="DAY", help="All its holidays; repeat for more.")] = None,
    room: Room = None,
    campus: RoomCampus = None,
    group: ForGroup = None,
    title: Title = None,
    correct: Correct = None,
    dry_run: DryRun = False,
    by: By = None,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Correct a weekly rule. Lessons whose roll was taken stay as they are."""
    from tallycam.attendance.schedule.timetable import change_weekly

    job = partial(
        change_weekly, course, number, days=days.split(",") if days else None, starts=starts, first_day=first_day,
        last_day=last_day, minutes=minutes, every=every, skip=skip or None, room=room, campus=campus, title=title,
        group=group, by=by, site=site,
    )  # fmt: skip
    _apply_changes(job, correct, dry_run, json)


@app.command("delete")
def delete_rule(
    number: RuleNumber,
    course: Course,
    dry_run: DryRun = False,
    by: By = None,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Remove the lessons of a weekly rule, or those from files. Lessons with marks stay."""
    from tallycam.attendance.schedule.timetable import delete_series

    _print_changes(delete_series(course, number, dry_run=dry_run, by=by, site=site), dry_run, json)


def _apply_changes(
    job: Callable[..., "TimetableChanges"], correct: bool | None, dry_run: bool, json: bool
) -> "TimetableChanges":
    """At a terminal, first ask whether the new lessons correct earlier ones. The answer holds for those alone."""
    from tallycam.text import short_list

    if correct is None and not dry_run and is_interactive() and (earlier := job(correct=False, dry_run=True).earlier):
        preview = job(correct=True, dry_run=True, expect=None).preview
        if correct := confirm(f"Do the new lessons replace {short_list(earlier)}? Lessons with marks stay."):
            job = partial(job, expect=preview)
        elif not confirm("Add them, and keep both?"):
            raise TallycamError("Nothing was changed.")
    _print_changes(changes := job(correct=correct, dry_run=dry_run), dry_run, json)
    return changes


def _print_changes(changes: "TimetableChanges", dry_run: bool, json: bool) -> None:
    from tallycam.tabular.skipped import group_by_reason

    print_notice(*changes.notices)
    if json:
        print_changes_as_json(changes, dry_run)
        return
    groups = {f"Lessons {kind}": getattr(changes, kind) for kind in ("added", "changed", "cancelled", "removed")}
    groups["Earlier lessons that stay (--correct replaces them, --keep keeps both)"] = changes.earlier * dry_run
    groups |= {f"Skipped, because {reason}": events for reason, events in group_by_reason(changes.skipped).items()}
    print_lists(groups, whole=dry_run)
    if changes.unchanged:
        print_line(f"Lessons unchanged: {changes.unchanged:,}")
    if dry_run:
        print_line("This was a dry run: nothing was changed.")
