"""The commands under `tallycam consent`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.options import (
    AnyCourse,
    By,
    GivenBy,
    GivenOn,
    Json,
    Learning,
    Note,
    People,
    Person,
    Purpose,
    ReportFile,
    SiteOption,
    Until,
)
from tallycam.cli.terminal import print_line, print_report
from tallycam.errors import TallycamError

app = Typer(name="consent", no_args_is_help=True, help="Record, list and withdraw consent, and print its form.")


@app.command()
def give(
    people: People,
    note: Annotated[str, Option(metavar="TEXT", help="How they agreed, such as 'signed form'.")],
    given_by: GivenBy = None,
    given_on: GivenOn = None,
    until: Until = None,
    purpose: Purpose = None,
    learning: Learning = None,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Record or renew consent."""
    from tallycam.attendance.enrolment.consent import give_consent

    give_consent(people, tallycam.Consent(note, given_by, given_on, until, purpose, learning), by=by, site=site)
    print_line(f"Recorded the consent of {', '.join(people)}.")


@app.command()
def withdraw(person: Person, note: Note = None, by: By = None, site: SiteOption = None) -> None:
    """Erase someone's face data. Their marks stay, and from now on they are marked by hand."""
    tallycam.withdraw_consent(person, note=note, by=by, site=site)
    print_line(f"Erased the face data of {person}. Their marks stay.")


@app.command("list")
def list_consents(
    person: Annotated[str | None, Argument(metavar="[ID]", help="Only this person.")] = None,
    out: ReportFile = None,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Who gave consent, when, for what and until when."""
    from tallycam.attendance.reports.lists import consent_list

    print_report(consent_list(person, site=site), out, json)


@app.command()
def form(
    people: Annotated[list[str] | None, Argument(metavar="[ID]...", help="Fill in these people's names.")] = None,
    out: Annotated[Path, Option(metavar="FILE", help="The page to write.")] = Path("consent.html"),
    course: AnyCourse = None,
    organisation: Annotated[str | None, Option(metavar="NAME", help="Who holds the data.")] = None,
    contact: Annotated[str | None, Option(metavar="TEXT", help="Whom to contact to withdraw consent.")] = None,
    until: Until = None,
    purpose: Purpose = None,
    site: SiteOption = None,
) -> None:
    """Write a form to print and sign: a blank one, or one for each person or member of a course."""
    from tallycam.attendance.reports.personal_data import consent_form
    from tallycam.output.pages import write_page

    if out.suffix.lower() not in {".html", ".htm"}:
        raise TallycamError("The form is a page: give a name that ends in .html, and print it from a browser.")
    write_page(
        out,
        consent_form(
            people or (),
            course=course,
            organisation=organisation,
            contact=contact,
            purpose=purpose,
            until=until,
            site=site,
        ),
    )
    print_line(f"Wrote {out}.")
