"""Commands for marks: by hand, in review, and whole roll calls."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.faces import print_enrolment
from tallycam.cli.options import (
    AnyAt,
    AnyCourse,
    At,
    By,
    Course,
    Device,
    From,
    GivenBy,
    GivenOn,
    Json,
    Learning,
    Note,
    People,
    Purpose,
    ReportFile,
    Site,
    To,
    Until,
)
from tallycam.cli.terminal import print_line, print_notice, print_report, run_job
from tallycam.errors import TallycamError
from tallycam.settings import DEFAULT_DEVICE

app = Typer()
review = Typer(no_args_is_help=True, help="Decide the faces that the camera was unsure of.")
roll_call = Typer(no_args_is_help=True, help="List roll calls, and undo or move one.")
app.add_typer(review, name="review")
app.add_typer(roll_call, name="roll-call")

Number = Annotated[int, Argument(metavar="ROLL_CALL", help="The roll call's number.")]


def _check_order(status: str, people: list[str]) -> None:
    from tallycam.attendance.marks.rules import MANUAL_STATUSES

    if status.lower() not in MANUAL_STATUSES and people and people[-1].lower() in MANUAL_STATUSES:
        raise TallycamError(f"Give the mark first, and then the ids: {' '.join([people[-1], status, *people[:-1]])}")


@app.command()
def mark(
    status: Annotated[str, Argument(help="present, late, absent or excused; `camera` takes a decision back.")],
    course: Course,
    at: At,
    people: Annotated[list[str] | None, Argument(metavar="[ID]...", help="The people's ids.")] = None,
    rest: Annotated[bool, Option("--rest", help="Also everyone who is still unmarked.")] = False,
    note: Note = None,
    by: By = None,
    site: Site = None,
) -> None:
    """Mark people by hand. No camera changes that."""
    from tallycam.attendance.marks.rules import STATUSES, describe_status

    _check_order(status, people or [])
    sheet = tallycam.mark(course, at, status, people or (), rest=rest, note=note, by=by)
    counts = (f"{len(sheet.having(status))} {describe_status(status)}" for status in STATUSES if sheet.having(status))
    print_line(f"{sheet.lesson} now has {', '.join(counts) or 'nobody on its roster'}.")


@review.command("list")
def list_reviews(
    course: AnyCourse = None, at: AnyAt = None, out: ReportFile = None, site: Site = None, json: Json = False
) -> None:
    """The review queue. As a page, it shows each face beside the portrait."""
    from tallycam.attendance.reports.lists import review_list

    print_report(review_list(course, at, pictures=bool(out and out.suffix.lower() == ".html")), out, json)


@review.command()
def settle(
    status: Annotated[str, Argument(help="present, late, absent or excused.")],
    people: People,
    course: AnyCourse = None,
    at: AnyAt = None,
    note: Note = None,
    by: By = None,
    site: Site = None,
) -> None:
    """Decide these people's open reviews."""
    from tallycam.attendance.marks import review

    _check_order(status, people)
    for mark in review.settle_reviews(people, status, course=course, at=at, note=note, by=by):
        print_line(f"{mark.person} is {mark.status} for {mark.lesson}.")


@review.command()
def photo(
    number: Number, out: Annotated[Path, Option(metavar="FILE", help="The picture to write.")], site: Site = None
) -> None:
    """Write a class photo whose reviews are open, with names and numbers on the faces."""
    from tallycam.attendance.roll.class_photos import write_class_photos

    for path in write_class_photos(number, out):
        print_line(f"Picture: {path}")


@review.command("enroll")
def enroll_stranger(
    number: Number,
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
    site: Site = None,
    json: Json = False,
) -> None:
    """Enrol an unknown face from a class photo that is still kept, and mark them present."""
    from tallycam.attendance.roll import class_photos

    terms = tallycam.Consent(consent, given_by, given_on, until, purpose, learning)
    print_enrolment(
        run_job(partial(class_photos.enroll_stranger, number, face, person, consent=terms, by=by, device=device)), json
    )


@roll_call.command("list")
def list_roll_calls(
    course: AnyCourse = None,
    first_day: From = None,
    last_day: To = None,
    out: ReportFile = None,
    site: Site = None,
    json: Json = False,
) -> None:
    """Roll calls with their numbers."""
    from tallycam.attendance.reports.lists import roll_call_list

    print_report(roll_call_list(course, tallycam.Period.parse(first_day, last_day)), out, json)


@roll_call.command()
def undo(number: Number, by: By = None, site: Site = None) -> None:
    """Take a roll call back. Other roll calls and marks by hand stay."""
    from tallycam.attendance.marks.manual import undo_roll_call

    print_line(f"Took roll call {number} back from {undo_roll_call(number, by=by)}.")


@roll_call.command()
def move(
    number: Number,
    at: Annotated[str | None, Option(metavar="ISO_TIME", help="The time at which it was really taken.")] = None,
    course: Annotated[str | None, Option(metavar="CODE", help="The course that it was really of.")] = None,
    by: By = None,
    site: Site = None,
) -> None:
    """Move a roll call to another lesson."""
    from tallycam.attendance.marks.manual import explain_unmarked_after_move, move_roll_call

    print_line(f"Moved roll call {number} to {move_roll_call(number, at, course=course, by=by)}.")
    print_notice(*explain_unmarked_after_move(number))
