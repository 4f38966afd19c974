"""The commands under `tallycam account`."""

from typing import Annotated

from typer import Argument, Option, Typer

from tallycam.cli.options import By, Json, SiteOption
from tallycam.cli.terminal import print_json, print_line, print_table

app = Typer(name="account", no_args_is_help=True, help="The web app's accounts. Admins can do the same in the browser.")

Name = Annotated[str, Argument(help="The account's name.")]


@app.command()
def add(
    name: Name,
    role: Annotated[str, Option("--role", metavar="ROLE", help="admin, registrar, teacher or analyst.")],
    course: Annotated[list[str] | None, Option(metavar="CODE", help="A teacher's course; repeat for more.")] = None,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Add an account, and print its one-time link."""
    from tallycam.admin.accounts import add_account

    _print_link(add_account(name, role, course or (), by=by, site=site))


@app.command()
def link(name: Name, by: By = None, site: SiteOption = None) -> None:
    """Print a one-time link for someone who has forgotten their password."""
    from tallycam.admin.accounts import issue_reset_link

    _print_link(issue_reset_link(name, by=by, site=site))


@app.command()
def email(
    name: Name,
    address: Annotated[str, Argument(help='The address, or "" for none.')],
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Set the address to which a teacher's reminders go."""
    from tallycam.admin.accounts import set_email

    set_email(name, address, by=by, site=site)
    print_line(f"Saved {name}.")


@app.command()
def remove(name: Name, by: By = None, site: SiteOption = None) -> None:
    """Remove an account, with its sessions and tokens."""
    from tallycam.admin.accounts import remove_account

    remove_account(name, by=by, site=site)
    print_line(f"Removed {name}.")


@app.command("list")
def list_web_accounts(site: SiteOption = None, json: Json = False) -> None:
    """Every account."""
    from tallycam.admin.accounts import list_accounts

    if json:
        print_json(list_accounts(site=site))
    else:
        rows = (
            [account["name"], account["role"], ", ".join(account["courses"])] for account in list_accounts(site=site)
        )
        print_table(["Name", "Role", "Courses"], rows)


def _print_link(path: str) -> None:
    print_line(f"To set the password, open this path on the server. It works once: {path}")
