"""The command `tallycam backup`."""

from functools import partial
from typing import Annotated

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.options import SiteOption
from tallycam.cli.terminal import print_line, print_notice, run_job

app = Typer()


@app.command()
def backup(
    to: Annotated[
        str, Argument(metavar="FILE_OR_FOLDER", help="Where to write it. In a folder it is named by the time.")
    ],
    key: Annotated[
        str | None,
        Option(metavar="FILE_OR_FOLDER", help="Also copy the key here, apart from the backups. Needed the first time."),
    ] = None,
    site: SiteOption = None,
) -> None:
    """Write the register and the site's files to one encrypted file, while the site runs."""
    result = run_job(partial(tallycam.backup, to, key=key, site=site))
    print_line(
        f"Wrote {result.file} ({result.file.stat().st_size / 1e6:,.1f} MB). Keep {result.erasures.name} beside it."
    )
    if result.key:
        print_line(f"The key is in {result.key}. Without it, no backup can be read.")
        if result.key.parent.samefile(result.file.parent):
            print_notice("Move the key elsewhere: whoever has both can read the faces.")
