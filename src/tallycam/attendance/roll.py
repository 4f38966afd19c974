"""Taking the roll at a site: from files to marks."""

from datetime import datetime
from os import PathLike
from pathlib import Path

from tallycam.attendance.people import find_course, roster
from tallycam.attendance.register import Mark, lesson_time, record
from tallycam.attendance.roll_call import Roll, RollCall
from tallycam.attendance.roll_pictures import RollPictures
from tallycam.attendance.site_methods import SiteMethods
from tallycam.errors import FileError, TallycamError
from tallycam.faces.liveness.passive import PassiveCheck
from tallycam.media.opening import open_media
from tallycam.media.sources import Paths, as_paths, each_opened
from tallycam.progress import Progress, silent
from tallycam.settings import DEFAULT_DEVICE, STRANGER_RATE
from tallycam.store.site import Site, SiteFolder
from tallycam.store.templates import load_gallery


def roll(
    media: Paths,
    *,
    course: str | None = None,
    at: datetime | str | None = None,
    out: str | PathLike[str] | None = None,
    liveness: bool = False,
    stranger_rate: float = STRANGER_RATE,
    site: SiteFolder = None,
    detector: str | None = None,
    device: str = DEFAULT_DEVICE,
    progress: Progress = silent,
) -> Roll:
    """Take the roll from photos and videos that all show one lesson.

    With a `course`, faces are matched against its members alone and the marks are recorded, for the lesson `at`
    the given time or at the media's own. Without one, everyone enrolled is matched and nothing is recorded.
    With `liveness`, a face that looks like a print or a screen goes to review.
    """
    paths, opened = as_paths(media), Site(site)
    pictures = RollPictures(None if out is None else Path(out), paths)
    when = None if at is None else lesson_time(at)
    with opened.reading() as db:
        course_id = None if course is None else find_course(db, course)
        gallery = load_gallery(db, opened.vault, course_id)
        members = {} if course_id is None else roster(db, course_id)
    if not gallery.people:
        raise TallycamError(f"Nobody is enrolled in {course or opened.folder}. Run `tallycam enroll` first.")
    call = RollCall(SiteMethods.of(opened, detector, None, device), PassiveCheck(device) if liveness else None)
    notices: list[str] = []
    failures: list[FileError] = []
    times = []
    for source in each_opened(paths, lambda path: open_media(path, progress), failures, progress):
        still = call.look_at(source)
        pictures.add(source.path, still)
        notices += source.notices if still.boxes else [f"{source.path}: shows no face"]
        times += [lesson_time(source.taken_at)] if source.taken_at else []
    decision = call.decide(gallery, members, stranger_rate)
    result = decision.roll
    result.notices = notices + [f"Passed over {failure}" for failure in failures]
    result.pictures = pictures.write(decision.matches, decision.faces, gallery.people)
    if course_id is not None:
        outcomes = {"present": result.present, "review": result.review, "absent": result.absent}
        marks = [
            Mark(members[code], status, result.scores.get(code)) for status, codes in outcomes.items() for code in codes
        ]
        with opened.writing() as db:
            result.lesson = record(
                db,
                course_id,
                when or min(times, default=datetime.now().astimezone()),
                marks,
                result.models,
                result.liveness,
            )
    return result
