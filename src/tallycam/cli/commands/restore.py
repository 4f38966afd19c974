"""The command `tallycam restore`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.options import By, SiteOption
from tallycam.cli.terminal import confirm, print_line, print_notice, run_job
from tallycam.errors import TallycamError, WouldReplaceError

app = Typer()


@app.command()
def restore(
    file: Annotated[Path, Argument(metavar="BACKUP", help="A file that `backup` wrote.")],
    key: Annotated[Path | None, Option(metavar="FILE", help="The key's copy, if the site's folder has no key.")] = None,
    erasures: Annotated[
        Path | None, Option(metavar="FILE", help="The newest list of erasures, if it is not beside the backup.")
    ] = None,
    without_erasures: Annotated[
        bool, Option("--without-erasures", help="Go on although every list is lost. Erased people may come back.")
    ] = False,
    yes: Annotated[bool, Option("--yes", help="Replace a site that holds data without asking.")] = False,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Restore a backup, without whatever has been erased or revoked since."""
    job = partial(
        tallycam.restore, file, key=key, erasures=erasures, without_erasures=without_erasures, by=by, site=site
    )
    try:
        result = run_job(partial(job, replace=yes))
    except WouldReplaceError as error:
        if not confirm(f"{error.message} Go on?"):
            raise TallycamError(f"{error.message} Nothing was changed. To replace it, add --yes.") from None
        result = run_job(partial(job, replace=True))
    print_line(f"Restored the site as it was at {result.made_at.astimezone():%Y-%m-%d %H:%M}.")
    if result.forgotten or result.consents_ended:
        print_line(f"Erased again: {len(result.forgotten)} forgotten, {result.consents_ended} whose consent has ended.")
    print_notice(*result.notices)
