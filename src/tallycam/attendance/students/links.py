"""Giving students their links: by staff, on slips or in a spreadsheet, or by mail when a student asks."""

from dataclasses import dataclass
from datetime import date, timedelta
from os import PathLike
from pathlib import Path
from urllib.parse import urlsplit

from sqlalchemy import Connection, func, select

from tallycam.attendance.mail.queue import MailText, queue_mail
from tallycam.attendance.mail.settings import MailKind, is_mail_set_up
from tallycam.attendance.people.lookup import Codes, find_course, find_people, read_members
from tallycam.attendance.policy import read_policy
from tallycam.attendance.students.access import LINK_DAYS, STUDENT, issue_links, issue_mailed_link
from tallycam.clock import end_of_day
from tallycam.errors import FileError, TallycamError
from tallycam.files import atomic_write
from tallycam.messages import Hint, Message
from tallycam.output.pages import render_page, write_page
from tallycam.output.qr import qr_data_url
from tallycam.output.report import Report, ReportTable
from tallycam.store.changes import changing
from tallycam.store.mail_tables import mail
from tallycam.store.rows import now
from tallycam.store.site import Site, SiteFolder
from tallycam.store.tables import people

MAX_LINK_DAYS = 180
_MAX_MAILED_LINKS = {timedelta(minutes=5): 1, timedelta(days=1): 5}  # for one student, within each period
_LINK_MAIL = """\
Open this link to see your attendance and to check in at lessons:

{url}

It works for {days} days. Keep it to yourself: whoever has it can sign in as you.
If you did not ask for it, you can ignore this message.
"""


@dataclass(frozen=True)
class StudentLink:
    id: str
    name: str | None
    email: str | None
    url: str


@dataclass(frozen=True)
class StudentLinks:
    links: list[StudentLink]
    last_day: date

    def as_report(self) -> Report:
        """A table, such as for a mail merge."""
        rows = [[link.id, link.name, link.email, link.url, self.last_day] for link in self.links]
        return Report("Students' links", {"Links": ReportTable(("Id", "Name", "Email", "Link", "Last day"), rows)})

    def as_slips(self) -> str:
        """An HTML page to print and cut up, with a QR code for each student."""
        slips = [(link, qr_data_url(link.url)) for link in self.links]
        is_local = urlsplit(self.links[0].url).hostname in {"localhost", "127.0.0.1", "::1"}
        values = {"title": "Students' links", "slips": slips, "last_day": self.last_day, "is_local": is_local}
        return render_page(__package__, "slips.html", **values)

    def write(self, path: str | PathLike[str]) -> None:
        """Write slips to a .html file, or the table to a .xlsx, .csv or .json file. Only its owner can read it."""
        path = Path(path)
        if path.suffix.lower() not in {".html", ".xlsx", ".csv", ".json"}:
            raise FileError(path, "must end in .html for slips, or in .xlsx, .csv or .json for a table")
        with atomic_write(path) as draft:
            draft.touch(0o600)
            if path.suffix.lower() == ".html":
                write_page(draft, self.as_slips())
            else:
                self.as_report().write(draft)


def issue_student_links(
    students: Codes = (),
    *,
    course: str | None = None,
    days: int = LINK_DAYS,
    address: str | None = None,
    by: str | None = None,
    site: SiteFolder = None,
) -> StudentLinks:
    """Make a link to their own page for these people, and for everyone on the `course`. Earlier links still work.

    The links begin with the site's public address, or with `address` if none is set.
    """
    if not 1 <= days <= MAX_LINK_DAYS:
        raise TallycamError(f"A link lasts from 1 to {MAX_LINK_DAYS} days, not {days}.")
    with changing(site, by) as change:
        db, policy = change.db, read_policy(change.db)
        if not (address := policy.public_address or address):
            raise TallycamError(
                Message(
                    "Links need the address at which students reach this site.",
                    Hint(cli="Set it with `tallycam settings public-address URL`.", python="Give it as `address`."),
                )
            )
        members = read_members(db, find_course(db, course).id, None).values() if course else ()
        if not (person_ids := {person.id for person in (*find_people(db, students), *members)}):
            raise TallycamError(f"Nobody is on {course}." if course else "Name some people or a course.")
        last_day = policy.today + timedelta(days=days)
        paths = issue_links(db, person_ids, end_of_day(last_day, policy.zone))
        links = []
        for person in db.execute(select(people).where(people.c.id.in_(person_ids)).order_by(people.c.code)):
            links.append(StudentLink(person.code, person.name, person.email, address.rstrip("/") + paths[person.id]))
            change.log("student", f"link made, until {last_day}", person_id=person.id)
    return StudentLinks(links, last_day)


def can_mail_links(site: Site) -> bool:
    with site.reading() as db:
        return _can_mail_links(db)


def mail_requested_link(site: Site, id_or_email: str) -> None:
    """Queue a link for whoever has this id or address, unless they have had too many. The caller learns nothing."""
    typed = func.lower(id_or_email)
    is_named = (func.lower(people.c.code) == typed) | (func.lower(people.c.email) == typed)
    with site.reading() as db:  # A request that sends nothing does not take the write lock.
        named_ids = db.scalars(select(people.c.id).where(is_named, people.c.email.is_not(None))).all()
        person_ids = [person_id for person_id in named_ids if _can_mail_links(db) and _may_get_link(db, person_id)]
    for person_id in person_ids:
        with changing(site, STUDENT) as change:
            if _may_get_link(change.db, person_id):
                # The address comes from the settings, because a request's own host can be forged.
                url = read_policy(change.db).public_address + issue_mailed_link(change.db, person_id)
                text = MailText("Your link to your attendance", _LINK_MAIL.format(url=url, days=LINK_DAYS))
                queue_mail(change, person_id, MailKind.LINK, change.at.isoformat(), text)
                change.log("student", "link asked for by mail", person_id=person_id)


def _can_mail_links(db: Connection) -> bool:
    return is_mail_set_up(db) and bool(read_policy(db).public_address)


def _may_get_link(db: Connection, person_id: int) -> bool:
    times = db.scalars(select(mail.c.queued_at).filter_by(person_id=person_id, kind=MailKind.LINK)).all()
    return all(sum(at > now() - period for at in times) < most for period, most in _MAX_MAILED_LINKS.items())
