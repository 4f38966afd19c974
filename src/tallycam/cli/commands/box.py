"""The commands under `tallycam box`."""

import sys
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from tallycam.cli.options import By, Json, SiteOption
from tallycam.cli.terminal import print_json, print_line, print_notice, print_table
from tallycam.errors import TallycamError

if TYPE_CHECKING:
    from tallycam.live.campus.replica import LinkStatus

app = Typer(
    name="box", no_args_is_help=True, help="Run cameras on another machine, which keeps marking when its link is down."
)

Name = Annotated[str, Argument(metavar="NAME", help="The box's name.")]
Rooms = Annotated[list[str] | None, Option(metavar="NAME", help="A room that it marks; repeat for more.")]
Campus = Annotated[str | None, Option(metavar="NAME", help="The rooms' campus. Alone, it means all its rooms.")]
People = Annotated[list[str] | None, Option(metavar="ID", help="Someone whom its doors admit; repeat for more.")]
Hours = Annotated[float, Option(metavar="HOURS", help="How long it may work without its link.")]


@app.command()
def add(
    name: Name,
    room: Rooms = None,
    campus: Campus = None,
    person: People = None,
    lease_hours: Hours = 72,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """On the register's machine: add a box, and print its token."""
    from tallycam.admin.campus_boxes import set_box

    token = set_box(
        name, room or (), campus=campus, door_people=person or (), lease_hours=lease_hours, add=True, by=by, site=site
    )
    print_notice(
        f"Added {name}. On the box, run `tallycam box join URL` and give it this token, which is shown only now:"
    )
    print_line(str(token))


@app.command("set")
def change(
    name: Name,
    room: Rooms = None,
    campus: Campus = None,
    person: People = None,
    lease_hours: Hours = 72,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """On the register's machine: replace a box's rooms, people and lease. Its token stays."""
    from tallycam.admin.campus_boxes import set_box

    set_box(name, room or (), campus=campus, door_people=person or (), lease_hours=lease_hours, by=by, site=site)
    print_line(f"Saved {name}. The box gets the change at its next renewal.")


@app.command()
def remove(name: Name, by: By = None, site: SiteOption = None) -> None:
    """On the register's machine: revoke a box's token, for example if the box is stolen."""
    from tallycam.admin.campus_boxes import remove_box

    remove_box(name, by=by, site=site)
    print_line(f"Removed {name}. It erases its faces when it next asks, or else when its lease runs out.")


@app.command("list")
def list_campus_boxes(site: SiteOption = None, json: Json = False) -> None:
    """On the register's machine: each box, and when it was last heard from."""
    from tallycam.admin.campus_boxes import list_boxes

    boxes = list_boxes(site=site)
    if json:
        print_json(_to_json(list(map(asdict, boxes))))
    else:
        print_table(
            ["Box", "Rooms", "People for doors", "Last renewed", "Lease ends"],
            [
                (
                    box.name,
                    ", ".join(box.rooms),
                    len(box.people),
                    _format_time(box.renewed_at),
                    _format_time(box.lease_ends_at),
                )
                for box in boxes
            ],
        )
        for box in boxes:
            if box.set_aside:
                print_notice(
                    f"{box.name} has set aside {box.set_aside} refused sightings. `box status` there says why."
                )


@app.command()
def join(
    url: Annotated[str, Argument(help="Where `tallycam serve` is, such as https://register.example:8000.")],
    fingerprint: Annotated[
        str | None, Option(metavar="SHA256", help="Trust the server's own certificate, as `serve` prints it.")
    ] = None,
    site: SiteOption = None,
) -> None:
    """On the box: connect it to the register. The token is asked for, or read from a pipe."""
    from typer import prompt

    from tallycam.live.campus import box

    token = prompt("Token", hide_input=True, err=True) if sys.stdin.isatty() else sys.stdin.readline()
    print_link_status(box.join(url, token, fingerprint=fingerprint, site=site))
    print_line("Joined. Add its cameras with `tallycam camera add`, and run `tallycam watch`.")


@app.command()
def status(site: SiteOption = None, json: Json = False) -> None:
    """On the box: its link, its lease and its queue."""
    from tallycam.live.campus.box import read_link_status

    if (link := read_link_status(site=site)) is None:
        raise TallycamError("This site is not a campus box. `tallycam box join` makes it one.")
    if json:
        print_json(_to_json(asdict(link)))
    else:
        print_link_status(link)


@app.command()
def leave(
    discard: Annotated[bool, Option("--discard", help="Delete sightings that the register has refused.")] = False,
    site: SiteOption = None,
) -> None:
    """On the box: erase its token and all that it copied from the register."""
    from tallycam.live.campus import box

    box.leave(discard=discard, site=site)
    print_line("The box's data is erased. On the register's machine, run `tallycam box remove`.")


def print_link_status(link: "LinkStatus") -> None:
    print_line(f"Link: {f'down. {link.link_fault}' if link.link_fault else 'up at the last try.'}")
    places = ", ".join(link.rooms) or "doors"
    lease = f"{link.people} people's faces, for {places}, until {_format_time(link.lease_ends_at)}."
    print_line(f"Lease: {link.lease_fault or lease} Last renewed: {_format_time(link.renewed_at)}.")
    print_line(
        f"Queue: {link.queued} waiting, the oldest from {_format_time(link.oldest_queued_at)}."
        if link.queued
        else "Queue: empty."
    )
    if link.set_aside:
        print_line(f"Set aside: {link.set_aside} that the register refuses, and is offered each hour. {link.refusal}")


def _format_time(moment: datetime | None) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}" if moment else "never"


def _to_json(value: object) -> object:
    from pydantic_core import to_jsonable_python

    return to_jsonable_python(value)
