"""The commands under `tallycam student`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.options import AnyCourse, By, Json, People, SiteOption
from tallycam.cli.terminal import print_line, print_report

app = Typer(name="student", no_args_is_help=True, help="Give students their own page, and answer their queries.")


@app.command()
def links(
    people: Annotated[list[str] | None, Argument(metavar="[ID]...", help="The people's ids.")] = None,
    course: Annotated[str | None, Option(metavar="CODE", help="Everyone on this course.")] = None,
    days: Annotated[int, Option(metavar="N", help="For how many days the links sign in.")] = 14,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write slips with QR codes (.html), or a .xlsx, .csv or .json table.")
    ] = None,
    by: By = None,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Make a link to their own page for each student. Earlier links go on working."""
    from tallycam.files import check_output

    if out:
        check_output(out)
    issued = tallycam.issue_student_links(people or (), course=course, days=days, by=by, site=site)
    if out:
        issued.write(out)
    if out and not json:
        print_line(f"Wrote {out}. Whoever has it can sign in as these students.")
    else:
        print_report(issued.as_report(), json=json)


@app.command()
def revoke(people: People, by: By = None, site: SiteOption = None) -> None:
    """Revoke students' links, and sign them out on every device."""
    tallycam.revoke_student_access(people, by=by, site=site)
    print_line(f"Revoked the links and sessions of {', '.join(people)}.")


@app.command()
def queries(
    course: AnyCourse = None,
    answered: Annotated[bool, Option("--answered", help="Also those that have been answered.")] = False,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """List students' open queries about their marks."""
    from tallycam.attendance.students.queries import build_query_report

    print_report(build_query_report(tallycam.list_queries(course, answered=answered, site=site)), json=json)


@app.command()
def answer(
    number: Annotated[int, Argument(metavar="QUERY", help="The query's number.")],
    mark: Annotated[
        str | None, Option(metavar="STATUS", help="Change the mark to present, late, absent or excused.")
    ] = None,
    text: Annotated[
        str | None, Option("--text", metavar="TEXT", help="What the student reads. Needed if the mark stays.")
    ] = None,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Answer a query."""
    query = tallycam.answer_query(number, mark, answer=text, by=by, site=site)
    print_line(f"Answered the query of {query.person} about {query.lesson}.")
