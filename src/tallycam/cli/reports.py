"""Commands that read the register: reports, files for an LMS, the log and the settings."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.options import (
    AnyAt,
    AnyCourse,
    At,
    By,
    Columns,
    Course,
    Encoding,
    From,
    Json,
    Person,
    ReportFile,
    SheetName,
    Site,
    To,
)
from tallycam.cli.terminal import print_notice, print_report
from tallycam.errors import TallycamError

if TYPE_CHECKING:
    from tallycam.attendance.lms.export import LmsExport

app = Typer()
report = Typer(no_args_is_help=True, help="Attendance as a table, a spreadsheet or a page with charts.")
export = Typer(no_args_is_help=True, help="Write marks for a learning management system.")
app.add_typer(report, name="report")
app.add_typer(export, name="export")

Changed = Annotated[bool, Option("--changed", help="Only what has changed since the last export.")]
Cleared = Annotated[bool, Option("--cleared", help="You have cleared in the LMS what the last export asked for.")]


@report.command()
def sheet(course: Course, at: At, out: ReportFile = None, site: Site = None, json: Json = False) -> None:
    """One lesson's marks, with their evidence."""
    from tallycam.attendance.reports.course import lesson_sheet

    print_report(lesson_sheet(course, at), out, json)


@report.command()
def grid(
    course: Course,
    first_day: From = None,
    last_day: To = None,
    out: ReportFile = None,
    site: Site = None,
    json: Json = False,
) -> None:
    """A course's term: every student at every lesson."""
    print_report(tallycam.term_grid(course, tallycam.Period.parse(first_day, last_day)), out, json)


@report.command()
def student(
    person: Person,
    course: AnyCourse = None,
    first_day: From = None,
    last_day: To = None,
    out: ReportFile = None,
    site: Site = None,
    json: Json = False,
) -> None:
    """One student's history."""
    from tallycam.attendance.reports.student import student_history

    print_report(student_history(person, course, tallycam.Period.parse(first_day, last_day)), out, json)


@report.command()
def campuses(
    course: AnyCourse = None,
    first_day: From = None,
    last_day: To = None,
    out: ReportFile = None,
    site: Site = None,
    json: Json = False,
) -> None:
    """Campuses side by side."""
    from tallycam.attendance.reports.campuses import campus_comparison

    print_report(campus_comparison(course, tallycam.Period.parse(first_day, last_day)), out, json)


@report.command()
def risk(
    course: AnyCourse = None,
    first_day: From = None,
    last_day: To = None,
    out: ReportFile = None,
    site: Site = None,
    json: Json = False,
) -> None:
    """Students with a low rate, a run of absences or a falling trend."""
    print_report(tallycam.at_risk(course, tallycam.Period.parse(first_day, last_day)), out, json)


@report.command()
def grades(
    file: Annotated[Path, Argument(help="A CSV or XLSX file with ids and grades. It is not kept.")],
    course: AnyCourse = None,
    first_day: From = None,
    last_day: To = None,
    column: Columns = None,
    sheet: SheetName = None,
    encoding: Encoding = None,
    out: ReportFile = None,
    site: Site = None,
    json: Json = False,
) -> None:
    """How attendance relates to results."""
    from tallycam.attendance.reports.grades import grades_report
    from tallycam.files import check_output
    from tallycam.tabular.table import Reading, parse_column_options

    if out:
        check_output(out, [file])
    reading = Reading(parse_column_options(column), sheet, encoding)
    print_report(grades_report(file, course, tallycam.Period.parse(first_day, last_day), reading=reading), out, json)


@export.command()
def moodle(
    course: Course,
    at: AnyAt = None,
    first_day: From = None,
    last_day: To = None,
    changed: Changed = False,
    cleared: Cleared = False,
    acronyms: Annotated[str | None, Option(metavar="P,L,E,A", help="For present, late, excused and absent.")] = None,
    identity: Annotated[str | None, Option(metavar="COLUMN", help="idnumber, username or email.")] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write a file; for several lessons, a folder or .zip.")
    ] = None,
    by: By = None,
    site: Site = None,
) -> None:
    """CSV for Moodle's attendance plugin: a file for one lesson, or for each lesson of the term."""
    period = tallycam.Period.parse(first_day, last_day)
    result = tallycam.export_moodle(
        course,
        at,
        period=period,
        changed=changed,
        cleared=cleared,
        acronyms=acronyms,
        identity=identity,
        out=out,
        by=by,
    )
    _deliver(result)


@export.command()
def canvas(
    course: Course,
    at: AnyAt = None,
    first_day: From = None,
    last_day: To = None,
    changed: Changed = False,
    cleared: Cleared = False,
    total: Annotated[bool, Option("--total", help="One column out of 100, in place of one for each lesson.")] = False,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write this file instead of printing.")] = None,
    by: By = None,
    site: Site = None,
) -> None:
    """CSV for Canvas's gradebook: a column for one lesson, or for each lesson of the term."""
    period = tallycam.Period.parse(first_day, last_day)
    _deliver(
        tallycam.export_canvas(course, at, period=period, changed=changed, cleared=cleared, total=total, out=out, by=by)
    )


def _deliver(result: "LmsExport") -> None:
    print_notice(*result.notices, *(f"Wrote {path}." for path in result.written))
    if not result.written:
        sys.stdout.buffer.write("".join(result.files.values()).encode())  # An LMS wants UTF-8, whatever the locale.


@app.command()
def log(
    course: AnyCourse = None,
    person: Annotated[str | None, Option("--id", metavar="ID", help="Only this person.")] = None,
    last: Annotated[
        int, Option(metavar="N", min=0, max=10**9, help="How many of the latest entries; 0 for all.")
    ] = 100,
    out: ReportFile = None,
    site: Site = None,
    json: Json = False,
) -> None:
    """Every change to the register, with who made it."""
    from tallycam.attendance.reports.lists import change_log

    print_report(change_log(course, person, last=last or None), out, json)


@app.command()
def settings(
    name: Annotated[str | None, Argument(help="The setting to change.")] = None,
    value: Annotated[str | None, Argument(help="Its new value.")] = None,
    by: By = None,
    site: Site = None,
    json: Json = False,
) -> None:
    """Show the register's settings, or change one."""
    from tallycam.attendance.policy import change_setting
    from tallycam.attendance.reports.lists import setting_list

    if name and value is None:
        raise TallycamError(f"Give the new value too: tallycam settings {name} VALUE.")
    if name and value is not None:
        print_notice(*change_setting(name, value, by=by))
    print_report(setting_list(), None, json)
