"""The command `tallycam serve`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from tallycam.cli.options import SiteOption
from tallycam.cli.terminal import print_line

app = Typer()


@app.command()
def serve(
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="The port; 0 takes any free one.")] = 8000,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen; 0.0.0.0 for the network.")] = "127.0.0.1",
    name: Annotated[list[str] | None, Option(metavar="HOST", help="A DNS name to answer to; repeat for more.")] = None,
    tls: Annotated[bool | None, Option("--tls/--no-tls", help="By default, on for any address but loopback.")] = None,
    cert: Annotated[Path | None, Option(metavar="FILE", help="A PEM certificate, in place of the site's own.")] = None,
    key: Annotated[Path | None, Option(metavar="FILE", help="Its private key.")] = None,
    site: SiteOption = None,
) -> None:
    """Start the web app. The first start prints a one-time link that makes the first admin."""
    from tallycam.web import server

    def print_at_once(line: str) -> None:
        print_line(line)
        sys.stdout.flush()  # A service's log must show the link at once.

    server.serve(host, port, names=name or (), tls=tls, certificate=cert, key=key, notify=print_at_once, site=site)
