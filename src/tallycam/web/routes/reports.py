"""The register's reports and lists: on a page, as JSON and as files."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import Depends, Form, HTTPException, Query, Request, Response
from pydantic import Field

from tallycam.attendance.codes import clean_code
from tallycam.attendance.lookup import row_id
from tallycam.attendance.reports import lists
from tallycam.attendance.reports.campuses import campus_comparison
from tallycam.attendance.reports.course import lesson_sheet, term_grid
from tallycam.attendance.reports.grades import grades_report
from tallycam.attendance.reports.risk import at_risk
from tallycam.attendance.reports.student import student_history
from tallycam.attendance.stays import read_memberships
from tallycam.attendance.uploads import MAX_BYTES
from tallycam.errors import TallycamError
from tallycam.output.report import Report, Table
from tallycam.store.site import Site
from tallycam.store.tables import people
from tallycam.web.access import REGISTRARS, TEACHERS, Area, Me, TheSite, not_theirs, own_course
from tallycam.web.accounts import User
from tallycam.web.rendering import page
from tallycam.web.reporting import Format, report_file, report_part
from tallycam.web.routes.courses import Days, list_courses
from tallycam.web.routes.rosters import Spreadsheet
from tallycam.web.transfers import received

pages, api, uploads = Area(TEACHERS), Area(TEACHERS, "Reports"), Area(REGISTRARS, "Reports", MAX_BYTES)

_LOG_ENTRIES = 1500


class Choice(Days):
    course: str | None = None
    person: str | None = None
    at: str | None = None
    last: int | None = Field(None, ge=1, le=200_000)  # how many entries of the log


@dataclass(frozen=True)
class Kind:
    title: str
    about: str
    make: Callable[[Choice, User, Site], Report]
    takes: tuple[str, ...] = ("course", "first_day", "last_day")
    needs: tuple[str, ...] = ()

    @property
    def is_for_teachers(self) -> bool:
        return "course" in self.takes


def _log(choice: Choice, _: User, site: Site) -> Report:
    report = lists.change_log(choice.course, choice.person, last=choice.last or _LOG_ENTRIES, site=site)
    newest_first = Table(report.table.header, report.table.rows[::-1])
    return replace(report, tables={"Log": newest_first}, subtitle=f"The latest {len(newest_first.rows):,} changes")


KINDS = {
    "risk": Kind(
        "Students at risk",
        "A low rate, a run of absences or a falling trend, each with its reason.",
        lambda c, _, site: at_risk(c.course, c.period, site=site),
    ),
    "grid": Kind(
        "Term grid",
        "Every student of a course at every lesson.",
        lambda c, _, site: term_grid(str(c.course), c.period, site=site),
        needs=("course",),
    ),
    "student": Kind(
        "One student",
        "A student's history, lesson by lesson.",
        lambda c, _, site: student_history(str(c.person), c.course, c.period, site=site),
        ("person", "course", "first_day", "last_day"),
        ("person",),
    ),
    "sheet": Kind(
        "One lesson",
        "Each mark with its time, score and author.",
        lambda c, _, site: lesson_sheet(str(c.course), str(c.at), site=site),
        ("course", "at"),
        ("course", "at"),
    ),
    "campuses": Kind(
        "Campuses",
        "Rates side by side, overall and week by week.",
        lambda c, _, site: campus_comparison(c.course, c.period, site=site),
    ),
    "roster": Kind(
        "Roster",
        "Who takes part, and whether the camera can mark them.",
        lambda c, user, site: lists.roster_list(c.course, reasons=user.sees_all_courses, site=site),
        ("course",),
    ),
    "roll-calls": Kind(
        "Roll calls",
        "Each photo and kiosk session, and who took it.",
        lambda c, _, site: lists.roll_call_list(c.course, c.period, site=site),
    ),
    "consents": Kind(
        "Consents",
        "Who agreed, when, to what and until when.",
        lambda c, _, site: lists.consent_list(c.person, site=site),
        ("person",),
    ),
    "log": Kind("Log", "Every change to the register, and who made it.", _log, ("course", "person", "last")),
}


def _kind(name: str, user: Me) -> Kind:
    if name not in KINDS:
        raise HTTPException(404, f"There is no such report. Choose from: {', '.join(KINDS)}.")
    if not (user.sees_all_courses or KINDS[name].is_for_teachers):
        raise not_theirs()
    return KINDS[name]


def _choice(given: Annotated[Choice, Query()], site: TheSite, user: Me) -> Choice:
    """A teacher may name only a course of theirs, and a person on it."""
    choice = Choice(**{name: value or None for name, value in given})
    if choice.course:
        with site.reading() as db:
            course = own_course(db, user, choice.course)
            if choice.person and not user.sees_all_courses:
                person_id = row_id(db, people, clean_code(choice.person))
                if person_id is None or not read_memberships(db, [course.id], person_id):
                    raise not_theirs()
    return choice


TheKind = Annotated[Kind, Depends(_kind)]
Chosen = Annotated[Choice, Depends(_choice)]


def _missing(kind: Kind, choice: Choice, user: User) -> list[str]:
    needs = {*kind.needs, *(() if user.sees_all_courses else ("course",))}
    return [name for name in kind.takes if name in needs and not getattr(choice, name)]


def _report(kind: TheKind, choice: Chosen, site: TheSite, user: Me) -> Report:
    if not (choice.course or user.sees_all_courses):
        raise not_theirs()
    if missing := _missing(kind, choice, user):
        raise TallycamError(f"This report needs: {', '.join(missing)}.")
    return kind.make(choice, user, site)


TheReport = Annotated[Report, Depends(_report)]


@pages.get("/reports")
def reports_page(request: Request, user: Me) -> Response:
    kinds = {name: kind for name, kind in KINDS.items() if user.sees_all_courses or kind.is_for_teachers}
    return page(request, "reports", kinds=kinds)


@pages.get("/reports/{name}")
def report_page(request: Request, name: str, kind: TheKind, choice: Chosen, site: TheSite, user: Me) -> Response:
    """The form alone. Its script fetches the report, which for a whole university takes a second or two."""
    own = [] if user.sees_all_courses else [course.code for course in list_courses(site, user)]
    choice.course = choice.course or next(iter(own), None)
    return page(request, "report", name=name, kind=kind, choice=choice, own=own, missing=_missing(kind, choice, user))


@pages.get("/reports/{name}/rows")
def report_rows(request: Request, name: str, report: TheReport) -> Response:
    return report_part(request, report, f"/api/reports/{name}")


@api.get("/api/reports/{name}", description=f"`name` is one of: {', '.join(KINDS)}. A teacher must give a course.")
def read_report(report: TheReport, site: TheSite, format: Format = "json") -> Response:
    return report_file(report, format, site)


@uploads.post("/api/grades")
def grades(sent: Annotated[Spreadsheet, Form()], site: TheSite, format: Format = "json") -> Response:
    """How attendance relates to the grades in a file, which is not kept."""
    with received(site, [sent.file]) as (_, (path,)):
        return report_file(grades_report(path, sent.course, reading=sent.reading, site=site), format, site)
