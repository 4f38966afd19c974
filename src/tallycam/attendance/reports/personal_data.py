"""Documents for one person: the consent form, and a copy of everything held about them."""

import json
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path

from sqlalchemy import select

from tallycam.attendance.enrolment.purposes import ConsentPurpose, parse_purpose_wording
from tallycam.attendance.lms.moodle.records import read_moodle_tables
from tallycam.attendance.mail.history import list_person_mail
from tallycam.attendance.marks.leave import leave_report, read_leave
from tallycam.attendance.marks.sheet import read_marks
from tallycam.attendance.people.lookup import find_course, find_person, read_members
from tallycam.attendance.policy import read_policy
from tallycam.attendance.reports.course import MARK_HEADER, mark_cells
from tallycam.attendance.reports.groups import read_person_group_tables
from tallycam.attendance.reports.lists import change_log, consent_list
from tallycam.attendance.reports.rates import MARKS_TEMPLATE
from tallycam.attendance.students.export import read_student_tables
from tallycam.clock import Day, parse_optional_day
from tallycam.errors import FileError
from tallycam.files import atomic_write
from tallycam.output.pages import render_page
from tallycam.output.report import Report, ReportTable
from tallycam.store.changes import changing, reading
from tallycam.store.evidence import read_crop, read_portraits
from tallycam.store.leave_tables import leaves
from tallycam.store.lesson_templates import read_lesson_templates
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import campuses, courses, exported, findings, lessons, marks, memberships, people, roll_calls

_TITLES = {
    ConsentPurpose.ATTENDANCE: "attendance",
    ConsentPurpose.DOORS: "opening doors",
    ConsentPurpose.BOTH: "attendance and opening doors",
}


def consent_form(
    people: Sequence[str] = (),
    *,
    course: str | None = None,
    organisation: str | None = None,
    contact: str | None = None,
    purpose: str | None = None,
    until: Day | None = None,
    site: SiteFolder = None,
) -> str:
    """A page to print and sign for each of these people, or for each member of a course, or one left blank."""
    with reading(site) as db:
        policy, stored_course = read_policy(db), find_course(db, course) if course else None
        signers = [find_person(db, code) for code in people] or list(
            read_members(db, stored_course.id, None).values() if stored_course else ()
        )
    wording = parse_purpose_wording(purpose)
    covers = ConsentPurpose.from_wording(wording)
    return render_page(
        MARKS_TEMPLATE[0],
        "consent.html",
        title=f"Consent to {_TITLES[covers]} by face recognition",
        signers=signers or [None],
        course=stored_course,
        organisation=organisation,
        contact=contact,
        purpose=wording,
        for_lessons=ConsentPurpose.ATTENDANCE in covers,
        for_doors=ConsentPurpose.DOORS in covers,
        until=parse_optional_day(until),
        policy=policy,
    )


def export_person(person: str, out: str | PathLike[str], *, by: str | None = None, site: SiteFolder = None) -> None:
    """Write a zip, for its owner alone: a page, the same as JSON, and their portraits, templates and crops."""
    path, open_site = Path(out), Site.open(site)
    if path.suffix.lower() != ".zip":
        raise FileError(path, "must end in .zip")
    with open_site.reading() as db:
        subject = find_person(db, person)
        details = select(
            *people.c["code", "name", "email", "username"],
            campuses.c.code,
            *people.c["source_id", "canvas_id", "by_hand"],
            people.c.twins.is_not(None),
        )
        membership_query = select(courses.c.code, *memberships.c["first_day", "last_day"]).join(memberships)
        membership_query = membership_query.where(memberships.c.person_id == subject.id).order_by(
            courses.c.code, memberships.c.id
        )
        export_query = select(courses.c.code, lessons.c.day, *exported.c["target", "status"]).join_from(
            exported, lessons
        )
        export_query = (
            export_query.join(courses)
            .where(exported.c.person_id == subject.id)
            .order_by(lessons.c.starts_at, exported.c.target)
        )
        finding_query = select(
            roll_calls.c.id, courses.c.code, lessons.c.day, *findings.c["outcome", "score", "seen_at"]
        )
        finding_query = finding_query.select_from(findings.join(roll_calls).join(lessons).join(courses))
        finding_rows = db.execute(
            finding_query.where(findings.c.person_id == subject.id).order_by(roll_calls.c.id)
        ).all()
        tables = {
            "Person": ReportTable(
                ("Id", "Name", "Email", "Username", "Campus", "OneRoster id", "Canvas id", "Marked by hand", "Twin"),
                db.execute(details.outerjoin(campuses).where(people.c.id == subject.id)).all(),
            ),
            "Courses": ReportTable(("Course", "From", "Until"), db.execute(membership_query).all()),
            **read_person_group_tables(db, subject.id),
            "Marks": ReportTable(
                ("Lesson", "Course", *MARK_HEADER),
                [
                    [mark.lesson.starts_at, mark.lesson.course, *mark_cells(mark)]
                    for mark in read_marks(db, marks.c.person_id == subject.id)
                ],
            ),
            "What the camera found": ReportTable(
                ("Roll call", "Course", "Day", "Outcome", "Score", "Seen at (UTC)"), finding_rows
            ),
            "Exported marks": ReportTable(("Course", "Day", "To", "Mark"), db.execute(export_query).all()),
            "Leave": leave_report(read_leave(db, open_site.vault, leaves.c.person_id == subject.id)).table,
            "Messages": list_person_mail(db, subject.id),
            **read_student_tables(db, subject.id),
            **read_moodle_tables(db, subject.id),
        }
        pictures: dict[str, bytes] = {}
        for number, (jpeg, template) in enumerate(read_portraits(db, open_site.vault, subject.id), start=1):
            pictures |= {f"portraits/{number}.jpg": jpeg, f"portraits/{number}.float32": template}
        for number, template in read_lesson_templates(db, open_site.vault, subject.id).items():
            pictures[f"lesson-templates/roll-call-{number}.float32"] = template
        # A face that is still in review may be someone else's.
        confirmed_ids = set(db.scalars(select(marks.c.roll_call_id).filter_by(person_id=subject.id, queued=False)))
        for finding in finding_rows:
            if (finding.outcome == "present" or finding.id in confirmed_ids) and (
                crop := read_crop(db, open_site.vault, finding.id, subject.id)
            ):
                pictures[f"crops/roll-call-{finding.id}.jpg"] = crop
    tables["Consents"] = consent_list(person, site=open_site).table
    tables["Log"] = change_log(person=person, last=None, site=open_site).table
    report = Report(str(subject), tables, "Everything that this register holds about you", template=MARKS_TEMPLATE)
    with atomic_write(path) as draft:
        draft.touch(0o600)
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
            files = {
                "data.html": report.as_html(),
                "data.json": json.dumps(report.as_json(), indent=1, ensure_ascii=False),
            }
            for name, content in ({name: text.encode() for name, text in files.items()} | pictures).items():
                archive.writestr(name, content)
    with (
        suppress(FileError),
        changing(open_site, by) as change,
    ):  # A read-only copy of a site can still answer a request.
        change.log("person", "data exported", person_id=subject.id)
