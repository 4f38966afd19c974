"""The command line: parse, call one function, print."""

import signal
import sys
from typing import Annotated

import typer

from tallycam.cli import attendance, faces, lessons, machine, people, reports, rosters, traffic
from tallycam.cli.options import Site
from tallycam.cli.terminal import notice
from tallycam.errors import TallycamError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for commands in (faces, attendance, rosters, lessons, people, reports, traffic, machine):
    app.add_typer(commands.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"tallycam {version('tallycam')}")
        raise typer.Exit


@app.callback()
def _root(
    site: Site = None,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Attendance and traffic counts from an ordinary camera and an ordinary CPU."""


def main() -> None:
    # Being told to stop cleans up just as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="tallycam")
    except TallycamError as error:
        notice(f"Error: {error}")
        sys.exit(1)
