"""Taking the roll at a site: the steps from files to marks."""

from os import PathLike
from pathlib import Path

from tallycam.attendance.face_models import FaceModels
from tallycam.attendance.roll.annotate import AnnotatedPhotos
from tallycam.attendance.roll.capture_time import choose_lookup_time
from tallycam.attendance.roll.identify import FaceIdentifier
from tallycam.attendance.roll.lesson_batches import check_single_lesson
from tallycam.attendance.roll.lesson_choice import AmbiguousLessonError, choose_lesson
from tallycam.attendance.roll.media import read_media
from tallycam.attendance.roll.record import record_roll
from tallycam.attendance.roll.report import report_question, report_recorded, report_unrecorded
from tallycam.attendance.roll.request import check_request
from tallycam.attendance.roll.result import Roll
from tallycam.attendance.roll.roster import match_roster
from tallycam.clock import When
from tallycam.faces.liveness.passive import PassiveLiveness
from tallycam.media.sources import Paths, as_paths
from tallycam.progress import Progress, ignore_progress
from tallycam.settings import DEFAULT_DEVICE, STRANGER_RATE
from tallycam.store.changes import changing
from tallycam.store.site import Site, SiteFolder


def roll(
    media: Paths,
    *,
    course: str | None = None,
    at: When | None = None,
    group: str | None = None,
    new_lesson: bool = False,
    just_taken: bool = False,
    out: str | PathLike[str] | None = None,
    liveness: bool = False,
    stranger_rate: float = STRANGER_RATE,
    by: str | None = None,
    site: SiteFolder = None,
    detector: str | None = None,
    device: str = DEFAULT_DEVICE,
    progress: Progress = ignore_progress,
) -> Roll:
    """Take the roll from photos and videos that all show one lesson. Files of several lessons are refused.

    With a `course`, faces are matched against the lesson's roster alone and the marks are recorded: for the lesson
    near `at`, or near the media's own time. With neither time nothing is recorded, since the time of an upload says
    nothing. Without a course, everyone enrolled is matched and nothing is recorded. With `liveness`, a face that
    looks like a print or a screen goes to review.

    Those who are not found are absent only if the media are good enough to show it, and otherwise stay unmarked.
    If no lesson is near, but the course has a timetable or a lesson shortly before, nothing is recorded and the result
    has a `question`; `new_lesson` answers that it is an extra lesson. With `just_taken`, media without a time of their
    own were taken now, and a lesson today need not be on the timetable.

    Where several groups meet at once, `group` or else the faces say whose lesson it is. Students of other groups who
    are seen there are `visitors`, and are not marked until `credit_visit` is called.
    """
    opened, paths = Site.open(site), as_paths(media)
    photos = AnnotatedPhotos(None if out is None else Path(out), paths, keep_photos=course is not None)
    request = check_request(opened, course, at, new_lesson, just_taken, stranger_rate, group)
    check_single_lesson(opened, request, paths)
    models = FaceModels.load(opened, detector, None, device)
    identifier = FaceIdentifier(models, PassiveLiveness(device) if liveness else None)
    roll_media = read_media(opened, paths, request, identifier, photos, progress)
    when = choose_lookup_time(request, roll_media.files)
    if request.course is None or when is None:
        with opened.reading() as db:
            return report_unrecorded(db, opened.vault, match_roster(db, opened.vault, request, roll_media))
    # Matching under the write lock means that nobody is marked on a consent withdrawn while a long video was read.
    with changing(opened, by) as change:
        db, vault = change.db, change.vault
        try:
            lesson = choose_lesson(change, request.course, when, request, roll_media)
        except AmbiguousLessonError as question:
            return report_question(db, vault, match_roster(db, vault, request, roll_media), question)
        roll_call = match_roster(db, vault, request, roll_media, lesson)
        recorded = record_roll(change, lesson, when, roll_call)
        return report_recorded(db, vault, roll_call, recorded)
