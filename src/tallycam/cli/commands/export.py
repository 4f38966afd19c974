"""The commands under `tallycam export`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

import tallycam
from tallycam.cli.options import (
    AnyAt,
    By,
    Course,
    ForGroup,
    From,
    SiteOption,
    To,
)
from tallycam.cli.terminal import print_notice

if TYPE_CHECKING:
    from tallycam.attendance.lms.export import LmsExport

app = Typer(name="export", no_args_is_help=True, help="Write marks for a learning management system.")

Changed = Annotated[bool, Option("--changed", help="Only what has changed since the last export.")]
Cleared = Annotated[bool, Option("--cleared", help="You have cleared in the LMS what the last export asked for.")]


@app.command()
def moodle(
    course: Course,
    at: AnyAt = None,
    group: ForGroup = None,
    first_day: From = None,
    last_day: To = None,
    changed: Changed = False,
    cleared: Cleared = False,
    acronyms: Annotated[str | None, Option(metavar="P,L,E,A", help="For present, late, excused and absent.")] = None,
    identity: Annotated[str | None, Option(metavar="COLUMN", help="idnumber, username or email.")] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write a file; for several lessons, a folder or .zip.")
    ] = None,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """CSV for Moodle's attendance plugin: a file for one lesson, or for each lesson of the term."""
    period = tallycam.Period.parse(first_day, last_day)
    result = tallycam.export_moodle(
        course,
        at,
        group=group,
        period=period,
        changed=changed,
        cleared=cleared,
        acronyms=acronyms,
        identity=identity,
        out=out,
        by=by,
        site=site,
    )
    _deliver(result)


@app.command()
def canvas(
    course: Course,
    at: AnyAt = None,
    group: ForGroup = None,
    first_day: From = None,
    last_day: To = None,
    changed: Changed = False,
    cleared: Cleared = False,
    total: Annotated[bool, Option("--total", help="One column out of 100, in place of one for each lesson.")] = False,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write this file instead of printing.")] = None,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """CSV for Canvas's gradebook: a column for one lesson, or for each lesson of the term."""
    period = tallycam.Period.parse(first_day, last_day)
    _deliver(
        tallycam.export_canvas(
            course,
            at,
            group=group,
            period=period,
            changed=changed,
            cleared=cleared,
            total=total,
            out=out,
            by=by,
            site=site,
        )
    )


def _deliver(result: "LmsExport") -> None:
    print_notice(*result.notices, *(f"Wrote {path}." for path in result.written))
    if not result.written:
        sys.stdout.buffer.write("".join(result.files.values()).encode())  # An LMS wants UTF-8, whatever the locale.
