"""Taking the roll at a site: from files to marks."""

from dataclasses import replace
from datetime import date, datetime, timedelta
from os import PathLike
from pathlib import Path

from sqlalchemy import Connection, select

from tallycam.attendance.enrolment.blurred_portraits import find_blurred_portraits
from tallycam.attendance.face_models import FaceModels
from tallycam.attendance.marks.absence_messages import explain_unmarked
from tallycam.attendance.marks.record import PersonFinding, RollCallInfo, find_roll_calls_by_media, open_roll_call
from tallycam.attendance.marks.rules import ATTENDED
from tallycam.attendance.marks.sheet import LessonSheet, read_sheet
from tallycam.attendance.marks.verdicts import read_verdicts, record_findings
from tallycam.attendance.people.lookup import (
    Course,
    Member,
    Person,
    by_hand_reason,
    find_course,
    has_face,
    read_members,
)
from tallycam.attendance.policy import read_policy
from tallycam.attendance.roll.annotate import AnnotatedPhotos, encode_evidence
from tallycam.attendance.roll.capture_time import choose_lookup_time, choose_start_times, describe_media
from tallycam.attendance.roll.identify import FaceIdentifier, Identification, Roll
from tallycam.attendance.roll.lesson_choice import (
    AmbiguousLessonError,
    check_not_future,
    choose_lesson,
    extend_lesson,
    find_zone,
)
from tallycam.attendance.roll.lesson_templates import learn_from_lesson
from tallycam.attendance.schedule.lessons import Lesson
from tallycam.clock import When, parse_when, to_zone
from tallycam.errors import FileError, TallycamError
from tallycam.faces.liveness.passive import PassiveLiveness
from tallycam.media.opening import open_media
from tallycam.media.sources import Paths, as_paths, open_each
from tallycam.messages import Hint, Message
from tallycam.progress import Progress, ignore_progress
from tallycam.settings import DEFAULT_DEVICE, STRANGER_RATE
from tallycam.store.changes import Change, changing
from tallycam.store.evidence import delete_reviewed_photos, save_photos
from tallycam.store.lesson_templates import load_lesson_templates
from tallycam.store.rows import now
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import memberships, people, roll_calls
from tallycam.store.templates import Gallery, load_gallery
from tallycam.store.vault import Vault
from tallycam.text import short_list

NO_CAPTURE_TIME_NOTICE = Message(
    "Nothing was recorded: the media do not say when they were taken.",
    Hint(
        cli="Add --at with that time, or --at now.",
        web="Give the time, or take the roll from the lesson's page.",
        python="Pass that time as `at`, or `at='now'`.",
    ),
)
_ABSENCES_UNCONFIRMED = "This does not show who is absent, so those who were not recognised are left unmarked."


def roll(
    media: Paths,
    *,
    course: str | None = None,
    at: When | None = None,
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
    """Take the roll from photos and videos that all show one lesson.

    With a `course`, faces are matched against the lesson's roster alone and the marks are recorded: for the lesson
    near `at`, or near the media's own time. With neither time nothing is recorded, since the time of an upload says
    nothing. Without a course, everyone enrolled is matched and nothing is recorded. With `liveness`, a face that
    looks like a print or a screen goes to review.

    Those who are not found are absent only if the media are good enough to show it, and otherwise stay unmarked.
    If no lesson is near, but the course has a timetable or a lesson shortly before, nothing is recorded and the result
    has a `question`; `new_lesson` answers that it is an extra lesson. With `just_taken`, media without a time of their
    own were taken now, and a lesson today need not be on the timetable.
    """
    paths, opened = as_paths(media), Site.open(site)
    pictures = AnnotatedPhotos(None if out is None else Path(out), paths, keep_photos=course is not None)
    asked = None if at is None else parse_when(at)
    with opened.reading() as db:
        found = None if course is None else find_course(db, course)
        anyone = select(memberships).filter_by(course_id=found.id) if found else select(people).where(has_face())
        if not db.scalar(select(anyone.exists())):
            raise TallycamError(
                Message(
                    f"Nobody is enrolled in {course or opened.folder}.",
                    Hint(
                        cli="Run `tallycam enroll` first.",
                        web="Import a roster and enrol some portraits first.",
                        python="Call `enroll` first.",
                    ),
                )
            )
        zone = found and find_zone(db, found, asked)
    methods = FaceModels.load(opened, detector, None, device)
    call = FaceIdentifier(methods, PassiveLiveness(device) if liveness else None)
    notices: list[str] = []
    failures: list[FileError] = []
    recordings = []
    for source in open_each(paths, lambda path: open_media(path, progress), failures, progress):
        still = call.add_source(source)
        pictures.add(source.path, still)
        notices += source.notices if still.boxes else [f"{source.path}: shows no face"]
        recordings += [describe_media(source)] if found else []
    notices += [Message("Passed over ", failure.message) for failure in failures]

    def decide(db: Connection, day: date | None) -> tuple[Identification, dict[str, Member], Gallery]:
        roster, gallery = load_roster_and_gallery(db, opened.vault, found, day)
        decision = call.identify(gallery, roster, stranger_rate)
        decision.roll.notices = notices
        decision.roll.names = {code: member.name for code, member in roster.items() if member.name}
        sought = [roster[code] for code in gallery.people]
        bearers = [(match.face + 1, sought[match.person], match.outcome == "present") for match in decision.matches]
        decision.roll.photos, decision.roll.bearers = pictures.photos, [*bearers]
        decision.roll.pictures = pictures.write(bearers, decision.faces)
        return decision, roster, gallery

    def unrecorded(db: Connection) -> Roll:
        decision, roster, gallery = decide(db, None)
        result = decision.roll
        if result.evidence.doubts and set(gallery.people).intersection(result.by_hand):
            _advise(result, explain_unmarked(result.evidence))
        _leave_unmarked(result, _name_blurred(db, opened.vault, [roster[code] for code in result.absent], notices))
        return result

    when = (choose_lookup_time(asked, recordings, zone) if zone else None) or (now() if just_taken else None)
    if found is None or when is None:
        notices += [NO_CAPTURE_TIME_NOTICE] if found else []
        with opened.reading() as db:
            return unrecorded(db)
    # Deciding under the lock means that nobody is marked on a consent withdrawn while a long video was read.
    with changing(opened, by) as change:
        today = to_zone(change.at, found.zone).date() if just_taken else None
        try:
            if asked is None:
                check_not_future(change, found, when)
            lesson = choose_lesson(change, found, when, call.face_count, new_lesson=new_lesson, off_timetable_on=today)
        except AmbiguousLessonError as question:
            notices.append(str(question))
            result = unrecorded(change.db)
            _leave_unmarked(result, result.absent)  # There may have been no lesson to miss.
            return replace(result, question=str(question))
        for taken_at in filter(None, (recording.taken_at for recording in recordings)):
            lesson = extend_lesson(change, lesson, taken_at)
        decision, roster, gallery = decide(change.db, lesson.day)
        starts = choose_start_times(when, recordings, lesson, notices)
        how = RollCallInfo(
            min(starts),
            "roll",
            decision.roll.models,
            decision.roll.liveness,
            frozenset(recording.sha256 for recording in recordings),
        )
        number, shift = _number(change, lesson, how, notices)
        new = build_findings(decision, roster, gallery, [start + shift for start in starts])
        if record_findings(change, lesson, number, new, decision.quality):
            _keep_for_review(
                change,
                lesson,
                number,
                pictures,
                {finding.face or 0 for finding in new.values() if finding.outcome == "review"},
            )
            person_ids = [roster[code].id for code in gallery.people]
            learn_from_lesson(
                change, lesson, number, methods.recogniser, gallery, person_ids, decision.faces, decision.matches
            )
        decision.roll.roll_call, decision.roll.evidence = number, read_verdicts(change.db, lesson)[number]
        sheet = read_sheet(change.db, lesson)
        unsought = [mark.person for mark in sheet.marks.values() if mark.status == "by_hand" and not mark.unconfirmed]
        _name_blurred(change.db, opened.vault, unsought, notices)
        return _as_it_stands(decision.roll, sheet)


def load_roster_and_gallery(
    db: Connection, vault: Vault, course: Course | None, day: date | None
) -> tuple[dict[str, Member], Gallery]:
    """Who is expected, and the faces of those whom the camera may mark."""
    course_id = course.id if course else None
    gallery = replace(load_gallery(db, vault, course_id), lesson_templates=load_lesson_templates(db, vault, course_id))
    if course is None:
        rows = db.execute(select(people.c.id, people.c.code, people.c.name, by_hand_reason()).where(has_face()))
        roster = {row.code: Member(*row) for row in rows}
    else:
        roster = read_members(db, course.id, day)
        if not roster:
            raise TallycamError(
                Message(
                    f"Nobody is on {course.code} on {day or 'any day from now'}.",
                    Hint(cli="`roster show` gives their dates.", web="The course's page gives their dates."),
                )
            )
    return roster, gallery.subset({code for code, member in roster.items() if not member.by_hand})


def _number(change: Change, lesson: Lesson, call: RollCallInfo, notices: list[str]) -> tuple[int, timedelta]:
    """The roll call to add to, and how much earlier it was. The same files again are the same roll call."""
    same, elsewhere = None, []
    for number, its_lesson, its_media in find_roll_calls_by_media(change.db, call.media):
        if its_lesson.id != lesson.id:
            elsewhere.append(f"{its_lesson} (roll call {number})")
        elif call.media <= its_media:
            same = same or number
    if elsewhere:
        notices.append(
            Message(
                f"Warning: this media was already used for {short_list(elsewhere, 3)}.",
                Hint(cli="`roll-call undo` takes one back.", web="It can be undone under Roll calls."),
            )
        )
    if same is None:
        return open_roll_call(change, lesson, call), timedelta()
    notices.append(f"This media was already used for this lesson, in roll call {same}, whose time stands.")
    first: datetime = change.db.execute(select(roll_calls.c.taken_at).filter_by(id=same)).scalar_one()
    return same, first - call.taken_at


def build_findings(
    decision: Identification, roster: dict[str, Member], gallery: Gallery, starts: list[datetime]
) -> dict[int, PersonFinding]:
    found = {member.id: PersonFinding("by_hand") for member in roster.values()}
    for code, score in zip(gallery.people, decision.nearest_scores, strict=True):
        found[roster[code].id] = PersonFinding("absent", round(score, 2))
    for match in sorted(decision.matches, key=lambda match: (match.outcome == "present", match.score)):
        face = decision.faces[match.face]
        seen_at = min(
            starts[source] + timedelta(seconds=min(spans)[0]) for source, spans in face.spans.items() if spans
        )
        person_id = roster[gallery.people[match.person]].id
        if (other := found[person_id]).outcome == match.outcome and other.seen_at:
            seen_at = min(seen_at, other.seen_at)
        found[person_id] = PersonFinding(
            match.outcome, round(match.score, 2), seen_at, match.face + 1, encode_evidence(face)
        )
    return found


def _keep_for_review(
    change: Change, lesson: Lesson, number: int, pictures: AnnotatedPhotos, doubtful: set[int]
) -> None:
    if days := read_policy(change.db).photo_days:
        save_photos(change.db, change.vault, number, pictures.with_faces(doubtful), change.at + timedelta(days=days))
        delete_reviewed_photos(change.db, lesson.id)


def _name_blurred(db: Connection, vault: Vault, missed: list[Person], notices: list[str]) -> list[str]:
    """The ids of those whose portraits are too blurred to find them by, with a notice if there are any."""
    blurred = find_blurred_portraits(db, vault, [person.id for person in missed])
    if codes := [person.code for person in missed if person.id in blurred]:
        notices.append(
            f"Left unmarked, because their portraits are too blurred: {short_list(codes)}. Enrol sharper ones."
        )
    return codes


def _leave_unmarked(result: Roll, codes: list[str]) -> None:
    result.absent, result.by_hand = sorted({*result.absent} - {*codes}), sorted({*result.by_hand, *codes})


def _advise(result: Roll, sentences: list[str]) -> None:
    result.advice = " ".join([_ABSENCES_UNCONFIRMED, *sentences])
    result.notices.append(result.advice)


def _as_it_stands(result: Roll, sheet: LessonSheet) -> Roll:
    if overruled := [code for code in result.present if sheet.marks[code].status not in ATTENDED]:
        result.notices.append(f"Seen, but left as they were marked by hand: {short_list(overruled)}.")
    if maybe := [
        code for code, mark in sheet.marks.items() if mark.queued and mark.status == "absent" and not mark.decided_by
    ]:
        result.notices.append(
            Message(
                f"Marked absent, but perhaps in a later photo: {short_list(maybe)}.",
                Hint(cli="See `tallycam review list`."),
            )
        )
    if sheet.advice:
        _advise(result, sheet.advice)
    result.present, result.late, result.excused = sheet.having(*ATTENDED), sheet.having("late"), sheet.having("excused")
    result.review, result.absent, result.by_hand = (
        sheet.having("review"),
        sheet.having("absent"),
        sheet.having("by_hand"),
    )
    result.lesson = sheet.lesson.starts_at
    return result
