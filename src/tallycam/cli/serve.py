"""The command that starts the web app, and those for its accounts."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from tallycam.cli.options import By, Json, Site
from tallycam.cli.terminal import print_json, print_line, print_table

app = Typer()
account = Typer(no_args_is_help=True, help="The web app's accounts. Admins can do the same in the browser.")
app.add_typer(account, name="account")

Name = Annotated[str, Argument(help="The account's name.")]


@app.command()
def serve(
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="The port; 0 takes any free one.")] = 8000,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen; 0.0.0.0 for the network.")] = "127.0.0.1",
    name: Annotated[list[str] | None, Option(metavar="HOST", help="A DNS name to answer to; repeat for more.")] = None,
    tls: Annotated[bool | None, Option("--tls/--no-tls", help="By default, on for any address but loopback.")] = None,
    cert: Annotated[Path | None, Option(metavar="FILE", help="A PEM certificate, in place of the site's own.")] = None,
    key: Annotated[Path | None, Option(metavar="FILE", help="Its private key.")] = None,
    site: Site = None,
) -> None:
    """Start the web app. The first start prints a one-time link that makes the first admin."""
    from tallycam.web import server

    def tell(line: str) -> None:
        print_line(line)
        sys.stdout.flush()  # A service's log must show the link at once.

    server.serve(host, port, names=name or (), tls=tls, certificate=cert, key=key, notify=tell)


def _print_link(path: str) -> None:
    print_line(f"To set the password, open this path on the server. It works once: {path}")


@account.command()
def add(
    name: Name,
    role: Annotated[str, Option("--role", metavar="ROLE", help="admin, registrar, teacher or analyst.")],
    course: Annotated[list[str] | None, Option(metavar="CODE", help="A teacher's course; repeat for more.")] = None,
    by: By = None,
    site: Site = None,
) -> None:
    """Add an account, and print its one-time link."""
    from tallycam.admin.accounts import add_account

    _print_link(add_account(name, role, course or (), by=by))


@account.command()
def link(name: Name, by: By = None, site: Site = None) -> None:
    """Print a one-time link for someone who has forgotten their password."""
    from tallycam.admin.accounts import issue_reset_link

    _print_link(issue_reset_link(name, by=by))


@account.command()
def remove(name: Name, by: By = None, site: Site = None) -> None:
    """Remove an account, with its sessions and tokens."""
    from tallycam.admin.accounts import remove_account

    remove_account(name, by=by)
    print_line(f"Removed {name}.")


@account.command("list")
def list_all(site: Site = None, json: Json = False) -> None:
    """Every account."""
    from tallycam.admin.accounts import list_accounts

    if json:
        print_json(list_accounts())
    else:
        rows = ([one["name"], one["role"], ", ".join(one["courses"])] for one in list_accounts())
        print_table(["Name", "Role", "Courses"], rows)
