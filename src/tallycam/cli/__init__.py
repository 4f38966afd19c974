"""The command line: parse, call one function, print."""

import atexit
import gc
import io
import signal
import sys
from collections.abc import Collection
from copy import copy
from typing import Annotated

import typer

from tallycam.cli import (
    attendance,
    faces,
    lessons,
    machine,
    methods,
    people,
    reports,
    rosters,
    serve,
    teach,
    traffic,
    watch,
)
from tallycam.cli import site as backups
from tallycam.cli.options import Site
from tallycam.cli.terminal import print_notice
from tallycam.cores import limit_library_threads
from tallycam.errors import TallycamError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    epilog="Start with demo. Then try enroll and roll, count, or serve.",
)
for commands in (
    faces,
    attendance,
    rosters,
    lessons,
    people,
    reports,
    traffic,
    teach,
    serve,
    watch,
    backups,
    methods,
    machine,
):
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


def _trimmed(commands: typer.Typer, words: Collection[str]) -> typer.Typer:
    """The commands that the line does not name keep only their help: building all their options slows every start."""
    trimmed = copy(commands)
    trimmed.registered_commands = list(map(copy, commands.registered_commands))
    trimmed.registered_groups = list(map(copy, commands.registered_groups))
    for command in trimmed.registered_commands:
        assert command.callback
        command.name = command.name or command.callback.__name__.replace("_", "-")
        if command.name not in words:
            command.help, command.callback = command.help or command.callback.__doc__, lambda: None
    for group in trimmed.registered_groups:
        assert group.typer_instance
        group.typer_instance = _trimmed(group.typer_instance, words)
    return trimmed


def _start_faster() -> None:
    # Loading the libraries makes many objects and no garbage: searching them, then and at exit, is wasted time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    limit_library_threads()
    # OpenVINO does without its model converter if that cannot be imported, and no command uses it.
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]


def main() -> None:
    # Being told to stop cleans up just as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A name that the terminal cannot show must not end the command.
    _start_faster()
    try:
        _trimmed(app, set(sys.argv[1:]))(prog_name="tallycam")
    except TallycamError as error:
        print_notice(f"Error: {error.message}")
        sys.exit(1)
