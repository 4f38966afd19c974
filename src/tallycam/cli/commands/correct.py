"""The commands under `tallycam correct`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from tallycam.cli.counts import print_count_result
from tallycam.cli.options import By, Json, Note, SiteOption
from tallycam.cli.terminal import print_json, print_line, print_notice, print_table, run_job

if TYPE_CHECKING:
    from tallycam.traffic.correct import Corrections
    from tallycam.traffic.results.count import Count
    from tallycam.traffic.review.gallery import RoadUser

app = Typer(
    name="correct", no_args_is_help=True, help="Correct a traffic study. Each change is logged, and survives a recount."
)

Study = Annotated[Path, Argument(help="The folder that `count --study` wrote.")]
Events = Annotated[
    list[str], Argument(metavar="EVENT...", help="Numbers from `correct list` or events.csv. One undo takes back all.")
]
Limit = Annotated[int | None, Option(min=1, metavar="N", help="Only the first N.")]
OnlyIds = Annotated[bool, Option("--ids", help="Print only the events' numbers, to pass to another correction.")]
Pictures = Annotated[Path | None, Option(metavar="FILE", help="Write their numbered thumbnails into one picture.")]
Export = Annotated[bool, Option("--export", help="Write the files again, even for over two hours of video.")]


@app.command()
def add(
    study: Study,
    at: Annotated[str, Option(metavar="TIME", help="As the report writes times, or seconds from the start.")],
    kind: Annotated[str, Option("--class", metavar="CLASS", help="The road user's class.")] = "car",
    line: Annotated[str | None, Option(metavar="NAME", help="The line, if the study has several.")] = None,
    direction: Annotated[str | None, Option(metavar="NAME", help="forward, backward, or the scene's word.")] = None,
    position: Annotated[float, Option(metavar="SHARE", help="How far along the line, from 0 to 1.")] = 0.5,
    from_leg: Annotated[str | None, Option("--from", metavar="LEG", help="For a movement: where it entered.")] = None,
    to_leg: Annotated[str | None, Option("--to", metavar="LEG", help="For a movement: where it left.")] = None,
    by: By = None,
    note: Note = None,
    site: SiteOption = None,
    export: Export = False,
    json: Json = False,
) -> None:
    """Add a crossing or a movement that was missed."""
    where = {"line": line, "direction": direction, "from_leg": from_leg, "to_leg": to_leg}
    _correct(
        study, by, note, site, export, json, lambda corrections: corrections.add(at, kind, position=position, **where)
    )


@app.command()
def remove(
    study: Study,
    events: Events,
    by: By = None,
    note: Note = None,
    site: SiteOption = None,
    export: Export = False,
    json: Json = False,
) -> None:
    """Remove events that were counted wrongly."""
    _correct(study, by, note, site, export, json, lambda corrections: corrections.remove(events))


@app.command()
def reclassify(
    study: Study,
    events: Events,
    kind: Annotated[str, Argument(metavar="CLASS", help="The correct class.")],
    by: By = None,
    note: Note = None,
    site: SiteOption = None,
    export: Export = False,
    json: Json = False,
) -> None:
    """Give events another class, which may be one of your own."""
    _correct(study, by, note, site, export, json, lambda corrections: corrections.reclassify(events, kind))


@app.command()
def movement(
    study: Study,
    events: Events,
    from_leg: Annotated[
        str, Option("--from", metavar="LEG", help="The leg by which it entered: its name or compass point.")
    ],
    to_leg: Annotated[str, Option("--to", metavar="LEG", help="The leg by which it left.")],
    by: By = None,
    note: Note = None,
    site: SiteOption = None,
    export: Export = False,
    json: Json = False,
) -> None:
    """Change a road user's turning movement, or give one to an unmatched track."""
    _correct(study, by, note, site, export, json, lambda corrections: corrections.reroute(events, from_leg, to_leg))


@app.command("note")
def annotate(
    study: Study,
    events: Events,
    text: Annotated[str, Argument(help="The note.")],
    by: By = None,
    site: SiteOption = None,
    export: Export = False,
    json: Json = False,
) -> None:
    """Keep a note with an event, and change nothing else."""
    _correct(study, by, text, site, export, json, lambda corrections: corrections.annotate(events))


@app.command()
def undo(
    study: Study,
    number: Annotated[int, Argument(help="The correction's number, from corrections.csv.")],
    by: By = None,
    note: Note = None,
    site: SiteOption = None,
    export: Export = False,
    json: Json = False,
) -> None:
    """Take a correction back. The log keeps both."""
    _correct(study, by, note, site, export, json, lambda corrections: corrections.undo(number))


@app.command()
def exclude(
    study: Study,
    start: Annotated[str | None, Option(metavar="TIME", help="A time in the first interval to exclude.")] = None,
    end: Annotated[
        str | None, Option(metavar="TIME", help="The end of the time to exclude, if it is longer than one interval.")
    ] = None,
    line: Annotated[str | None, Option(metavar="NAME", help="Only this line.")] = None,
    leg: Annotated[str | None, Option(metavar="NAME", help="Only the movements from and to this leg.")] = None,
    by: By = None,
    note: Note = None,
    site: SiteOption = None,
    export: Export = False,
    json: Json = False,
) -> None:
    """Mark intervals, a line or a leg “do not use”. Their cells are then empty, and totals leave them out."""
    _correct(
        study, by, note, site, export, json, lambda corrections: corrections.exclude(start, end, line=line, leg=leg)
    )


@app.command("list")
def list_road_users(
    study: Study,
    kind: Annotated[str | None, Option("--class", metavar="CLASS", help="Only this class.")] = None,
    limit: Limit = None,
    ids: OnlyIds = False,
    pictures: Pictures = None,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """List the road users and their events' numbers, with the least certain class first."""
    _list(study, site, limit, ids, pictures, json, lambda corrections: corrections.gallery(kind))


@app.command()
def propose(
    study: Study,
    kind: Annotated[str, Argument(metavar="CLASS", help="A class that you have given to a few road users.")],
    limit: Limit = 20,
    ids: OnlyIds = False,
    pictures: Pictures = None,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """List the road users that look most like your examples of a class. Accept the right ones with `reclassify`."""
    _list(study, site, limit, ids, pictures, json, lambda corrections: corrections.propose(kind))


@app.command("export")
def export_files(study: Study, site: SiteOption = None, json: Json = False) -> None:
    """Write the report, the workbook and the tables again, with every correction in them."""
    from tallycam.traffic.correct import Corrections

    print_count_result(run_job(lambda progress: Corrections(study, progress=progress, site=site).export()), json)


def _list(
    study: Path,
    site: Path | None,
    limit: int | None,
    only_ids: bool,
    pictures: Path | None,
    json: bool,
    choose: "Callable[[Corrections], list[RoadUser]]",
) -> None:
    from tallycam.traffic.correct import Corrections
    from tallycam.traffic.review.listing import describe_road_users, write_contact_sheet

    count = run_job(lambda progress: Corrections(study, progress=progress, site=site).read())
    if count.files:  # Its tracks were made again, so its totals may have changed.
        print_notice(*count.notices)
    road_users = run_job(lambda progress: choose(Corrections(study, progress=progress, site=site)))[:limit]
    if pictures:
        write_contact_sheet(road_users, pictures)
    rows = describe_road_users(count, road_users)
    if json:
        print_json(rows)
    elif only_ids:
        print_line(" ".join(event_id for road_user in road_users for event_id in road_user.ids))
    else:
        cells = ([" ".join(row["events"]), row["time"], row["class"], row["certainty"], row["way"]] for row in rows)
        print_table(["events", "time", "class", "certainty", "way"], cells)


def _correct(
    study: Path,
    by: str | None,
    note: str | None,
    site: Path | None,
    export: bool,
    json: bool,
    change: "Callable[[Corrections], Count]",
) -> None:
    from tallycam.traffic.correct import Corrections

    open_corrections = partial(Corrections, study, by=by, note=note, site=site, export_each=export or None)
    result = run_job(lambda progress: change(open_corrections(progress=progress)))
    print_notice(f"Correction {result.corrections[-1].number}: {result.corrections[-1].summary}")
    print_count_result(result, json)
