"""The commands under `tallycam moodle`."""

import sys
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer, prompt

from tallycam.cli.imports import Expect
from tallycam.cli.options import AnyAt, AnyCourse, At, By, Course, DryRun, Json, SiteOption
from tallycam.cli.roster_import import run_roster_import
from tallycam.cli.terminal import print_json, print_line, print_notice, print_table, run_job
from tallycam.errors import TallycamError

if TYPE_CHECKING:
    from tallycam.attendance.lms.moodle.overview import CourseStatus

app = Typer(name="moodle", no_args_is_help=True, help="Pull rosters from Moodle, and push marks to it.")

LessonGroup = Annotated[str | None, Option("--group", metavar="NAME", help="The lesson's group, if several meet then.")]


@app.command()
def connect(
    address: Annotated[str, Argument(metavar="URL", help="The address of Moodle's front page.")],
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Check a web-service token, and store it. The token is asked for, or read from a pipe."""
    from tallycam.attendance.lms.moodle.connection import connect_moodle

    token = prompt("Token", hide_input=True, err=True) if sys.stdin.isatty() else sys.stdin.readline()
    connection = connect_moodle(address, token, by=by, site=site)
    print_line(f"Connected to {connection.site_name} as {connection.user_name}.")


@app.command()
def disconnect(by: By = None, site: SiteOption = None) -> None:
    """Delete the token and every course's link. Marks stay, here and in Moodle."""
    from tallycam.attendance.lms.moodle.links import disconnect_moodle

    disconnect_moodle(by=by, site=site)
    print_line("Disconnected. Delete the token in Moodle too.")


@app.command()
def link(
    moodle_course: Annotated[
        str | None, Argument(help="Its short name, ID number or address in Moodle; by default the course's code.")
    ] = None,
    course: Annotated[str | None, Option(metavar="CODE", help="The course, which is added if it is new.")] = None,
    activity: Annotated[
        str | None, Option(metavar="NAME", help="The attendance activity, if there are several.")
    ] = None,
    every: Annotated[bool, Option("--all", help="Link every course whose code Moodle knows.")] = False,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Link a course to its course and attendance activity in Moodle."""
    from tallycam.attendance.lms.moodle.links import link_all_courses, link_moodle

    if course and not every:
        print_line(str(link_moodle(course, moodle_course, activity=activity, by=by, site=site)))
    elif every and not (course or moodle_course or activity):
        result = link_all_courses(by=by, site=site)
        print_notice(*result.notices)
        print_line("\n".join(map(str, result.links)) or "No more courses were linked.")
    else:
        raise TallycamError("Give either --course, or --all alone.")


@app.command()
def unlink(course: Course, by: By = None, site: SiteOption = None) -> None:
    """Stop sending a course's marks."""
    from tallycam.attendance.lms.moodle.links import unlink_moodle

    unlink_moodle(course, by=by, site=site)
    print_line(f"{course} is no longer linked.")


@app.command()
def pull(
    course: AnyCourse = None,
    dry_run: DryRun = False,
    drop: Annotated[bool | None, Option("--yes/--keep", help="Drop, or keep, members whom Moodle leaves out.")] = None,
    include: Annotated[list[str] | None, Option(metavar="ROLE", help="The short name of a students' role.")] = None,
    exclude: Annotated[list[str] | None, Option(metavar="ROLE", help="The short name of a role to skip.")] = None,
    expect: Expect = None,
    by: By = None,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Import the linked courses' students and groups, as `roster import` imports a file."""
    from tallycam.attendance.lms.moodle.pull import pull_moodle
    from tallycam.tabular.table import Reading

    job, reading = partial(pull_moodle, course, by=by, site=site), Reading(include=include or [], exclude=exclude or [])
    run_roster_import(job, reading, drop=drop, dry_run=dry_run, expect=expect, json=json)


@app.command()
def push(course: AnyCourse = None, by: By = None, site: SiteOption = None, json: Json = False) -> None:
    """Send final marks and corrections, as the server does by itself. It fails if a course could not be sent."""
    from tallycam.attendance.lms.moodle.push import push_moodle

    results = run_job(partial(push_moodle, course, by=by, site=site))
    print_notice(*(f"{result.course}: {notice}" for result in results for notice in result.notices))
    for code in (result.course for result in results if result.needs_attention and not result.error):
        print_notice(f"Some marks are in conflict, or cannot be sent. See `tallycam moodle status --course {code}`.")
    if json:
        print_json(list(map(asdict, results)))
    else:
        print_line("\n".join(f"{result.course}: {result}" for result in results) or "No course is linked to Moodle.")
    if any(result.error for result in results):
        raise Exit(1)


@app.command()
def status(course: AnyCourse = None, site: SiteOption = None, json: Json = False) -> None:
    """List the linked courses, or one course's conflicts, as of the last push."""
    from tallycam.attendance.lms.moodle import overview
    from tallycam.attendance.lms.moodle.connection import PAUSED

    connection = overview.moodle_connection(site=site)
    print_notice(*[PAUSED] * bool(connection and connection.is_paused))
    if course:
        course_status = overview.moodle_status(course, site=site)
        print_json(course_status.as_json()) if json else _print_status(course_status)
    elif json:
        summaries = [summary.as_json() for summary in overview.list_links(site=site)]
        print_json({"connection": connection and asdict(connection), "courses": summaries})
    elif connection:
        print_line(f"{connection.site_name} at {connection.address}, as {connection.user_name}")
        header = ("Course", "In Moodle", "Activity", "Compared", "Error", "Conflicts", "Not sent", "Without a session")
        print_table(header, (list(vars(summary).values()) for summary in overview.list_links(site=site)))
    else:
        print_line("This site is not connected to Moodle.")


@app.command()
def settle(
    course: Course,
    keep: Annotated[str, Option(metavar="SIDE", help="Whose mark to keep: tallycam, moodle, or both to leave them.")],
    people: Annotated[list[str] | None, Argument(metavar="[ID...]", help="Only these people's conflicts.")] = None,
    at: AnyAt = None,
    group: LessonGroup = None,
    every: Annotated[bool, Option("--all", help="All of the course's conflicts.")] = False,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Settle conflicts that `moodle status` lists."""
    from tallycam.attendance.lms.moodle.conflicts import Keep, find_conflicts, settle_moodle_conflicts

    if not (people or at or every):
        raise TallycamError("Say which conflicts to settle: give ids, --at or --all.")
    keys = [conflict.key for conflict in find_conflicts(course, people or (), at, group, site=site)]
    settlement = settle_moodle_conflicts(course, keep, keys, by=by, site=site)
    print_notice(*settlement.notices)
    print_line(f"Conflicts settled: {settlement.settled}.")
    if keep == Keep.TALLYCAM:
        push(course, by, site)


@app.command()
def session(
    choice: Annotated[str, Argument(metavar="SESSION", help="A number that `moodle status` lists, or `new`.")],
    course: Course,
    at: At,
    group: LessonGroup = None,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Say which session is a lesson's, where that is not clear or its session was deleted."""
    from tallycam.attendance.lms.moodle.session_links import choose_moodle_session
    from tallycam.attendance.marks.sheet import sheet

    if choice != "new" and not (choice.isdecimal() and len(choice) < 12):
        raise TallycamError(f"Give a session's number, or `new`; not {choice!r}.")
    lesson = sheet(course, at, group=group, site=site).lesson
    choose_moodle_session(course, lesson.id, None if choice == "new" else int(choice), by=by, site=site)
    push(course, by, site)


@app.command()
def statuses(
    acronyms: Annotated[str, Argument(help="For present, late, excused and absent, such as P,L,E,A.")],
    course: Course,
    status_set: Annotated[int, Option("--set", metavar="N", help="The activity's status set.")] = 1,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Say which of a course's statuses in Moodle stands for each mark."""
    from tallycam.attendance.lms.moodle.statuses import choose_moodle_statuses

    choose_moodle_statuses(course, acronyms.split(","), status_set=status_set, by=by, site=site)
    push(course, by, site)


def _print_status(status: "CourseStatus") -> None:
    print_line(f"{status.course}: “{status.activity}” in {status.moodle_course}, {status.url}")
    print_line(f"In Moodle: {status.in_moodle}, waiting: {status.waiting}, conflicts: {len(status.conflicts)}")
    if status.error:
        print_line(f"The last push failed. {status.error}")
    if status.conflicts:
        rows = (
            (
                str(conflict.lesson),
                str(conflict.person),
                conflict.status or "no mark",
                conflict.moodle_status or "no mark",
                conflict.remark,
            )
            for conflict in status.conflicts
        )
        print_table(("Lesson", "Student", "Here", "In Moodle", "Remark"), rows)
    for question in status.questions:
        choices = [*(f"{choice.id} ({choice.label})" for choice in question.choices), "new"]
        print_line(
            f"{question.lesson}: {question.reason} Choose with `tallycam moodle session`: {' or '.join(choices)}"
        )
    if status.unknown_people:
        print_line(f"Not found on Moodle's course, so not sent: {', '.join(map(str, status.unknown_people))}")
    if status.marks_without_status:
        print_line(f"Not sent until `tallycam moodle statuses` names their status: {status.marks_without_status} marks")
    for known in status.status_sets:
        meanings = ", ".join(f"{mark} = {option.acronym}" for mark, option in known.by_mark.items())
        print_line(f"Status set {known.number}: {', '.join(map(str, known.statuses))}. Used: {meanings or 'none'}")
