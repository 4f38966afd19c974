"""The command `tallycam survey`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.options import Json, SiteOption
from tallycam.cli.terminal import print_json, print_line, print_notice, print_table, run_job

app = Typer()


@app.command()
def survey(
    study: Annotated[Path, Argument(help="The folder that `count --study` wrote.")],
    project: Annotated[str | None, Option(metavar="TEXT", help="The project's name or number.")] = None,
    client: Annotated[str | None, Option(metavar="TEXT", help="Whom the survey is for.")] = None,
    place: Annotated[str | None, Option(metavar="TEXT", help="The survey's place.")] = None,
    weather: Annotated[str | None, Option(metavar="TEXT", help="The weather during the survey.")] = None,
    surveyor: Annotated[str | None, Option(metavar="TEXT", help="Who made the survey.")] = None,
    logo: Annotated[
        str | None, Option(metavar="FILE", help="A PNG or JPEG for the first page, or '' for none.")
    ] = None,
    units: Annotated[str | None, Option(metavar="km/h|mph", help="For speeds.")] = None,
    driving_side: Annotated[str | None, Option(metavar="right|left", help="For the turning diagrams.")] = None,
    pcu: Annotated[
        list[str] | None, Option(metavar="CLASS=FACTOR", help="Passenger-car units; repeat for more classes.")
    ] = None,
    heavy: Annotated[str | None, Option(metavar="CLASSES", help="The heavy classes, such as bus,truck,ogv2.")] = None,
    morning: Annotated[
        str | None, Option(metavar="FROM-TO", help="When to look for the peak, such as 07:00-10:00.")
    ] = None,
    evening: Annotated[
        str | None, Option(metavar="FROM-TO", help="When to look for the peak, such as 16:00-19:00.")
    ] = None,
    weekend: Annotated[str | None, Option(metavar="DAYS", help="If not Saturday and Sunday: fri,sat.")] = None,
    paper: Annotated[str | None, Option(metavar="a4|letter", help="The size of the pages.")] = None,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Show the details of a study's report, or change them and write its files again from the stored tracks."""
    from tallycam.traffic.scene.details import split_settings

    texts = {"project": project, "client": client, "place": place, "weather": weather, "surveyor": surveyor}
    practice = {"units": units, "driving_side": driving_side, "heavy": heavy, "weekend": weekend, "paper": paper}
    options: dict[str, Any] = texts | practice | {"logo": logo, "morning": morning, "evening": evening}
    options["pcu"] = split_settings(pcu, "truck=2.3") if pcu else None
    changes = {key: value for key, value in options.items() if value is not None}
    details, files = tallycam.survey_details(study, changes).as_json(), []
    if changes:
        result = run_job(lambda progress: tallycam.Corrections(study, site=site, progress=progress).export())
        print_notice(*result.notices)
        files = result.files
    if json:
        print_json(details | {"files": list(map(str, files))})
        return
    details["pcu"] = [f"{name}={factor:g}" for name, factor in details["pcu"].items()]
    details["logo"] = "yes" if details["logo"] else ""
    rows = [
        [key.replace("_", " "), ", ".join(value) if isinstance(value, list) else value]
        for key, value in details.items()
    ]
    print_table(["detail", "value"], rows)
    if files:
        print_line(f"Report: {files[0]}, with {', '.join(path.name for path in files[1:])}")
