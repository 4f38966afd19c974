"""The command `tallycam forget`."""

from typer import Typer

import tallycam
from tallycam.cli.commands.person import print_revoked_doors
from tallycam.cli.options import (
    By,
    Person,
    SiteOption,
    Yes,
)
from tallycam.cli.terminal import confirm, print_line
from tallycam.errors import TallycamError

app = Typer()


@app.command()
def forget(person: Person, yes: Yes = False, by: By = None, site: SiteOption = None) -> None:
    """Erase a person: their face, their consent and their marks."""
    from tallycam.attendance.people.directory import read_person

    if not yes:
        action = f"erase {read_person(person, site=site)} for good"
        if not confirm(f"This will {action}. Go on?"):
            raise TallycamError(f"Nothing was changed. To {action}, add --yes.")
    print_revoked_doors(tallycam.forget(person, by=by, site=site), person)
    print_line(f"Erased {person}.")
