"""The commands under `tallycam models`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, Typer

import tallycam
from tallycam.cli.options import Json
from tallycam.cli.terminal import print_json, print_line, print_table

app = Typer(name="models", invoke_without_command=True)


@app.callback()
def list_by_default(context: Context, json: Json = False) -> None:
    """List the models and samples, or fetch them."""
    if context.invoked_subcommand is None:
        list_models(json)


@app.command("list")
def list_models(json: Json = False) -> None:
    """Each model and sample: its licence, its size and where it is."""
    from tallycam.nets.assets import list_assets

    assets = list_assets()
    if json:
        print_json(assets)
        return
    print_table(
        ["Name", "MB", "Licence or credit", "Where"],
        [
            [
                asset["name"],
                round(asset["bytes"] / 1e6, 1) if asset["bytes"] else "",
                asset["licence"],
                asset["path"] or "not here",
            ]
            for asset in assets
        ],
    )


@app.command()
def pull(
    names: Annotated[
        list[str] | None, Argument(help="What to fetch; without names, the default models and the samples.")
    ] = None,
    to: Annotated[
        Path | None, Option(metavar="FOLDER", help="Copy them here too, to use as TALLYCAM_ASSETS with no network.")
    ] = None,
) -> None:
    """Download models and samples from their makers, checking each one's hash."""
    for path in tallycam.pull(names, to):
        print_line(str(path))
