"""The commands under `tallycam room`."""

from typing import Annotated

from typer import Argument, Typer

from tallycam.cli.options import (
    By,
    Campus,
    Json,
    ReportFile,
    SiteOption,
)
from tallycam.cli.terminal import print_line, print_report

app = Typer(name="room", no_args_is_help=True, help="Rooms.")


@app.command("list")
def list_rooms(out: ReportFile = None, site: SiteOption = None, json: Json = False) -> None:
    """Every room."""
    from tallycam.attendance.reports.lists import room_list

    print_report(room_list(site=site), out, json)


@app.command("add")
def add_room(
    room: Annotated[str, Argument(metavar="NAME", help="The room.")],
    campus: Campus = None,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Add a room. Importing a timetable also adds its rooms."""
    from tallycam.attendance.people import places

    places.add_room(room, campus, by=by, site=site)
    print_line(f"Saved {room}.")
