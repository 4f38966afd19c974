"""The commands under `tallycam course`."""

from typing import Annotated

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.options import (
    By,
    Campus,
    Course,
    From,
    Json,
    People,
    ReportFile,
    SiteOption,
    To,
)
from tallycam.cli.terminal import print_line, print_notice, print_report

app = Typer(name="course", no_args_is_help=True, help="Courses, and their members by hand.")


@app.command("list")
def list_courses(out: ReportFile = None, site: SiteOption = None, json: Json = False) -> None:
    """Every course."""
    from tallycam.attendance.reports.lists import course_list

    print_report(course_list(site=site), out, json)


@app.command("set")
def set_course(
    course: Annotated[str, Argument(metavar="CODE", help="The course.")],
    title: Annotated[str | None, Option(metavar="TEXT", help="Its title.")] = None,
    code: Annotated[str | None, Option("--code", metavar="CODE", help="Its new code.")] = None,
    campus: Campus = None,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Add a course, or change its code, title or home campus."""
    from tallycam.attendance.people import courses

    saved, notices = courses.set_course(course, new_code=code, title=title, campus=campus, by=by, site=site)
    print_notice(*notices)
    print_line(f"Saved {saved.code}.")


@app.command()
def thresholds(
    course: Annotated[str, Argument(metavar="CODE", help="The course.")],
    risk_percent: Annotated[int | None, Option(metavar="N", help="A lower attendance puts a student at risk.")] = None,
    risk_run: Annotated[
        int | None, Option(metavar="N", help="A student is at risk after this many absences in a row.")
    ] = None,
    clear: Annotated[bool, Option("--clear", help="Follow the site's settings again.")] = False,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Show or set the thresholds at which a course's students are at risk and are warned."""
    from tallycam.attendance.people.thresholds import read_thresholds

    if clear or risk_percent is not None or risk_run is not None:
        old = read_thresholds(course, site=site)
        percent = old.risk_percent if risk_percent is None and not clear else risk_percent
        run = old.risk_run if risk_run is None and not clear else risk_run
        tallycam.set_thresholds(course, risk_percent=percent, risk_run=run, by=by, site=site)
    new = read_thresholds(course, site=site)
    percent, run = new.risk_percent or new.site_risk_percent, new.risk_run or new.site_risk_run
    print_line(f"At risk in {course}: under {percent}%, or {run} absences in a row.")


@app.command("delete")
def delete_course(
    course: Annotated[str, Argument(metavar="CODE", help="The course.")],
    with_marks: Annotated[int, Option(metavar="N", help="The number of its marks, to erase them too.")] = 0,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Delete a course with its lessons and roster. The people stay."""
    from tallycam.attendance.people import courses

    print_line(f"Deleted {course}, which had {courses.delete_course(course, with_marks=with_marks, by=by, site=site)}.")


@app.command("add")
def join(
    people: People, course: Course, first_day: From = None, last_day: To = None, by: By = None, site: SiteOption = None
) -> None:
    """Put people on a course, or change their dates."""
    from tallycam.attendance.people.courses import join_course

    join_course(course, people, period=tallycam.Period.parse(first_day, last_day), by=by, site=site)
    print_line(f"On {course}: {', '.join(people)}.")


@app.command("drop")
def leave(people: People, course: Course, last_day: To = None, by: By = None, site: SiteOption = None) -> None:
    """Take people off a course. Their marks stay."""
    from tallycam.attendance.people.courses import leave_course

    leave_course(course, people, last_day=last_day, by=by, site=site)
    print_line(f"Dropped from {course}: {', '.join(people)}.")
