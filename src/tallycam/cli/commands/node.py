"""The commands under `tallycam node`."""

from typing import Annotated

from typer import Argument, Option, Typer

from tallycam.cli.options import CommandWithoutSite
from tallycam.cli.terminal import print_notice

app = Typer(name="node", no_args_is_help=True, help="Make this machine part of a cluster for `count --cluster`.")

Cores = Annotated[int | None, Option(min=0, metavar="N", help="How many cores track video here; by default all.")]


@app.command(cls=CommandWithoutSite)
def head(
    address: Annotated[str, Argument(metavar="HOST:PORT", help="This machine's address, as the others reach it.")],
    cores: Cores = None,
) -> None:
    """Start a cluster, and run until stopped. Its token is in ~/.ray/auth_token, which is made if need be."""
    from tallycam.traffic.cluster.nodes import run_node

    run_node(address, is_head=True, cores=cores, notify=print_notice)


@app.command(cls=CommandWithoutSite)
def join(
    address: Annotated[str, Argument(metavar="HOST:PORT", help="The head's address.")],
    cores: Cores = None,
) -> None:
    """Work for a cluster until stopped. This machine needs a copy of the head's ~/.ray/auth_token."""
    from tallycam.traffic.cluster.nodes import run_node

    run_node(address, is_head=False, cores=cores, notify=print_notice)
