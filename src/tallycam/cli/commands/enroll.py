"""The command `tallycam enroll`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.options import (
    By,
    Device,
    FaceDetectorOption,
    From,
    GivenBy,
    GivenOn,
    Json,
    Learning,
    Purpose,
    RecogniserOption,
    SiteOption,
    Until,
)
from tallycam.cli.terminal import print_json, print_line, print_notice, run_job
from tallycam.settings import DEFAULT_DEVICE

if TYPE_CHECKING:
    from tallycam import Enrolment

app = Typer()


@app.command()
def enroll(
    paths: Annotated[list[Path], Argument(help="Portraits, short clips, or folders of them.")],
    consent: Annotated[str, Option(metavar="NOTE", help="How these people agreed; it is kept with their faces.")],
    course: Annotated[str | None, Option(metavar="CODE", help="Put them on this course too.")] = None,
    person: Annotated[str | None, Option("--id", metavar="ID", help="All the files show this one person.")] = None,
    replace: Annotated[bool, Option("--replace", help="Drop these people's earlier photos.")] = False,
    twins: Annotated[bool, Option("--twins", help="Admit a face that is already someone else's.")] = False,
    first_day: From = None,
    given_by: GivenBy = None,
    given_on: GivenOn = None,
    until: Until = None,
    purpose: Purpose = None,
    learning: Learning = None,
    by: By = None,
    detector: FaceDetectorOption = None,
    recogniser: RecogniserOption = None,
    device: Device = DEFAULT_DEVICE,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Enrol people. A file's stem is the person's id, and so is the name of a subfolder."""
    job = partial(
        tallycam.enroll,
        paths,
        consent=tallycam.Consent(consent, given_by, given_on, until, purpose, learning),
        course=course,
        period=tallycam.Period.parse(first_day, None),
        by=by,
        person=person,
        replace=replace,
        twins=twins,
        device=device,
        site=site,
    )
    print_enrolment(run_job(job, detector=detector, recogniser=recogniser), json)


def print_enrolment(result: "Enrolment", json: bool) -> None:
    print_notice(*(f"Advice for {path}: {'; '.join(advice)}" for path, advice in result.advice.items()))
    print_notice(*(f"Refused {error.message}" for error in result.refused))
    if json:
        print_json(result.as_json())
    else:
        used = sum(result.enrolled.values())
        print_line(f"People enrolled: {len(result.enrolled)}. Files used: {used} of {used + len(result.refused)}.")
