"""Commands for setting a machine up and trying it out."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option, Typer

import tallycam
from tallycam.cli.counts import print_count_tables
from tallycam.cli.faces import print_roll
from tallycam.cli.options import Device, Json, Site
from tallycam.cli.terminal import print_json, print_line, print_notice, print_table, run_job
from tallycam.errors import MissingAssetError
from tallycam.settings import DEFAULT_DEVICE

app = Typer()
models = Typer(invoke_without_command=True)
app.add_typer(models, name="models")


@models.callback()
def list_by_default(context: Context, json: Json = False) -> None:
    """List the models and samples, or fetch them."""
    if context.invoked_subcommand is None:
        list_models(json)


@models.command("list")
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


@models.command()
def pull(
    names: Annotated[
        list[str] | None, Argument(help="What to fetch; by default the first choices and the samples.")
    ] = None,
    to: Annotated[
        Path | None, Option(metavar="FOLDER", help="Copy them here too, to use as TALLYCAM_ASSETS with no network.")
    ] = None,
) -> None:
    """Download models and samples from their makers, checking each one's hash."""
    for path in tallycam.pull(names, to):
        print_line(str(path))


@app.command()
def doctor(
    camera: Annotated[str | None, Option(metavar="DEVICE", help="The camera to try, such as /dev/video1.")] = None,
    device: Device = DEFAULT_DEVICE,
    site: Site = None,
    json: Json = False,
) -> None:
    """Check the processor, the models, the site and a camera. Downloads nothing."""
    from tallycam.tools.doctor import run_checks

    findings = run_checks(device, camera)
    if json:
        print_json([asdict(finding) for finding in findings])
    else:
        print_table(
            ["Check", "State", "Detail"], [(finding.check, finding.state, finding.detail) for finding in findings]
        )
    raise Exit(any(finding.state == "fault" for finding in findings))


@app.command()
def demo(
    out: Annotated[Path, Option(metavar="FOLDER", help="Where the pictures go.")] = Path("tallycam-demo"),
    device: Device = DEFAULT_DEVICE,
    site: Site = None,
    json: Json = False,
) -> None:
    """Run both jobs on samples, in a site of its own. Uses the best models that can be had, and says which."""
    from tallycam.tools.demo import run_count_demo, run_roll_demo

    called = None
    try:
        called = run_job(partial(run_roll_demo, out, device, print_notice))
    except MissingAssetError as error:  # The count needs no download and no extra.
        print_notice(f"The roll call cannot be shown: {error.message}")
    counted = run_job(partial(run_count_demo, out, device, print_notice))
    if json:
        print_json({"roll": called and called.result.as_json(), "count": counted.result.as_json()})
    else:
        if called:
            print_line(f"Roll call: {called.description}")
            print_roll(called.result)
            print_line("")
        print_line(f"Traffic count: {counted.description}")
        print_count_tables(counted.result)
    raise Exit(called is None)
