"""The commands under `tallycam lesson`."""

from typing import Annotated

from typer import Option, Typer

import tallycam
from tallycam.cli.options import (
    AnyCourse,
    At,
    By,
    Course,
    ForGroup,
    From,
    Group,
    Json,
    Minutes,
    NewMinutes,
    ReportFile,
    Room,
    RoomCampus,
    SiteOption,
    Title,
    To,
)
from tallycam.cli.terminal import print_line, print_report

app = Typer(name="lesson", no_args_is_help=True, help="List, add, change, cancel and delete lessons.")


@app.command("list")
def list_lessons(
    course: AnyCourse = None,
    first_day: From = None,
    last_day: To = None,
    out: ReportFile = None,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Lessons in their local time."""
    from tallycam.attendance.reports.lists import lesson_list

    print_report(lesson_list(course, tallycam.Period.parse(first_day, last_day), site=site), out, json)


@app.command()
def add(
    course: Course,
    at: Annotated[str, Option(metavar="ISO_TIME", help="When it starts.")],
    minutes: Minutes = 90,
    room: Room = None,
    campus: RoomCampus = None,
    group: ForGroup = None,
    title: Title = None,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Add one lesson."""
    from tallycam.attendance.schedule.lessons import add_lesson

    lesson = add_lesson(
        course, at, minutes=minutes, room=room, campus=campus, group=group, title=title, by=by, site=site
    )
    print_line(f"Added {lesson}.")


@app.command()
def cancel(course: Course, at: At, group: Group = None, by: By = None, site: SiteOption = None) -> None:
    """Cancel a lesson, so that it does not count in attendance rates."""
    from tallycam.attendance.schedule.lessons import cancel_lesson

    print_line(f"Cancelled {cancel_lesson(course, at, group=group, by=by, site=site)}.")


@app.command()
def restore(course: Course, at: At, group: Group = None, by: By = None, site: SiteOption = None) -> None:
    """Bring a cancelled lesson back, with its marks."""
    from tallycam.attendance.schedule.lessons import cancel_lesson

    print_line(f"Restored {cancel_lesson(course, at, group=group, cancelled=False, by=by, site=site)}.")


@app.command()
def change(
    course: Course,
    at: At,
    group: Group = None,
    starts: Annotated[str | None, Option(metavar="ISO_TIME", help="Its new start.")] = None,
    minutes: NewMinutes = None,
    room: Room = None,
    title: Title = None,
    new_group: Annotated[str | None, Option(metavar="NAME", help='The group that it is for, or "" for all.')] = None,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Correct one lesson. Its marks stay, and no timetable changes it back."""
    from tallycam.attendance.schedule.lesson_edits import change_lesson

    lesson = change_lesson(
        course,
        at,
        group=group,
        starts=starts,
        minutes=minutes,
        room=room,
        title=title,
        new_group=new_group,
        by=by,
        site=site,
    )
    print_line(f"Saved {lesson}.")


@app.command()
def delete(course: Course, at: At, group: Group = None, by: By = None, site: SiteOption = None) -> None:
    """Delete a lesson that has no marks."""
    from tallycam.attendance.schedule.lesson_edits import delete_lesson

    print_line(f"Deleted {delete_lesson(course, at, group=group, by=by, site=site)}.")
