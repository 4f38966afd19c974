"""The commands under `tallycam person`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from tallycam.cli.options import (
    By,
    Campus,
    Person,
    SiteOption,
)
from tallycam.cli.terminal import confirm, print_line, print_notice

app = Typer(name="person", no_args_is_help=True, help="Add, rename, merge and export people.")

Name = Annotated[str | None, Option(metavar="TEXT", help="Their name.")]
Email = Annotated[str | None, Option(metavar="TEXT", help="Their email address.")]
Username = Annotated[str | None, Option(metavar="TEXT", help="Their login in the LMS.")]


@app.command()
def add(
    person: Person,
    name: Name = None,
    email: Email = None,
    username: Username = None,
    campus: Campus = None,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Add someone who is on no roster."""
    from tallycam.attendance.people.details import set_person

    set_person(person, add=True, name=name, email=email, username=username, campus=campus, by=by, site=site)
    print_line(f"Added {person}.")


@app.command("set")
def change(
    person: Person,
    new_id: Annotated[str | None, Option("--id", metavar="ID", help="Their new id.")] = None,
    name: Name = None,
    email: Email = None,
    username: Username = None,
    campus: Campus = None,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Rename someone, or change their id or other details. Their marks go with them."""
    from tallycam.admin.people import change_person

    doors = change_person(
        person, new_id=new_id, name=name, email=email, username=username, campus=campus, by=by, site=site
    )
    print_revoked_doors(doors, person)
    print_line(f"Saved {new_id or person}.")


@app.command()
def by_hand(
    person: Person,
    reason: Annotated[str, Option(metavar="TEXT", help="Shown on the roster, but not to teachers.")] = "on request",
    off: Annotated[bool, Option("--off", help="Let the camera mark them again.")] = False,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Always list someone for marking by hand, such as for a veil or a mask."""
    from tallycam.attendance.people.details import set_person

    set_person(person, by_hand="" if off else reason.strip() or "on request", by=by, site=site)
    print_line(f"{person} is {'no longer' if off else 'now always'} listed for marking by hand.")


@app.command()
def merge(
    duplicate: Person,
    into: Annotated[str, Option(metavar="ID", help="The id that stays.")],
    anyway: Annotated[bool, Option("--anyway", help="Even if they seem to be two people.")] = False,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Merge two records of the same person."""
    from tallycam.admin import people
    from tallycam.attendance.people.merge_preview import preview_merge

    preview = preview_merge(duplicate, into, site=site)
    print_notice(*preview.details)
    if preview.warnings and not anyway:
        anyway = confirm(f"{' '.join(preview.warnings)} Merge them anyway?")
    print_revoked_doors(people.merge(duplicate, into, anyway=anyway, by=by, site=site), duplicate)
    print_line(f"Merged {preview.duplicate} into {preview.kept}. `tallycam person unmerge` takes that back.")


@app.command()
def unmerge(
    duplicate: Annotated[str, Argument(metavar="ID", help="The id that the merge removed.")],
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Undo a merge."""
    from tallycam.attendance.people.merge_undo import unmerge_person

    result = unmerge_person(duplicate, by=by, site=site)
    print_notice(*result.notices)
    print_line(f"{result.duplicate} and {result.kept} are two people again.")


@app.command()
def export(
    person: Person,
    out: Annotated[Path, Option(metavar="FILE", help="The .zip to write.")],
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Write everything that is held about someone."""
    from tallycam.attendance.reports.personal_data import export_person

    export_person(person, out, by=by, site=site)
    print_line(f"Wrote {out}.")


def print_revoked_doors(doors: list[str], person: str) -> None:
    for door in doors:
        print_line(f"The door {door} no longer admits {person}.")
