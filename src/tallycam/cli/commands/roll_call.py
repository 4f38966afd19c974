"""The commands under `tallycam roll-call`."""

from typing import Annotated

from typer import Option, Typer

import tallycam
from tallycam.cli.options import (
    AnyCourse,
    By,
    From,
    Group,
    Json,
    ReportFile,
    RollCallNumber,
    SiteOption,
    To,
)
from tallycam.cli.terminal import print_line, print_notice, print_report

app = Typer(name="roll-call", no_args_is_help=True, help="List roll calls, and undo or move one.")


@app.command("list")
def list_roll_calls(
    course: AnyCourse = None,
    first_day: From = None,
    last_day: To = None,
    out: ReportFile = None,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Roll calls with their numbers."""
    from tallycam.attendance.reports.lists import roll_call_list

    print_report(roll_call_list(course, tallycam.Period.parse(first_day, last_day), site=site), out, json)


@app.command()
def undo(number: RollCallNumber, by: By = None, site: SiteOption = None) -> None:
    """Take a roll call back. Other roll calls and marks by hand stay."""
    from tallycam.attendance.marks.roll_call_edits import undo_roll_call

    print_line(f"Took roll call {number} back from {undo_roll_call(number, by=by, site=site)}.")


@app.command()
def move(
    number: RollCallNumber,
    at: Annotated[str | None, Option(metavar="ISO_TIME", help="The time at which it was really taken.")] = None,
    course: Annotated[str | None, Option(metavar="CODE", help="The course that it really shows.")] = None,
    group: Group = None,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Move a roll call to another lesson."""
    from tallycam.attendance.marks.roll_call_edits import explain_unmarked_after_move, move_roll_call

    lesson = move_roll_call(number, at, course=course, group=group, by=by, site=site)
    print_line(f"Moved roll call {number} to {lesson}.")
    print_notice(*explain_unmarked_after_move(number, site=site))
