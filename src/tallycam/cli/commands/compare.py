"""The command `tallycam compare`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.options import CommandWithoutSite, Device, Json
from tallycam.cli.terminal import print_json, print_line, print_notice, print_table, run_job
from tallycam.settings import DEFAULT_DEVICE

if TYPE_CHECKING:
    from tallycam.evaluation.compare.report import MethodComparison

app = Typer()


@app.command(cls=CommandWithoutSite)
def compare(
    folder: Annotated[Path, Argument(help="Labelled data, or a subfolder of photos for each person.")],
    quick: Annotated[bool, Option("--quick", help="Use small samples.")] = False,
    method: Annotated[list[str] | None, Option(metavar="NAME", help="Only this method; repeat for more.")] = None,
    out: Annotated[Path, Option(metavar="FILE", help="The HTML report.")] = Path("tallycam-compare.html"),
    budget: Annotated[
        float | None, Option(metavar="RATE", help="Name the most accurate pipeline at so many frames a second.")
    ] = None,
    faces: Annotated[int, Option(metavar="N", help="The faces in each frame, for --budget.")] = 1,
    watts: Annotated[float | None, Option(metavar="W", help="What this machine draws at work.")] = None,
    kwh_price: Annotated[float | None, Option(metavar="PRICE", help="The price of a kilowatt-hour.")] = None,
    hour_price: Annotated[float | None, Option(metavar="PRICE", help="The price of an hour of this machine.")] = None,
    device: Device = DEFAULT_DEVICE,
    json: Json = False,
) -> None:
    """Measure every method's accuracy and cost, on this machine and your data."""
    prices = tallycam.Prices(watts, kwh_price, hour_price)
    job = partial(
        tallycam.compare,
        folder,
        quick=quick,
        methods=method or (),
        out=out,
        budget=budget,
        faces=faces,
        prices=prices,
        device=device,
    )
    result = run_job(job)
    print_notice(*result.notices)
    if json:
        print_notice(*result.advice, f"Wrote {out}.")
        print_json(result.as_json())
    else:
        _print_comparison(result)
        print_line(f"Wrote {out}.")


def _print_comparison(result: "MethodComparison") -> None:
    from tallycam.evaluation.compare.report import LEGEND

    print_line(f"{result.machine}\n{LEGEND}\n")
    for section in result.sections:
        print_line("\n".join([section.title.upper(), *section.notes, ""]))
        print_table(section.scores.header, section.scores.rows)
        if section.conditions.rows:
            print_line(f"\n{section.conditions_title}:")
            print_table(section.conditions.header, section.conditions.rows)
        print_line("")
    if result.not_measured.rows:
        print_table(result.not_measured.header, result.not_measured.rows)
        print_line("")
    for line in result.advice:
        print_line(line)
