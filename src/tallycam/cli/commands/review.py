"""The commands under `tallycam review`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.commands.enroll import print_enrolment
from tallycam.cli.commands.mark import check_argument_order
from tallycam.cli.options import (
    AnyAt,
    AnyCourse,
    By,
    Device,
    GivenBy,
    GivenOn,
    Json,
    Learning,
    Note,
    People,
    Purpose,
    ReportFile,
    RollCallNumber,
    SiteOption,
    Until,
)
from tallycam.cli.terminal import print_line, print_report, run_job
from tallycam.settings import DEFAULT_DEVICE

app = Typer(name="review", no_args_is_help=True, help="Decide the faces that the camera was unsure of.")


@app.command("list")
def list_reviews(
    course: AnyCourse = None, at: AnyAt = None, out: ReportFile = None, site: SiteOption = None, json: Json = False
) -> None:
    """The review queue. As a page, it shows each face beside the portrait."""
    from tallycam.attendance.reports.lists import review_list

    print_report(review_list(course, at, pictures=bool(out and out.suffix.lower() == ".html"), site=site), out, json)


@app.command()
def settle(
    status: Annotated[str, Argument(help="present, late, absent or excused.")],
    people: People,
    course: AnyCourse = None,
    at: AnyAt = None,
    note: Note = None,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Decide these people's open reviews."""
    from tallycam.attendance.marks import review

    check_argument_order(status, people)
    for mark in review.settle_reviews(people, status, course=course, at=at, note=note, by=by, site=site):
        print_line(f"{mark.person} is {mark.status} for {mark.lesson}.")


@app.command()
def photo(
    number: RollCallNumber,
    out: Annotated[Path, Option(metavar="FILE", help="The picture to write.")],
    site: SiteOption = None,
) -> None:
    """Write a class photo whose reviews are open, with names and numbers on the faces."""
    from tallycam.attendance.roll.class_photos import write_class_photos

    for path in write_class_photos(number, out, site=site):
        print_line(f"Picture: {path}")


@app.command("enroll")
def enroll_stranger(
    number: RollCallNumber,
    face: Annotated[int, Option(metavar="NUMBER", help="The face's number in `review photo`.")],
    person: Annotated[str, Option("--id", metavar="ID", help="Whose it is.")],
    consent: Annotated[str, Option(metavar="NOTE", help="How they agreed.")],
    given_by: GivenBy = None,
    given_on: GivenOn = None,
    until: Until = None,
    purpose: Purpose = None,
    learning: Learning = None,
    by: By = None,
    device: Device = DEFAULT_DEVICE,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Enrol an unknown face from a class photo that is still kept, and mark them present."""
    from tallycam.attendance.roll import class_photos

    terms = tallycam.Consent(consent, given_by, given_on, until, purpose, learning)
    print_enrolment(
        run_job(
            partial(class_photos.enroll_stranger, number, face, person, consent=terms, by=by, device=device, site=site)
        ),
        json,
    )
