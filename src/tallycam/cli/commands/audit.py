"""The commands under `tallycam audit`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

from typer import Argument, Option, Typer

from tallycam.cli.counts import print_audit
from tallycam.cli.options import By, Columns, Encoding, Json, ReportFile, SheetName, SiteOption
from tallycam.cli.terminal import print_json, print_notice, print_report, run_job

if TYPE_CHECKING:
    from tallycam.traffic.audit.estimate import AuditResult
    from tallycam.traffic.auditing import Audit

app = Typer(
    name="audit", no_args_is_help=True, help="Measure a study's error against a manual count of random periods."
)

Result = TypeVar("Result")
Study = Annotated[Path, Argument(help="The folder that `count --study` wrote.")]
_TOLERANCE_HELP = "The largest error that is acceptable, such as 5 for 5%."


@app.command()
def draw(
    study: Study,
    periods: Annotated[int, Option(metavar="N", help="How many periods to begin with.")] = 30,
    tolerance: Annotated[str, Option(metavar="PERCENT", help=_TOLERANCE_HELP)] = "5",
    place: Annotated[
        list[str] | None, Option(metavar="NAME", help="Audit only this line, or `junction`. It can be repeated.")
    ] = None,
    unmotorised: Annotated[
        bool | None, Option(help="Also audit pedestrians and cyclists. By default, only if they are the majority.")
    ] = None,
    by: By = None,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Draw the random sample. It can be replaced only after the count has changed."""
    share = _parse_percent(tolerance)
    result = _run(
        study, by, site, lambda audit: audit.draw(periods, tolerance=share, places=place or (), unmotorised=unmotorised)
    )
    print_notice("Write the sheet to fill in with: tallycam audit sheet FOLDER --out counts.xlsx")
    _print_result(result, json)


@app.command("periods")
def list_periods(study: Study, out: ReportFile = None, site: SiteOption = None, json: Json = False) -> None:
    """List the drawn periods, with their places in the videos."""
    print_report(_run(study, None, site, lambda audit: audit.periods()), out, json)


@app.command()
def sheet(
    study: Study,
    out: Annotated[Path, Option(metavar="FILE", help="The .xlsx or .csv file to write.")],
    site: SiteOption = None,
) -> None:
    """Write a blank sheet for the periods that are still to be counted."""
    from tallycam.errors import FileError

    if out.exists():
        raise FileError(out, "exists, and may hold manual counts; choose another name")
    print_report(_run(study, None, site, lambda audit: audit.blank_sheet()), out)


@app.command("import")
def import_counts(
    study: Study,
    file: Annotated[Path, Argument(help="The sheet, filled in.")],
    column: Columns = None,
    sheet: SheetName = None,
    encoding: Encoding = None,
    by: By = None,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Read manual counts from a spreadsheet, and write the study's report again."""
    from tallycam.tabular.table import Reading, parse_column_options

    reading = Reading(parse_column_options(column), sheet, encoding)
    _print_result(_run(study, by, site, lambda audit: audit.import_counts(file, reading)), json)


@app.command()
def show(study: Study, site: SiteOption = None, json: Json = False) -> None:
    """Show the error in total and by class, and how many more periods the tolerance needs."""
    _print_result(_run(study, None, site, lambda audit: audit.result()), json)


@app.command()
def extend(
    study: Study,
    periods: Annotated[int | None, Option(metavar="N", help="By default, as many as the tolerance needs.")] = None,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Draw more periods."""
    _print_result(_run(study, None, site, lambda audit: audit.extend(periods)), json)


@app.command()
def tolerance(
    study: Study, percent: Annotated[str, Argument(help=_TOLERANCE_HELP)], site: SiteOption = None, json: Json = False
) -> None:
    """Change the tolerance that the report states."""
    share = _parse_percent(percent)
    _print_result(_run(study, None, site, lambda audit: audit.set_tolerance(share)), json)


def _parse_percent(text: str) -> float:
    from tallycam.errors import TallycamError

    try:
        return float(text.strip().removesuffix("%")) / 100
    except ValueError:
        raise TallycamError(f"{text!r} is no percentage. Write 5 or 5% for five in a hundred.") from None


def _run(study: Path, by: str | None, site: Path | None, job: "Callable[[Audit], Result]") -> Result:
    from tallycam.traffic.auditing import Audit

    return run_job(lambda progress: job(Audit(study, by=by, site=site, progress=progress)))


def _print_result(result: "AuditResult", json: bool) -> None:
    if json:
        print_json(result.as_json())
    else:
        print_audit(result)
