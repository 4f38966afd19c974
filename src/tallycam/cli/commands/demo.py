"""The command `tallycam demo`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Exit, Option, Typer

from tallycam.cli.commands.roll import print_roll
from tallycam.cli.counts import print_count_tables
from tallycam.cli.options import CommandWithoutSite, Device, Json
from tallycam.cli.terminal import print_json, print_line, print_notice, run_job
from tallycam.errors import MissingAssetError
from tallycam.settings import DEFAULT_DEVICE

app = Typer()


@app.command(cls=CommandWithoutSite)
def demo(
    out: Annotated[Path, Option(metavar="FOLDER", help="Where the pictures go.")] = Path("tallycam-demo"),
    device: Device = DEFAULT_DEVICE,
    json: Json = False,
) -> None:
    """Run both jobs on samples, in a site of its own. Uses the best models that are available, and says which."""
    from tallycam.tools.demo import run_count_demo, run_roll_demo

    roll_demo = None
    try:
        roll_demo = run_job(partial(run_roll_demo, out, device, print_notice))
    except MissingAssetError as error:  # The count needs no download and no extra.
        print_notice(f"The roll call cannot be shown: {error.message}")
    count_demo = run_job(partial(run_count_demo, out, device, print_notice))
    if json:
        print_json({"roll": roll_demo and roll_demo.result.as_json(), "count": count_demo.result.as_json()})
    else:
        if roll_demo:
            print_line(f"Roll call: {roll_demo.description}")
            print_roll(roll_demo.result)
            print_line("")
        print_line(f"Traffic count: {count_demo.description}")
        print_count_tables(count_demo.result)
    raise Exit(roll_demo is None)
