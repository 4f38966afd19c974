"""The command `tallycam settings`."""

from typing import Annotated

from typer import Argument, Typer

from tallycam.cli.options import (
    By,
    Json,
    SiteOption,
)
from tallycam.cli.terminal import print_notice, print_report
from tallycam.errors import TallycamError

app = Typer()


@app.command()
def settings(
    name: Annotated[str | None, Argument(help="The setting to change.")] = None,
    value: Annotated[str | None, Argument(help="Its new value.")] = None,
    by: By = None,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Show the register's settings, or change one."""
    from tallycam.attendance.policy import change_setting
    from tallycam.attendance.reports.lists import setting_list

    if name and value is None:
        raise TallycamError(f"Give the new value too: tallycam settings {name} VALUE.")
    if name and value is not None:
        print_notice(*change_setting(name, value, by=by, site=site))
    print_report(setting_list(site=site), None, json)
