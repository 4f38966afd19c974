"""The command line: parse, call one function, print. `root` lists the commands, and `commands` holds their code."""

import atexit
import gc
import io
import signal
import sys

from tallycam.cli.root import app
from tallycam.cli.terminal import print_notice
from tallycam.cores import limit_library_threads
from tallycam.errors import TallycamError


def main() -> None:
    # A request to stop cleans up just as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A name that the terminal cannot show must not end the command.
    # Importing the libraries makes many objects and no garbage, so collecting then, or at exit, only takes time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    limit_library_threads()
    try:
        app(prog_name="tallycam")
    except TallycamError as error:
        print_notice(f"Error: {error.message}")
        sys.exit(1)
