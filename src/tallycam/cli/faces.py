"""Commands that look at faces."""

import shlex
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

import tallycam
from tallycam.cli.options import (
    By,
    Device,
    FaceDetector,
    From,
    GivenBy,
    GivenOn,
    Json,
    Learning,
    Purpose,
    Recogniser,
    Site,
    Until,
)
from tallycam.cli.terminal import print_json, print_line, print_notice, run_job
from tallycam.settings import DEFAULT_DEVICE, STRANGER_RATE

if TYPE_CHECKING:
    from tallycam import Enrolment, Roll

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
    detector: FaceDetector = None,
    recogniser: Recogniser = None,
    device: Device = DEFAULT_DEVICE,
    site: Site = None,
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


@app.command()
def roll(
    media: Annotated[list[Path], Argument(help="Photos, videos or folders, all of one lesson.")],
    course: Annotated[str | None, Option(metavar="CODE", help="Match this course alone, and record the marks.")] = None,
    at: Annotated[
        str | None, Option(metavar="ISO_TIME", help="The lesson's time if not the photo's, or `now`.")
    ] = None,
    new_lesson: Annotated[
        bool, Option("--new-lesson", help="If the course has no lesson at that time, add one without asking.")
    ] = False,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write a picture with names on the faces.")] = None,
    liveness: Annotated[
        bool, Option("--liveness", help="Send faces that look like prints or screens to review.")
    ] = False,
    stranger_rate: Annotated[
        float, Option(metavar="SHARE", help="The share of strangers who may get a name.")
    ] = STRANGER_RATE,
    by: By = None,
    detector: FaceDetector = None,
    device: Device = DEFAULT_DEVICE,
    site: Site = None,
    json: Json = False,
) -> None:
    """Take the roll: who is present, who is absent, and who needs a look from you."""
    job = partial(
        tallycam.roll,
        media,
        course=course,
        at=at,
        new_lesson=new_lesson,
        out=out,
        liveness=liveness,
        stranger_rate=stranger_rate,
        by=by,
        device=device,
    )
    result = run_job(job, detector=detector)
    print_notice(*result.notices)
    if result.question:
        print_notice("Run it again with --at and that lesson's time, or with --new-lesson.")
    if json:
        print_json(result.as_json())
    else:
        print_roll(result)
        if result.question:
            raise Exit(1)
        if course and result.lesson and result.advice:
            lesson = f"--course {shlex.quote(course)} --at {result.lesson:%Y-%m-%dT%H:%M}"
            print_notice(
                f"The register is unfinished. If the rest were absent: `tallycam mark absent --rest {lesson}`."
            )
        if result.lesson and result.review:
            print_notice("Next: `tallycam review list --out review.html`, then `tallycam review settle present ID`.")


def print_roll(result: "Roll") -> None:
    always = {"Present": result.present, "Review": result.review, "Absent": result.absent}
    others = {"Of those present, late": result.late, "Excused": result.excused, "By hand": result.by_hand}
    for group, people in (always | others).items():
        if people or group in always:
            named = (f"{result.names[person]} ({person})" if person in result.names else person for person in people)
            print_line(f"{group} ({len(people)}): {', '.join(named)}".rstrip(": "))
    if result.suspects:
        print_line(f"May be a print or a screen: {', '.join(result.suspects)}")
    print_line(f"Unknown faces: {result.unknown_faces}")
    if result.unreadable_faces:
        print_line(f"Faces too small or covered to read: {result.unreadable_faces}")
    if result.lesson:
        print_line(f"Recorded as roll call {result.roll_call}, for the lesson at {result.lesson:%Y-%m-%d %H:%M %Z}.")
    for path in result.pictures:
        print_line(f"Picture: {path}")


@app.command()
def reembed(
    recogniser: Annotated[str, Argument(help="The recogniser to switch to.")],
    by: By = None,
    device: Device = DEFAULT_DEVICE,
    site: Site = None,
) -> None:
    """Switch the site to another recogniser, using its stored face crops."""
    print_line(
        f"Remade {run_job(partial(tallycam.reembed, recogniser, by=by, device=device))} templates with {recogniser}."
    )


@app.command()
def verify(
    first: Annotated[Path, Argument(help="A photo or clip.")],
    second: Annotated[Path, Argument(help="Another.")],
    detector: FaceDetector = None,
    recogniser: Recogniser = None,
    device: Device = DEFAULT_DEVICE,
    site: Site = None,
    json: Json = False,
) -> None:
    """Say whether two photos show the same person."""
    result = run_job(partial(tallycam.verify, first, second, device=device), detector=detector, recogniser=recogniser)
    if json:
        print_json(asdict(result))
    else:
        words = {True: "The same person", False: "Different people", None: "Unsure: look for yourself"}
        print_line(f"{words[result.same]} (score {result.score})")


@app.command()
def liveness(
    media: Annotated[list[Path], Argument(help="Photos, videos or folders.")],
    detector: FaceDetector = None,
    device: Device = DEFAULT_DEVICE,
    site: Site = None,
    json: Json = False,
) -> None:
    """Say whether each main face looks live. This is a hint: good prints and screens can pass."""
    results = run_job(partial(tallycam.liveness, media, device=device), detector=detector)
    if json:
        print_json([asdict(result) for result in results])
        return
    for result in results:
        words = {True: "looks live", False: "looks like a print or a screen", None: f"cannot tell; {result.reason}"}
        print_line(f"{result.file}: {words[result.live]}")


@app.command()
def challenge(
    clip: Annotated[Path | None, Argument(help="A recording to judge in place of the camera.")] = None,
    camera: Annotated[str, Option(metavar="DEVICE", help="The camera's number or device file.")] = "0",
    action: Annotated[
        list[str] | None, Option(metavar="NAME", help="blink, open-mouth, shake or nod; repeat for more. Else random.")
    ] = None,
    detector: FaceDetector = None,
    recogniser: Recogniser = None,
    device: Device = DEFAULT_DEVICE,
    site: Site = None,
    json: Json = False,
) -> None:
    """Ask whoever is at the camera to prove they are live. Exits 1 if they do not."""
    result = tallycam.challenge(
        clip,
        camera=camera,
        actions=action or (),
        say=print_notice,
        detector=detector,
        recogniser=recogniser,
        device=device,
    )
    if json:
        print_json({"passed": result.passed, "actions": result.actions, "reason": result.reason})
    else:
        print_line("Passed" if result.passed else f"Failed: {result.reason}")
    raise Exit(not result.passed)
