"""Commands for the register."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.options import Site
from tallycam.cli.terminal import at_terminal, notice, say
from tallycam.errors import TallycamError
from tallycam.files import replacing

app = Typer()
export = Typer(no_args_is_help=True, help="Write marks for a learning management system.")
app.add_typer(export, name="export")


@export.command()
def moodle(
    course: Annotated[str, Option(metavar="CODE", help="The course.")],
    at: Annotated[str, Option(metavar="ISO_TIME", help="The lesson's time.")],
    out: Annotated[Path | None, Option(metavar="FILE", help="Write this file instead of printing.")] = None,
    site: Site = None,
) -> None:
    """One lesson as CSV for Moodle's attendance plugin."""
    from tallycam.attendance.lms import moodle_csv

    sheet = tallycam.sheet(course, at)
    notice(*(f"Left out, still in review: {person}" for person, status in sheet.items() if status == "review"))
    if out is None:
        print(moodle_csv(sheet), end="")
    else:
        with replacing(out) as draft:
            draft.write_text(moodle_csv(sheet), "utf-8")


@app.command()
def forget(
    person: Annotated[str, Argument(metavar="ID", help="The person's id.")],
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
    site: Site = None,
) -> None:
    """Erase a person: their face, their consent and their marks."""
    if not yes and not (at_terminal() and typer.confirm(f"Erase {person} for good?", err=True)):
        raise TallycamError(f"Nothing was erased. To erase {person} for good, add --yes.")
    tallycam.forget(person)
    say(f"Erased {person}.")
