"""The command `tallycam mark`."""

from typing import Annotated

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.options import (
    By,
    Group,
    Note,
    SiteOption,
)
from tallycam.cli.terminal import print_line, print_notice
from tallycam.errors import TallycamError

app = Typer()


@app.command()
def mark(
    status: Annotated[str, Argument(help="present, late, absent or excused; `camera` restores the camera's mark.")],
    people: Annotated[list[str] | None, Argument(metavar="[ID]...", help="The people's ids.")] = None,
    course: Annotated[
        str | None, Option(metavar="CODE", help="The course. Without it, leave covers every course.")
    ] = None,
    at: Annotated[
        str | None, Option(metavar="ISO_TIME", help="A time near the lesson, its day alone, or `now`.")
    ] = None,
    first_day: Annotated[str | None, Option("--from", metavar="DAY", help="The first day of a leave.")] = None,
    last_day: Annotated[str | None, Option("--to", metavar="DAY", help="Its last day.")] = None,
    group: Group = None,
    rest: Annotated[bool, Option("--rest", help="Also everyone who is still unmarked.")] = False,
    note: Note = None,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Mark people by hand. A camera never changes these marks.

    `excused` with --from and --to gives leave, which also covers lessons that are added later. Its --note is private.
    """
    from tallycam.attendance.marks.rules import STATUSES, describe_status

    check_argument_order(status, people or [])
    if first_day is not None or last_day is not None:
        if status.lower() != "excused" or at or group or rest or not (first_day and last_day):
            raise TallycamError("Give leave as: tallycam mark excused ID --from DAY --to DAY [--course CODE].")
        for leave in tallycam.give_leave(
            people or (), first_day, last_day, course=course, reason=note, by=by, site=site
        ):
            print_line(f"Leave {leave.number}: {leave}. {leave.effect}")
        return
    if course is None or at is None:
        raise TallycamError("Give the lesson with --course and --at, or the days of a leave with --from and --to.")
    sheet = tallycam.mark(course, at, status, people or (), group=group, rest=rest, note=note, by=by, site=site)
    if status.lower() == "absent":
        on_leave = (code for code, mark in sheet.marks.items() if mark.on_leave and code in (people or ()))
        print_notice(*(f"{code} is on leave, and so stays excused." for code in on_leave))
    counts = (f"{len(sheet.having(status))} {describe_status(status)}" for status in STATUSES if sheet.having(status))
    print_line(f"{sheet.lesson} now has {', '.join(counts) or 'nobody on its roster'}.")


def check_argument_order(status: str, people: list[str]) -> None:
    from tallycam.attendance.marks.rules import MANUAL_STATUSES

    if status.lower() not in MANUAL_STATUSES and people and people[-1].lower() in MANUAL_STATUSES:
        raise TallycamError(f"Give the mark first, and then the ids: {' '.join([people[-1], status, *people[:-1]])}")
