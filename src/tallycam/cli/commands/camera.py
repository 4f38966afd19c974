"""The commands under `tallycam camera`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from tallycam.cli.commands.box import print_link_status
from tallycam.cli.options import (
    CAMERAS_FILE_HELP,
    By,
    Campus,
    Json,
    People,
    Person,
    ReportFile,
    RoadDetectorOption,
    SiteOption,
)
from tallycam.cli.terminal import print_json, print_line, print_notice, print_report, print_table

app = Typer(name="camera", no_args_is_help=True, help="Add, test and read the cameras that `watch` runs.")

Name = Annotated[str, Argument(metavar="NAME", help="The camera's name.")]
File = Annotated[Path | None, Option("--file", metavar="FILE", help=CAMERAS_FILE_HELP)]


@app.command()
def add(
    name: Name,
    source: Annotated[str, Argument(help="rtsp://HOST/PATH, http://HOST/PATH, usb:0, /dev/video0 or picamera.")],
    role: Annotated[str, Option("--role", metavar="ROLE", help="room, door or traffic.")],
    username: Annotated[
        str | None, Option(metavar="NAME", help="The camera's login; its password is asked for.")
    ] = None,
    certificate: Annotated[
        Path | None, Option(metavar="FILE", help="The camera's own TLS certificate, or its authority's, in PEM form.")
    ] = None,
    rotate: Annotated[int, Option(metavar="DEGREES", help="Turn the picture clockwise: 90, 180 or 270.")] = 0,
    size: Annotated[str | None, Option(metavar="WxH", help="A USB or Pi camera's size, such as 1280x720.")] = None,
    room: Annotated[str | None, Option(metavar="NAME", help="The room whose lessons it marks.")] = None,
    campus: Campus = None,
    allow: Annotated[
        list[str] | None, Option(metavar="ID", help="Someone whom a door admits; repeat for more.")
    ] = None,
    relay_pin: Annotated[int | None, Option(metavar="BCM", help="The GPIO pin that unlocks a door.")] = None,
    relay_active_low: Annotated[bool, Option("--relay-active-low", help="The relay unlocks at a low level.")] = False,
    sensor_pin: Annotated[int | None, Option(metavar="BCM", help="The pin of a door's infrared sensor.")] = None,
    line: Annotated[list[str] | None, Option(metavar="[NAME=]X1,Y1,X2,Y2", help="A line to count.")] = None,
    scene: Annotated[Path | None, Option(metavar="FILE", help="Lines, lanes, zones, legs and ground points.")] = None,
    detector: RoadDetectorOption = None,
    file: File = None,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Add a camera to the file. A running `watch` starts it within seconds."""
    from typer import prompt

    from tallycam.admin.cameras import add_camera

    login = {"username": username, "password": username and prompt("Password", hide_input=True, err=True)}
    login["certificate"] = certificate and str(certificate.absolute())
    place = {"name": name, "source": source, "role": role, "rotate": rotate, "room": room, "campus": campus}
    door = {"allow": allow, "relay_pin": relay_pin, "relay_active_low": relay_active_low, "sensor_pin": sensor_pin}
    model = str(Path(detector).absolute()) if detector and Path(detector).suffix else detector
    traffic = {"lines": line, "scene": scene and str(scene.absolute()), "detector": model}
    add_camera({**place, **login, **door, **traffic, "size": size}, file, by=by, site=site)
    print_line(f"Added {name}. `tallycam camera test` tries it, and `tallycam watch` runs it.")


@app.command()
def edit(
    name: Name,
    source: Annotated[str | None, Option(metavar="ADDRESS", help="A new address, which needs its login again.")] = None,
    username: Annotated[str | None, Option(metavar="NAME", help="A new login; its password is asked for.")] = None,
    rotate: Annotated[int | None, Option(metavar="DEGREES", help="Turn the picture clockwise.")] = None,
    room: Annotated[str | None, Option(metavar="NAME", help="The room whose lessons it marks.")] = None,
    allow: Annotated[list[str] | None, Option(metavar="ID", help="All whom a door admits; repeat for more.")] = None,
    line: Annotated[list[str] | None, Option(metavar="[NAME=]X1,Y1,X2,Y2", help="All the lines to count.")] = None,
    scene: Annotated[Path | None, Option(metavar="FILE", help="Lines, lanes, zones, legs and ground points.")] = None,
    file: File = None,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Change a camera. What it has counted and marked stays, and a line that is moved keeps its history."""
    from typer import prompt

    from tallycam.admin.cameras import change_camera

    login = {"username": username, "password": username and prompt("Password", hide_input=True, err=True)}
    changes = {"source": source, "rotate": rotate, "room": room, "allow": allow, "lines": line, **login}
    changes["scene"] = scene and str(scene.absolute())
    changed = change_camera(
        name, {key: value for key, value in changes.items() if value is not None}, file, by=by, site=site
    )
    print_line(f"Changed {name}: {', '.join(changed)}." if changed else f"Nothing about {name} was changed.")


@app.command()
def remove(name: Name, file: File = None, by: By = None, site: SiteOption = None) -> None:
    """Take a camera out of the file. What it has counted and marked stays."""
    from tallycam.admin.cameras import remove_camera

    remove_camera(name, file, by=by, site=site)
    print_line(f"Removed {name}.")


@app.command("list")
def list_cameras(file: File = None, site: SiteOption = None, json: Json = False) -> None:
    """Each camera's health, frame rate and lag."""
    from tallycam.live.campus.box import read_link_status
    from tallycam.live.status import read_camera_statuses

    statuses = read_camera_statuses(file, site=site)
    if json:
        print_json([asdict(status) for status in statuses])
    else:
        print_table(
            ["Camera", "Role", "Source", "State", "Frames/s", "Lag s", "Outages", "Detail"],
            [
                (
                    status.name,
                    status.role,
                    status.source,
                    status.state,
                    status.fps,
                    round(status.lag_s, 2),
                    status.outages,
                    status.detail,
                )
                for status in statuses
            ],
        )
        if link := read_link_status(site=site):
            print_link_status(link)


@app.command("test")
def try_camera(
    name: Annotated[str, Argument(metavar="NAME_OR_ADDRESS", help="A camera in the file, or any camera's address.")],
    out: Annotated[Path | None, Option(metavar="FILE", help="Save a frame, to read pixel positions from.")] = None,
    timeout: Annotated[float, Option(metavar="SECONDS", min=0.1, max=600, help="How long to wait.")] = 10,
    file: File = None,
    site: SiteOption = None,
) -> None:
    """Connect to a camera and take one frame."""
    from tallycam.live.probe import probe_by_name

    frame = probe_by_name(name, timeout, out, file, site=site)
    print_line(f"It sends pictures of {frame.width} x {frame.height} pixels." + (f" Wrote {out}." if out else ""))


@app.command()
def gaps(
    name: Name,
    limit: Annotated[int, Option(metavar="NUMBER", min=1, max=1_000_000, help="How many to show.")] = 20,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """When a camera gave no pictures, newest first."""
    from tallycam.live.status import build_outage_report

    print_report(build_outage_report(name, limit=limit, site=site), None, json)


@app.command()
def counts(
    name: Name,
    start: Annotated[
        str | None, Option("--from", metavar="DAY_OR_TIME", help="By default, the last day counted.")
    ] = None,
    end: Annotated[str | None, Option("--to", metavar="DAY_OR_TIME", help="The last day, or the end.")] = None,
    interval: Annotated[str, Option(metavar="LENGTH", help="Such as 5m, 1h or 1d.")] = "15m",
    table: Annotated[str | None, Option(metavar="NAME", help="Only this table, such as totals or events.")] = None,
    out: ReportFile = None,
    utdf: Annotated[Path | None, Option(metavar="FILE", help="Write a junction's volumes for Synchro.")] = None,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """What a traffic camera has counted, by interval. Times that it missed are empty, never zero."""
    from tallycam.live.counter.report import build_count_report, write_utdf
    from tallycam.live.counter.results import camera_count

    count = camera_count(name, start, end, interval=interval, site=site)
    if utdf:
        print_notice(*write_utdf(count, utdf).splitlines())
    print_report(build_count_report(count, table), out, json)


@app.command()
def lock(file: File = None, site: SiteOption = None) -> None:
    """Switch every door's relay off, as the service does after `watch` has ended."""
    from tallycam.live.door.gpio import lock_doors

    for door in lock_doors(file, site=site):
        print_line(f"{door.name} is locked.")


@app.command()
def disallow(person: Person, file: File = None, by: By = None, site: SiteOption = None) -> None:
    """Take someone off every door's allow-list."""
    from tallycam.admin.cameras import disallow_person

    doors = disallow_person(person, file, by=by, site=site)
    print_line(f"{person} is no longer allowed at {', '.join(doors)}.")


@app.command()
def approve(name: Name, people: People, file: File = None, by: By = None, site: SiteOption = None) -> None:
    """Let a door trust the photos that people on its list have been given since they were put there."""
    from tallycam.live.door import approval

    approval.approve_photos(name, people, file, by=by, site=site)
    print_line(f"{name} now trusts every photo of {', '.join(people)}.")


@app.command("pardon")
def end_lockout(name: Name, file: File = None, by: By = None, site: SiteOption = None) -> None:
    """End a door's lock-out, so that people may try again."""
    from tallycam.live.door.lockout import lift_lockout

    lift_lockout(name, file, by=by, site=site)
    print_line(f"{name} takes attempts again.")


@app.command()
def service(file: File = None, site: SiteOption = None) -> None:
    """Print a systemd unit that runs `watch` as this user, on this site."""
    from tallycam.live.systemd import render_unit

    print_line(render_unit(file, site=site).rstrip())
