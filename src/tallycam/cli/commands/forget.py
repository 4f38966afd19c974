"""The command `tallycam forget`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.commands.person import print_revoked_doors
from tallycam.cli.imports import print_changes_as_json, print_lists
from tallycam.cli.options import By, Columns, DryRun, Encoding, Json, SheetName, SiteOption, Yes
from tallycam.cli.terminal import confirm, is_interactive, print_line, print_notice, run_job
from tallycam.errors import TallycamError

if TYPE_CHECKING:
    from tallycam.admin.leavers import ErasedPeople

app = Typer()


@app.command()
def forget(
    people: Annotated[list[str] | None, Argument(metavar="[ID]...", help="The people's ids.")] = None,
    file: Annotated[
        Path | None, Option("--file", metavar="FILE", help="Also those in this list of ids, or spreadsheet.")
    ] = None,
    column: Columns = None,
    sheet: SheetName = None,
    encoding: Encoding = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    by: By = None,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Erase people: their faces, their consents and their marks."""
    from tallycam.tabular.table import Reading, parse_column_options

    if people and len(people) == 1 and not (file or dry_run or json):
        _forget_person(people[0], yes, by, site)
        return
    if not (people or file):
        raise TallycamError("Say whom to erase: give their ids, or --file.")
    reading = Reading(parse_column_options(column), sheet, encoding)
    erase = partial(tallycam.forget_people, people or (), file=file, reading=reading, by=by, site=site)
    result = erase(dry_run=True)
    if not dry_run:
        if not result.people:
            raise TallycamError(f"Nobody was erased. The first entry, {result.skipped[0]}: {result.skipped[0].reason}.")
        if not yes and is_interactive():
            _print_result(result, dry_run=True)
        if not (yes or confirm(f"This will erase {result} for good. Go on?")):
            raise TallycamError(f"Nothing was changed. To erase {result} for good, add --yes. --dry-run lists them.")
        result = run_job(partial(erase, expect=result.preview))
    if json:
        print_changes_as_json(result, dry_run)
    else:
        _print_result(result, dry_run)


def _forget_person(person: str, yes: bool, by: str | None, site: Path | None) -> None:
    from tallycam.attendance.people.directory import read_person

    if not yes:
        action = f"erase {read_person(person, site=site)} for good"
        if not confirm(f"This will {action}. Go on?"):
            raise TallycamError(f"Nothing was changed. To {action}, add --yes.")
    print_revoked_doors(tallycam.forget(person, by=by, site=site), person)
    print_line(f"Erased {person}.")


def _print_result(result: "ErasedPeople", dry_run: bool) -> None:
    from tallycam.tabular.skipped import group_by_reason

    skipped = {f"Skipped, because {reason}": rows for reason, rows in group_by_reason(result.skipped).items()}
    listed = {"To be erased": result.people, "Of those, at a lesson in the last 30 days": result.attending}
    print_lists({title: list(map(str, people)) for title, people in listed.items() if dry_run} | skipped, whole=True)
    print_notice(*result.notices)
    print_line(f"This would erase {result}." if dry_run else f"Erased {result}.")
