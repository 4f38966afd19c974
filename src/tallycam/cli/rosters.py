"""Commands for rosters, courses, campuses and rooms."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.imports import Expect, print_changes_as_json, print_lists
from tallycam.cli.options import (
    AnyCourse,
    By,
    Campus,
    Columns,
    Course,
    DryRun,
    Encoding,
    From,
    Json,
    People,
    ReportFile,
    SheetName,
    Site,
    To,
)
from tallycam.cli.terminal import confirm, is_interactive, print_line, print_notice, print_report
from tallycam.errors import TallycamError

if TYPE_CHECKING:
    from tallycam.attendance.rosters.changes import RosterChanges

app = Typer()
roster = Typer(no_args_is_help=True, help="Import and show who takes which course.")
course_commands = Typer(no_args_is_help=True, help="Courses, and their members by hand.")
campus_commands = Typer(no_args_is_help=True, help="Campuses and their time zones.")
room_commands = Typer(no_args_is_help=True, help="Rooms.")
for name, group in {
    "roster": roster,
    "course": course_commands,
    "campus": campus_commands,
    "room": room_commands,
}.items():
    app.add_typer(group, name=name)


@roster.command("import")
def import_roster(
    file: Annotated[Path, Argument(help="A CSV or XLSX file, or a OneRoster folder or zip.")],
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
    site: Site = None,
    json: Json = False,
) -> None:
    """Import a roster, whole or not at all. It asks about unknown statuses, and before dropping anyone."""
    from tallycam.attendance.rosters.changes import describe_questions
    from tallycam.tabular.table import Reading, parse_column_options
    from tallycam.text import short_list

    answers = {True: include or [], False: exclude or []}
    reading = Reading(
        parse_column_options(column), sheet, encoding, day_first, fill_down, answers[True], answers[False]
    )
    job = partial(tallycam.import_roster, file, course=course, reading=reading, by=by)
    if not dry_run and is_interactive():
        planned = job(drop=True, dry_run=True, expect=expect)
        if planned.questions:
            for asked in planned.questions:
                question = (
                    f"Are those with the {asked.column} {asked.value!r} current students? {short_list(asked.people)}"
                )
                answers[confirm(question)].append(asked.value)
            planned, expect = job(drop=True, dry_run=True), None
        if drop is None and planned.dropped:
            leaving = "".join(f"  {seat}\n" for seat in planned.seats(planned.dropped, "from"))
            drop, expect = confirm(f"The file leaves out:\n{leaving}Drop them? Their marks stay."), planned.preview
            if not drop and not confirm("Import the rest, and keep them on?"):
                raise TallycamError("Nothing was imported.")
    changes = job(drop=drop, dry_run=dry_run, expect=expect)
    print_notice(*changes.notices, *[describe_questions(changes.questions)] * bool(changes.questions))
    if json:
        print_changes_as_json(changes, dry_run)
    else:
        _print_changes(changes, dry_run)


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


@roster.command("show")
def show_roster(course: AnyCourse = None, out: ReportFile = None, site: Site = None, json: Json = False) -> None:
    """Who is on a course, from when to when, and whether the camera can mark them."""
    from tallycam.attendance.reports.lists import roster_list

    print_report(roster_list(course), out, json)


@course_commands.command("list")
def list_courses(out: ReportFile = None, site: Site = None, json: Json = False) -> None:
    """Every course."""
    from tallycam.attendance.reports.lists import course_list

    print_report(course_list(), out, json)


@course_commands.command("set")
def set_course(
    course: Annotated[str, Argument(metavar="CODE", help="The course.")],
    title: Annotated[str | None, Option(metavar="TEXT", help="Its title.")] = None,
    code: Annotated[str | None, Option("--code", metavar="CODE", help="Its new code.")] = None,
    campus: Campus = None,
    by: By = None,
    site: Site = None,
) -> None:
    """Add a course, or change its code, title or home campus."""
    from tallycam.attendance.people import courses

    saved, notices = courses.set_course(course, new_code=code, title=title, campus=campus, by=by)
    print_notice(*notices)
    print_line(f"Saved {saved.code}.")


@course_commands.command("delete")
def delete_course(
    course: Annotated[str, Argument(metavar="CODE", help="The course.")],
    with_marks: Annotated[int, Option(metavar="N", help="The number of its marks, to erase them too.")] = 0,
    by: By = None,
    site: Site = None,
) -> None:
    """Delete a course with its lessons and roster. The people stay."""
    from tallycam.attendance.people import courses

    print_line(f"Deleted {course}, which had {courses.delete_course(course, with_marks=with_marks, by=by)}.")


@course_commands.command("add")
def join(
    people: People, course: Course, first_day: From = None, last_day: To = None, by: By = None, site: Site = None
) -> None:
    """Put people on a course, or change their dates."""
    from tallycam.attendance.people.courses import join_course

    join_course(course, people, period=tallycam.Period.parse(first_day, last_day), by=by)
    print_line(f"On {course}: {', '.join(people)}.")


@course_commands.command("drop")
def leave(people: People, course: Course, last_day: To = None, by: By = None, site: Site = None) -> None:
    """Take people off a course. Their marks stay."""
    from tallycam.attendance.people.courses import leave_course

    leave_course(course, people, last_day=last_day, by=by)
    print_line(f"Dropped from {course}: {', '.join(people)}.")


@campus_commands.command("list")
def list_campuses(out: ReportFile = None, site: Site = None, json: Json = False) -> None:
    """Every campus."""
    from tallycam.attendance.reports.lists import campus_list

    print_report(campus_list(), out, json)


@campus_commands.command("set")
def set_campus(
    campus: Annotated[str, Argument(metavar="NAME", help="The campus.")],
    zone: Annotated[str | None, Option(metavar="NAME", help="Its time zone, such as Europe/Warsaw.")] = None,
    by: By = None,
    site: Site = None,
) -> None:
    """Add a campus, or give it its time zone. Its lessons follow."""
    from tallycam.attendance.people import places

    print_notice(*places.set_campus(campus, zone, by=by))
    print_line(f"Saved {campus}.")


@room_commands.command("list")
def list_rooms(out: ReportFile = None, site: Site = None, json: Json = False) -> None:
    """Every room."""
    from tallycam.attendance.reports.lists import room_list

    print_report(room_list(), out, json)


@room_commands.command("add")
def add_room(
    room: Annotated[str, Argument(metavar="NAME", help="The room.")],
    campus: Campus = None,
    by: By = None,
    site: Site = None,
) -> None:
    """Add a room. A timetable adds its own."""
    from tallycam.attendance.people import places

    places.add_room(room, campus, by=by)
    print_line(f"Saved {room}.")
