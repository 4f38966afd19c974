"""The commands under `tallycam leave`. `tallycam mark excused --from --to` gives leave."""

from typing import Annotated

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.options import AnyCourse, By, From, Json, ReportFile, SiteOption, To
from tallycam.cli.terminal import print_line, print_report

app = Typer(name="leave", no_args_is_help=True, help="Leave that `mark excused ID --from DAY --to DAY` has given.")

LeaveNumber = Annotated[int, Argument(metavar="NUMBER", help="The leave's number, from `leave list`.")]


@app.command("list")
def list_leave(
    person: Annotated[str | None, Argument(metavar="[ID]", help="Only this person's.")] = None,
    course: AnyCourse = None,
    first_day: From = None,
    last_day: To = None,
    out: ReportFile = None,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Who has leave, when and why."""
    from tallycam.attendance.marks.leave import leave_report

    listed = tallycam.list_leave(person, tallycam.Period.parse(first_day, last_day), course=course, site=site)
    print_report(leave_report(listed), out, json)


@app.command()
def end(
    number: LeaveNumber,
    last_day: Annotated[str, Option("--to", metavar="DAY", help="Its new last day.")],
    by: By = None,
    site: SiteOption = None,
) -> None:
    """End a leave earlier or later."""
    print_line(f"Leave {number} is now for {tallycam.end_leave(number, last_day, by=by, site=site)}.")


@app.command()
def undo(number: LeaveNumber, by: By = None, site: SiteOption = None) -> None:
    """Take a leave back. Its marks become what they would have been."""
    print_line(f"Took back the leave of {tallycam.take_back_leave(number, by=by, site=site)}.")
