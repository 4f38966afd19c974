"""The commands under `tallycam mail`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer, prompt

import tallycam
from tallycam.cli.options import By, Json, SiteOption
from tallycam.cli.terminal import print_json, print_line, print_notice, print_table

app = Typer(name="mail", no_args_is_help=True, help="Messages to students and teachers, through your SMTP server.")


@app.command()
def setup(
    host: Annotated[str | None, Option(metavar="NAME", help="The SMTP server.")] = None,
    sender: Annotated[str | None, Option(metavar="ADDRESS", help="The address that messages come from.")] = None,
    port: Annotated[int | None, Option(metavar="N", help="Its port, if not the usual one.")] = None,
    security: Annotated[str | None, Option(metavar="KIND", help="starttls (default), tls or none.")] = None,
    username: Annotated[str | None, Option(metavar="NAME", help="The user name, if it needs one.")] = None,
    password: Annotated[
        bool, Option("--password", help="Ask for the password, or read it from standard input.")
    ] = False,
    certificate: Annotated[Path | None, Option(metavar="FILE", help="A private authority's PEM certificate.")] = None,
    absences: Annotated[bool | None, Option(help="Tell students of their absences.")] = None,
    warnings: Annotated[bool | None, Option(help="Warn students who pass a threshold.")] = None,
    reminders: Annotated[bool | None, Option(help="Remind teachers of unfinished registers.")] = None,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Set up the SMTP server, change it, or resume paused mail. What is left out stays as it was."""
    from tallycam.input_files import read_bytes

    notices = tallycam.set_up_mail(
        host,
        sender,
        port=port,
        security=security,
        username=username,
        password=_read_password() if password else None,
        certificate=read_bytes(certificate).decode("latin-1") if certificate else None,
        absences=absences,
        warnings=warnings,
        reminders=reminders,
        by=by,
        site=site,
    )
    print_notice(*notices)
    print_line("Saved. Try it with `tallycam mail test ADDRESS`.")


def _read_password() -> str:
    return (
        str(prompt("Password", hide_input=True, err=True)) if sys.stdin.isatty() else sys.stdin.readline().strip("\r\n")
    )


@app.command()
def test(address: Annotated[str, Argument(help="Where to send it.")], site: SiteOption = None) -> None:
    """Send a test message now."""
    tallycam.send_test_mail(address, site=site)
    print_line(f"The server accepted a message for {address}.")


@app.command()
def send(
    now: Annotated[bool, Option("--now", help="Do not wait for corrections, or before a retry.")] = False,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Send what is due. The web app does this by itself; without it, run this every few minutes."""
    counts = asdict(tallycam.send_mail(immediately=now, site=site))
    if json:
        print_json(counts)
    else:
        print_line(" ".join(f"{name.capitalize()}: {count:,}." for name, count in counts.items()))


@app.command()
def status(site: SiteOption = None, json: Json = False) -> None:
    """Show the server, the queue and the latest messages."""
    from tallycam.attendance.mail.history import read_mail_status
    from tallycam.attendance.mail.setup import PAUSED

    found = read_mail_status(site=site)
    print_notice(*[PAUSED] * found.paused)
    if json:
        print_json(asdict(found))
    elif not found.host:
        print_line("Mail is not set up, so nothing is sent.")
    else:
        print_line(
            f"From {found.sender}, through {found.host}:{found.port} ({found.security}). Queued: {found.queued:,}."
        )
        if rows := found.problems + found.latest:
            print_table([name.capitalize() for name in rows[0]], (list(row.values()) for row in rows))


@app.command()
def off(by: By = None, site: SiteOption = None) -> None:
    """Stop all mail, and erase the server's settings and the messages that wait."""
    tallycam.switch_off_mail(by=by, site=site)
    print_line("Mail is off.")
