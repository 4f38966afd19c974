"""The commands under `tallycam retention`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Typer

import tallycam
from tallycam.cli.options import By, DryRun, Json, SiteOption, Yes
from tallycam.cli.terminal import confirm, print_json, print_line, run_job
from tallycam.errors import TallycamError

app = Typer(name="retention", no_args_is_help=True, help="The period after which marks are erased.")


@app.command()
def show(site: SiteOption = None, json: Json = False) -> None:
    """For how long marks are kept."""
    from tallycam.admin.retention import describe_retention, read_retention

    days = read_retention(site=site)
    if json:
        print_json({"days": days})
    else:
        print_line(describe_retention(days))


@app.command("set")
def set_retention(
    days: Annotated[int, Argument(metavar="DAYS", help="How long after its lesson a mark is kept.")],
    dry_run: DryRun = False,
    yes: Yes = False,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Set the period, and erase what is older."""
    from tallycam.admin.retention import describe_retention

    old_marks = tallycam.set_retention(days, dry_run=True, site=site)
    if dry_run:
        print_line(old_marks.preview)
        return
    if not (yes or old_marks.is_empty or confirm(f"{old_marks.preview} Go on?")):
        raise TallycamError(f"Nothing was changed. {old_marks.preview} To do that, add --yes.")
    tallycam.set_retention(days, anyway=True, by=by, site=site)
    print_line(describe_retention(days))
    _erase(site)


@app.command()
def off(by: By = None, site: SiteOption = None) -> None:
    """Keep marks until their person is erased."""
    from tallycam.admin.retention import describe_retention

    tallycam.set_retention(None, by=by, site=site)
    print_line(describe_retention(None))


@app.command()
def run(site: SiteOption = None) -> None:
    """Erase what has become too old. Schedule this daily if no server runs."""
    _erase(site)


def _erase(site: Path | None) -> None:
    erased = run_job(partial(tallycam.erase_old_marks, site))
    print_line("Nothing is too old." if erased.is_empty else f"Erased {erased}, from before {erased.first_kept}.")
