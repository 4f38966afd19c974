"""Commands for people and their consent."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.options import (
    AnyCourse,
    By,
    Campus,
    GivenBy,
    GivenOn,
    Json,
    Learning,
    Note,
    People,
    Person,
    Purpose,
    ReportFile,
    Site,
    Until,
    Yes,
)
from tallycam.cli.terminal import confirm, print_line, print_notice, print_report
from tallycam.errors import TallycamError

app = Typer()
person_commands = Typer(no_args_is_help=True, help="Add, rename, merge and export people.")
consent_commands = Typer(no_args_is_help=True, help="Record, list and withdraw consent, and print its form.")
app.add_typer(person_commands, name="person")
app.add_typer(consent_commands, name="consent")

Name = Annotated[str | None, Option(metavar="TEXT", help="Their name.")]
Email = Annotated[str | None, Option(metavar="TEXT", help="Their email address.")]
Username = Annotated[str | None, Option(metavar="TEXT", help="Their login in the LMS.")]


def _make_sure(what: str, yes: bool) -> None:
    if not (yes or confirm(f"This will {what}. Go on?")):
        raise TallycamError(f"Nothing was changed. To {what}, add --yes.")


def _tell_doors(doors: list[str], person: str) -> None:
    for door in doors:
        print_line(f"The door {door} no longer admits {person}.")


@app.command()
def forget(person: Person, yes: Yes = False, by: By = None, site: Site = None) -> None:
    """Erase a person: their face, their consent and their marks."""
    from tallycam.attendance.people.lookup import find_person
    from tallycam.store.changes import reading

    if not yes:
        with reading(None) as db:
            who = find_person(db, person)
        _make_sure(f"erase {who} for good", yes)
    _tell_doors(tallycam.forget(person, by=by), person)
    print_line(f"Erased {person}.")


@person_commands.command()
def add(
    person: Person,
    name: Name = None,
    email: Email = None,
    username: Username = None,
    campus: Campus = None,
    by: By = None,
    site: Site = None,
) -> None:
    """Add someone who is on no roster."""
    from tallycam.attendance.people.details import set_person

    set_person(person, add=True, name=name, email=email, username=username, campus=campus, by=by)
    print_line(f"Added {person}.")


@person_commands.command("set")
def change(
    person: Person,
    new_id: Annotated[str | None, Option("--id", metavar="ID", help="Their new id.")] = None,
    name: Name = None,
    email: Email = None,
    username: Username = None,
    campus: Campus = None,
    by: By = None,
    site: Site = None,
) -> None:
    """Rename someone, or change their id or other details. Their marks go with them."""
    from tallycam.admin.people import change_person

    doors = change_person(person, new_id=new_id, name=name, email=email, username=username, campus=campus, by=by)
    _tell_doors(doors, person)
    print_line(f"Saved {new_id or person}.")


@person_commands.command()
def by_hand(
    person: Person,
    reason: Annotated[str, Option(metavar="TEXT", help="Shown on the roster, but not to teachers.")] = "on request",
    off: Annotated[bool, Option("--off", help="Let the camera mark them again.")] = False,
    by: By = None,
    site: Site = None,
) -> None:
    """Always list someone for marking by hand, such as for a veil or a mask."""
    from tallycam.attendance.people.details import set_person

    set_person(person, by_hand="" if off else reason.strip() or "on request", by=by)
    print_line(f"{person} is {'no longer' if off else 'now always'} listed for marking by hand.")


@person_commands.command()
def merge(
    duplicate: Person,
    into: Annotated[str, Option(metavar="ID", help="The id that stays.")],
    anyway: Annotated[bool, Option("--anyway", help="Even if they seem to be two people.")] = False,
    by: By = None,
    site: Site = None,
) -> None:
    """Make one person of two records."""
    from tallycam.admin import people
    from tallycam.attendance.people.merge_preview import preview_merge

    preview = preview_merge(duplicate, into)
    print_notice(*preview.details)
    if preview.warnings and not anyway:
        anyway = confirm(f"{' '.join(preview.warnings)} Merge them anyway?")
    _tell_doors(people.merge(duplicate, into, anyway=anyway, by=by), duplicate)
    print_line(f"Merged {preview.duplicate} into {preview.kept}. `tallycam person unmerge` takes that back.")


@person_commands.command()
def unmerge(
    duplicate: Annotated[str, Argument(metavar="ID", help="The id that the merge took away.")],
    by: By = None,
    site: Site = None,
) -> None:
    """Undo a merge."""
    from tallycam.attendance.people.merge_undo import unmerge_person

    result = unmerge_person(duplicate, by=by)
    print_notice(*result.notices)
    print_line(f"{result.duplicate} and {result.kept} are two people again.")


@person_commands.command()
def export(
    person: Person,
    out: Annotated[Path, Option(metavar="FILE", help="The .zip to write.")],
    by: By = None,
    site: Site = None,
) -> None:
    """Write everything that is held about someone."""
    from tallycam.attendance.reports.personal_data import export_person

    export_person(person, out, by=by)
    print_line(f"Wrote {out}.")


@consent_commands.command()
def give(
    people: People,
    note: Annotated[str, Option(metavar="TEXT", help="How they agreed, such as 'signed form'.")],
    given_by: GivenBy = None,
    given_on: GivenOn = None,
    until: Until = None,
    purpose: Purpose = None,
    learning: Learning = None,
    by: By = None,
    site: Site = None,
) -> None:
    """Record or renew consent."""
    from tallycam.attendance.enrolment.consent import give_consent

    give_consent(people, tallycam.Consent(note, given_by, given_on, until, purpose, learning), by=by)
    print_line(f"Recorded the consent of {', '.join(people)}.")


@consent_commands.command()
def withdraw(person: Person, note: Note = None, by: By = None, site: Site = None) -> None:
    """Erase someone's face data. Their marks stay, and from now on they are marked by hand."""
    tallycam.withdraw_consent(person, note=note, by=by)
    print_line(f"Erased the face data of {person}. Their marks stay.")


@consent_commands.command("list")
def list_consents(
    person: Annotated[str | None, Argument(metavar="[ID]", help="Only this person.")] = None,
    out: ReportFile = None,
    site: Site = None,
    json: Json = False,
) -> None:
    """Who gave consent, when, for what and until when."""
    from tallycam.attendance.reports.lists import consent_list

    print_report(consent_list(person), out, json)


@consent_commands.command()
def form(
    people: Annotated[list[str] | None, Argument(metavar="[ID]...", help="Fill in these people's names.")] = None,
    out: Annotated[Path, Option(metavar="FILE", help="The page to write.")] = Path("consent.html"),
    course: AnyCourse = None,
    organisation: Annotated[str | None, Option(metavar="NAME", help="Who holds the data.")] = None,
    contact: Annotated[str | None, Option(metavar="TEXT", help="Whom to tell of a withdrawal.")] = None,
    until: Until = None,
    purpose: Purpose = None,
    site: Site = None,
) -> None:
    """Write a form to print and sign: a blank one, or one for each person or member of a course."""
    from tallycam.attendance.reports.personal_data import consent_form
    from tallycam.output.pages import write_page

    if out.suffix.lower() not in {".html", ".htm"}:
        raise TallycamError("The form is a page: give a name that ends in .html, and print it from a browser.")
    write_page(
        out,
        consent_form(
            people or (), course=course, organisation=organisation, contact=contact, purpose=purpose, until=until
        ),
    )
    print_line(f"Wrote {out}.")
