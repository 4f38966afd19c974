"""The command `tallycam mark`."""

from typing import Annotated

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.options import (
    At,
    By,
    Course,
    Group,
    Note,
    SiteOption,
)
from tallycam.cli.terminal import print_line
from tallycam.errors import TallycamError

app = Typer()


@app.command()
def mark(
    status: Annotated[str, Argument(help="present, late, absent or excused; `camera` takes a decision back.")],
    course: Course,
    at: At,
    people: Annotated[list[str] | None, Argument(metavar="[ID]...", help="The people's ids.")] = None,
    group: Group = None,
    rest: Annotated[bool, Option("--rest", help="Also everyone who is still unmarked.")] = False,
    note: Note = None,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Mark people by hand. No camera changes that."""
    from tallycam.attendance.marks.rules import STATUSES, describe_status

    check_argument_order(status, people or [])
    sheet = tallycam.mark(course, at, status, people or (), group=group, rest=rest, note=note, by=by, site=site)
    counts = (f"{len(sheet.having(status))} {describe_status(status)}" for status in STATUSES if sheet.having(status))
    print_line(f"{sheet.lesson} now has {', '.join(counts) or 'nobody on its roster'}.")


def check_argument_order(status: str, people: list[str]) -> None:
    from tallycam.attendance.marks.rules import MANUAL_STATUSES

    if status.lower() not in MANUAL_STATUSES and people and people[-1].lower() in MANUAL_STATUSES:
        raise TallycamError(f"Give the mark first, and then the ids: {' '.join([people[-1], status, *people[:-1]])}")
