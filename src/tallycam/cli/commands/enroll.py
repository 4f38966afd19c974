"""The command `tallycam enroll`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer, prompt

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
from tallycam.cli.terminal import is_interactive, print_json, print_line, print_notice, run_job
from tallycam.settings import DEFAULT_DEVICE

if TYPE_CHECKING:
    from tallycam import Enrolment

app = Typer()

_MAX_CHOICES = 20


@app.command()
def enroll(
    paths: Annotated[list[Path], Argument(help="Portraits, short clips, or folders or ZIP archives of them.")],
    consent: Annotated[str, Option(metavar="NOTE", help="How these people agreed; it is kept with their faces.")],
    course: Annotated[str | None, Option(metavar="CODE", help="Put them on this course too.")] = None,
    person: Annotated[str | None, Option("--id", metavar="ID", help="All the files show this one person.")] = None,
    replace: Annotated[bool, Option("--replace", help="Drop these people's earlier photos.")] = False,
    twins: Annotated[bool, Option("--twins", help="Accept a face that is already enrolled for someone else.")] = False,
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
    """Enrol people. Each file or subfolder is named by a person's id, id and name, email address or full name."""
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
    print_enrolment(_enrol_and_ask(job, detector=detector, recogniser=recogniser), json)


def _enrol_and_ask(job: Callable[..., "Enrolment"], **methods: str | None) -> "Enrolment":
    """At a terminal, ask whom each unclear name means, and then enrol those files."""
    from tallycam.attendance.enrolment.enroll import NobodyEnrolledError

    def attempt(**options: object) -> "Enrolment":
        try:
            return run_job(partial(job, **options), **methods)
        except NobodyEnrolledError as error:
            return error.result

    result, answers = attempt(), {}
    for path, people in result.questions.items() if is_interactive() else ():
        print_notice(f"Who is in {path}?", *(f"  {person}" for person in people[:_MAX_CHOICES]))
        if code := prompt("Their id, or nothing to leave it out", default="", show_default=False, err=True).strip():
            answers[path] = code
    if answers:
        result.add_answered(attempt(only=answers), answers)
    if not result.enrolled:
        raise NobodyEnrolledError(result)
    return result


def print_enrolment(result: "Enrolment", json: bool) -> None:
    print_notice(*(f"Advice for {path}: {'; '.join(advice)}" for path, advice in result.advice.items()))
    print_notice(*(f"Refused {error.message}" for error in result.refused))
    if json:
        print_json(result.as_json())
    else:
        used = sum(result.enrolled.values())
        print_line(f"People enrolled: {len(result.enrolled)}. Files used: {used} of {used + len(result.refused)}.")
