"""The command `tallycam roll`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option, Typer

import tallycam
from tallycam.cli.options import (
    By,
    Device,
    FaceDetectorOption,
    Group,
    Json,
    SiteOption,
)
from tallycam.cli.terminal import print_json, print_line, print_notice, run_job
from tallycam.errors import TallycamError
from tallycam.settings import DEFAULT_DEVICE, STRANGER_RATE

if TYPE_CHECKING:
    from tallycam import Roll
    from tallycam.attendance.roll.by_lesson import LessonRolls

app = Typer()


@app.command()
def roll(
    media: Annotated[list[Path], Argument(help="Photos or videos of one lesson, or folders of any lessons.")],
    course: Annotated[str | None, Option(metavar="CODE", help="Match this course alone, and record the marks.")] = None,
    at: Annotated[
        str | None, Option(metavar="ISO_TIME", help="The lesson's time if not the photo's, or `now`.")
    ] = None,
    group: Group = None,
    new_lesson: Annotated[
        bool, Option("--new-lesson", help="If the course has no lesson at that time, add one without asking.")
    ] = False,
    by_lesson: Annotated[
        bool, Option("--by-lesson", help="The files show several lessons: give each to the lesson at its time.")
    ] = False,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write a picture with names on the faces.")] = None,
    liveness: Annotated[
        bool, Option("--liveness", help="Send faces that look like prints or screens to review.")
    ] = False,
    stranger_rate: Annotated[
        float, Option(metavar="SHARE", help="The share of strangers who may get a name.")
    ] = STRANGER_RATE,
    by: By = None,
    detector: FaceDetectorOption = None,
    device: Device = DEFAULT_DEVICE,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Take the roll: who is present, who is absent, and whom you need to review."""
    from tallycam.attendance.roll.lesson_batches import MixedLessonsError

    if by_lesson and (at or out or not course):
        raise TallycamError("--by-lesson needs --course, and cannot go with --at or --out.")
    options: dict[str, Any] = {
        "course": course,
        "group": group,
        "new_lesson": new_lesson,
        "liveness": liveness,
        "stranger_rate": stranger_rate,
        "by": by,
        "device": device,
        "site": site,
    }
    try:
        result = (
            None if by_lesson else run_job(partial(tallycam.roll, media, at=at, out=out, **options), detector=detector)
        )
    except MixedLessonsError:
        # Files that were named one by one were meant for one lesson, so a camera's clock may be wrong.
        if at or out or not any(path.is_dir() for path in media):
            raise
        print_notice("The files show several lessons, so each goes to the lesson at its time.")
        result = None
    if result is None:
        _print_lesson_rolls(run_job(partial(tallycam.roll_by_lesson, media, **options), detector=detector), json)
        return
    print_notice(*result.notices)
    if result.question and not result.group_choices:
        print_notice("Run it again with --at and that lesson's time, or with --new-lesson.")
    if json:
        print_json(result.as_json())
    else:
        print_roll(result)
        if result.question:
            raise Exit(1)
        _print_next_steps(result, course)


def _print_lesson_rolls(result: "LessonRolls", json: bool) -> None:
    for taken in result.rolls:
        print_notice(*taken.notices)
        if not json:
            print_roll(taken)
            print_line("")
    print_notice(*(f"Not used: {error.message}" for error in result.unused))
    if json:
        print_json(result.as_json())
    elif not result.rolls:
        raise TallycamError("Nothing was recorded.")


def _print_next_steps(result: "Roll", course: str | None) -> None:
    if course and result.lesson and result.advice:
        from tallycam.attendance.schedule.lessons import lesson_options

        lesson = lesson_options(course, result.lesson, result.group)
        print_notice(f"The register is unfinished. If the rest were absent: `tallycam mark absent --rest {lesson}`.")
    if result.lesson and result.review:
        print_notice("Next: `tallycam review list --out review.html`, then `tallycam review settle present ID`.")


def print_roll(result: "Roll") -> None:
    main_groups = {"Present": result.present, "Review": result.review, "Absent": result.absent}
    other_groups = {"Of those present, late": result.late, "Excused": result.excused, "By hand": result.by_hand}
    other_groups["Visitors from other groups"] = result.visitors
    for group, people in (main_groups | other_groups).items():
        if people or group in main_groups:
            names = (f"{result.names[person]} ({person})" if person in result.names else person for person in people)
            print_line(f"{group} ({len(people)}): {', '.join(names)}".rstrip(": "))
    if result.suspects:
        print_line(f"May be a print or a screen: {', '.join(result.suspects)}")
    print_line(f"Unknown faces: {result.unknown_faces}")
    if result.unreadable_faces:
        print_line(f"Faces too small or covered to read: {result.unreadable_faces}")
    if result.lesson:
        lesson = f"the lesson of {result.group}" if result.group else "the lesson"
        print_line(f"Recorded as roll call {result.roll_call}, for {lesson} at {result.lesson:%Y-%m-%d %H:%M %Z}.")
    for path in result.pictures:
        print_line(f"Picture: {path}")
