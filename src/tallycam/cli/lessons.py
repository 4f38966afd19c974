"""Commands for timetables and single lessons."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.options import AnyCourse, At, By, Course, DryRun, From, Json, ReportFile, Site, To
from tallycam.cli.terminal import notice, print_json, say, show

if TYPE_CHECKING:
    from tallycam.attendance.timetable import TimetableChanges

app = Typer()
timetable = Typer(no_args_is_help=True, help="Make lessons from a calendar or a weekly rule.")
lesson = Typer(no_args_is_help=True, help="List, add, cancel and restore lessons.")
app.add_typer(timetable, name="timetable")
app.add_typer(lesson, name="lesson")

Room = Annotated[str | None, Option(metavar="NAME", help="The room.")]
RoomCampus = Annotated[str | None, Option("--campus", metavar="NAME", help="The campus, if not the course's.")]
Title = Annotated[str | None, Option(metavar="TEXT", help="Such as Lecture or Lab.")]
Minutes = Annotated[int, Option(metavar="N", help="How long it lasts.")]
Replace = Annotated[bool, Option("--replace", help="Also remove unmarked lessons from earlier ones of this kind.")]


@timetable.command("import")
def import_timetable(
    file: Annotated[Path, Argument(help="An iCalendar (.ics) file.")],
    course: Annotated[str | None, Option(metavar="CODE", help="Its course; else each event must name its own.")] = None,
    match: Annotated[str | None, Option(metavar="TEXT", help="Only events with this in their title.")] = None,
    campus: RoomCampus = None,
    first_day: From = None,
    last_day: To = None,
    replace: Replace = False,
    dry_run: DryRun = False,
    by: By = None,
    site: Site = None,
    json: Json = False,
) -> None:
    """Read lessons from a calendar. Read it again when it changes."""
    period = tallycam.Period.of(first_day, last_day)
    changes = tallycam.import_timetable(
        file, course=course, match=match, campus=campus, period=period, replace=replace, dry_run=dry_run, by=by
    )
    _print_changes(changes, dry_run, json)


@timetable.command()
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
    title: Title = None,
    replace: Replace = False,
    dry_run: DryRun = False,
    by: By = None,
    site: Site = None,
    json: Json = False,
) -> None:
    """Make lessons at the same local time every week."""
    from tallycam.attendance.timetable import add_weekly

    changes = add_weekly(
        course, days.split(","), starts, first_day, last_day, minutes=minutes, every=every, skip=skip or (),
        room=room, campus=campus, title=title, replace=replace, dry_run=dry_run, by=by,
    )  # fmt: skip
    _print_changes(changes, dry_run, json)


def _print_changes(changes: "TimetableChanges", dry_run: bool, json: bool) -> None:
    from tallycam.attendance.codes import some

    notice(*changes.notices)
    if json:
        print_json(vars(changes) | {"dry_run": dry_run})
        return
    for title in ("added", "changed", "cancelled", "removed"):
        if lessons := getattr(changes, title):
            say(f"Lessons {title} ({len(lessons):,}): {some(lessons, 5)}")
    if changes.unchanged:
        say(f"Lessons unchanged: {changes.unchanged:,}")
    if dry_run:
        say("This was a dry run: nothing was changed.")


@lesson.command("list")
def list_lessons(
    course: AnyCourse = None,
    first_day: From = None,
    last_day: To = None,
    out: ReportFile = None,
    site: Site = None,
    json: Json = False,
) -> None:
    """Lessons in their local time."""
    from tallycam.attendance.reports.lists import lesson_list

    show(lesson_list(course, tallycam.Period.of(first_day, last_day)), out, json)


@lesson.command()
def add(
    course: Course,
    at: Annotated[str, Option(metavar="ISO_TIME", help="When it starts.")],
    minutes: Minutes = 90,
    room: Room = None,
    campus: RoomCampus = None,
    title: Title = None,
    by: By = None,
    site: Site = None,
) -> None:
    """Add one lesson."""
    from tallycam.attendance.lessons import add_lesson

    say(f"Added {add_lesson(course, at, minutes=minutes, room=room, campus=campus, title=title, by=by)}.")


@lesson.command()
def cancel(course: Course, at: At, by: By = None, site: Site = None) -> None:
    """Cancel a lesson, so that it counts against nobody."""
    from tallycam.attendance.lessons import cancel_lesson

    say(f"Cancelled {cancel_lesson(course, at, by=by)}.")


@lesson.command()
def restore(course: Course, at: At, by: By = None, site: Site = None) -> None:
    """Bring a cancelled lesson back, with its marks."""
    from tallycam.attendance.lessons import cancel_lesson

    say(f"Restored {cancel_lesson(course, at, cancelled=False, by=by)}.")
