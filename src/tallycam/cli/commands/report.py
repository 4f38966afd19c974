"""The commands under `tallycam report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.options import (
    AnyCourse,
    At,
    Campus,
    Columns,
    Course,
    Encoding,
    ForGroup,
    From,
    Group,
    Json,
    Person,
    ReportFile,
    SheetName,
    SiteOption,
    To,
)
from tallycam.cli.terminal import print_report

app = Typer(name="report", no_args_is_help=True, help="Attendance as a table, a spreadsheet or a page with charts.")


@app.command()
def sheet(
    course: Course, at: At, group: Group = None, out: ReportFile = None, site: SiteOption = None, json: Json = False
) -> None:
    """One lesson's marks, with their evidence."""
    from tallycam.attendance.reports.course import lesson_sheet

    print_report(lesson_sheet(course, at, group=group, site=site), out, json)


@app.command()
def grid(
    course: Course,
    group: ForGroup = None,
    first_day: From = None,
    last_day: To = None,
    out: ReportFile = None,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """A course's term: every student at every lesson."""
    print_report(
        tallycam.term_grid(course, tallycam.Period.parse(first_day, last_day), group=group, site=site), out, json
    )


@app.command()
def student(
    person: Person,
    course: AnyCourse = None,
    first_day: From = None,
    last_day: To = None,
    out: ReportFile = None,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """One student's history."""
    from tallycam.attendance.reports.student import student_history

    print_report(student_history(person, course, tallycam.Period.parse(first_day, last_day), site=site), out, json)


@app.command()
def campuses(
    course: AnyCourse = None,
    first_day: From = None,
    last_day: To = None,
    out: ReportFile = None,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Campuses side by side."""
    from tallycam.attendance.reports.campuses import campus_comparison

    print_report(campus_comparison(course, tallycam.Period.parse(first_day, last_day), site=site), out, json)


@app.command()
def risk(
    course: AnyCourse = None,
    first_day: From = None,
    last_day: To = None,
    out: ReportFile = None,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Students with a low rate, a run of absences or a falling trend."""
    print_report(tallycam.at_risk(course, tallycam.Period.parse(first_day, last_day), site=site), out, json)


@app.command()
def registers(
    course: AnyCourse = None,
    teacher: Annotated[str | None, Option(metavar="NAME", help="Only the courses of this account.")] = None,
    campus: Campus = None,
    first_day: From = None,
    last_day: To = None,
    out: ReportFile = None,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Registers not taken or unfinished, by day and teacher. By default, those of the last two weeks."""
    from tallycam.attendance.marks.registers import register_report

    period = tallycam.Period.parse(first_day, last_day)
    overview = tallycam.read_open_registers(period, course=course, teacher=teacher, campus=campus, site=site)
    print_report(register_report(overview), out, json)


@app.command()
def grades(
    file: Annotated[Path, Argument(help="A CSV, XLSX, XLS or ODS file with ids and grades. It is not kept.")],
    course: AnyCourse = None,
    first_day: From = None,
    last_day: To = None,
    column: Columns = None,
    sheet: SheetName = None,
    encoding: Encoding = None,
    out: ReportFile = None,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """How attendance relates to results."""
    from tallycam.attendance.reports.grades import grades_report
    from tallycam.files import check_output
    from tallycam.tabular.table import Reading, parse_column_options

    if out:
        check_output(out, [file])
    reading = Reading(parse_column_options(column), sheet, encoding)
    print_report(
        grades_report(file, course, tallycam.Period.parse(first_day, last_day), reading=reading, site=site), out, json
    )
