"""The register's reports and lists: on a page, as JSON and as files."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import Depends, Form, HTTPException, Query, Request, Response
from pydantic import Field

from tallycam.admin.accounts import User
from tallycam.attendance.people.lookup import find_row_id
from tallycam.attendance.people.membership import read_memberships
from tallycam.attendance.reports import lists
from tallycam.attendance.reports.campuses import campus_comparison
from tallycam.attendance.reports.course import lesson_sheet, term_grid
from tallycam.attendance.reports.grades import grades_report
from tallycam.attendance.reports.risk import at_risk
from tallycam.attendance.reports.student import student_history
from tallycam.errors import TallycamError
from tallycam.input_files import MAX_BYTES
from tallycam.output.report import Report, ReportTable
from tallycam.store.site import Site
from tallycam.store.tables import people
from tallycam.text import clean_code
from tallycam.web.access import (
    REGISTRARS,
    TEACHERS,
    CurrentSite,
    CurrentUser,
    RoleRouter,
    course_forbidden,
    find_own_course,
)
from tallycam.web.rendering import render_page
from tallycam.web.report_responses import ReportFormat, render_report_part, report_download
from tallycam.web.routes.courses import PeriodForm, list_courses
from tallycam.web.routes.rosters import SpreadsheetForm
from tallycam.web.transfers import saved_uploads

pages, api, uploads = (
    RoleRouter(TEACHERS),
    RoleRouter(TEACHERS, "Reports"),
    RoleRouter(REGISTRARS, "Reports", MAX_BYTES),
)

_DEFAULT_LOG_ENTRIES = 1500


class ReportFilters(PeriodForm):
    course: str | None = None
    person: str | None = None
    at: str | None = None
    last: int | None = Field(None, ge=1, le=200_000)  # how many entries of the log


@dataclass(frozen=True)
class ReportKind:
    title: str
    about: str
    make: Callable[[ReportFilters, User, Site], Report]
    takes: tuple[str, ...] = ("course", "first_day", "last_day")
    needs: tuple[str, ...] = ()

    @property
    def is_for_teachers(self) -> bool:
        return "course" in self.takes


def _log_report(choice: ReportFilters, _: User, site: Site) -> Report:
    report = lists.change_log(choice.course, choice.person, last=choice.last or _DEFAULT_LOG_ENTRIES, site=site)
    newest_first = ReportTable(report.table.header, report.table.rows[::-1])
    return replace(report, tables={"Log": newest_first}, subtitle=f"The latest {len(newest_first.rows):,} changes")


REPORT_KINDS = {
    "risk": ReportKind(
        "Students at risk",
        "A low rate, a run of absences or a falling trend, each with its reason.",
        lambda c, _, site: at_risk(c.course, c.period, site=site),
    ),
    "grid": ReportKind(
        "Term grid",
        "Every student of a course at every lesson.",
        lambda c, _, site: term_grid(str(c.course), c.period, site=site),
        needs=("course",),
    ),
    "student": ReportKind(
        "One student",
        "A student's history, lesson by lesson.",
        lambda c, _, site: student_history(str(c.person), c.course, c.period, site=site),
        ("person", "course", "first_day", "last_day"),
        ("person",),
    ),
    "sheet": ReportKind(
        "One lesson",
        "Each mark with its time, score and author.",
        lambda c, _, site: lesson_sheet(str(c.course), str(c.at), site=site),
        ("course", "at"),
        ("course", "at"),
    ),
    "campuses": ReportKind(
        "Campuses",
        "Rates side by side, overall and week by week.",
        lambda c, _, site: campus_comparison(c.course, c.period, site=site),
    ),
    "roster": ReportKind(
        "Roster",
        "Who takes part, and whether the camera can mark them.",
        lambda c, user, site: lists.roster_list(c.course, reasons=user.sees_all_courses, site=site),
        ("course",),
    ),
    "roll-calls": ReportKind(
        "Roll calls",
        "Each photo and kiosk session, and who took it.",
        lambda c, _, site: lists.roll_call_list(c.course, c.period, site=site),
    ),
    "consents": ReportKind(
        "Consents",
        "Who agreed, when, to what and until when.",
        lambda c, _, site: lists.consent_list(c.person, site=site),
        ("person",),
    ),
    "log": ReportKind(
        "Log", "Every change to the register, and who made it.", _log_report, ("course", "person", "last")
    ),
}


def _find_kind(name: str, user: CurrentUser) -> ReportKind:
    if name not in REPORT_KINDS:
        raise HTTPException(404, f"There is no such report. Choose from: {', '.join(REPORT_KINDS)}.")
    if not (user.sees_all_courses or REPORT_KINDS[name].is_for_teachers):
        raise course_forbidden()
    return REPORT_KINDS[name]


def _check_filters(given: Annotated[ReportFilters, Query()], site: CurrentSite, user: CurrentUser) -> ReportFilters:
    """A teacher may name only a course of theirs, and a person on it."""
    choice = ReportFilters(**{name: value or None for name, value in given})
    if choice.course:
        with site.reading() as db:
            course = find_own_course(db, user, choice.course)
            if choice.person and not user.sees_all_courses:
                person_id = find_row_id(db, people, clean_code(choice.person))
                if person_id is None or not read_memberships(db, [course.id], person_id):
                    raise course_forbidden()
    return choice


RequestedKind = Annotated[ReportKind, Depends(_find_kind)]
RequestedFilters = Annotated[ReportFilters, Depends(_check_filters)]


def _missing_filters(kind: ReportKind, choice: ReportFilters, user: User) -> list[str]:
    needs = {*kind.needs, *(() if user.sees_all_courses else ("course",))}
    return [name for name in kind.takes if name in needs and not getattr(choice, name)]


def _build_report(kind: RequestedKind, choice: RequestedFilters, site: CurrentSite, user: CurrentUser) -> Report:
    if not (choice.course or user.sees_all_courses):
        raise course_forbidden()
    if missing := _missing_filters(kind, choice, user):
        raise TallycamError(f"This report needs: {', '.join(missing)}.")
    return kind.make(choice, user, site)


RequestedReport = Annotated[Report, Depends(_build_report)]


@pages.get("/reports")
def reports_page(request: Request, user: CurrentUser) -> Response:
    kinds = {name: kind for name, kind in REPORT_KINDS.items() if user.sees_all_courses or kind.is_for_teachers}
    return render_page(request, "reports", kinds=kinds)


@pages.get("/reports/{name}")
def report_page(
    request: Request, name: str, kind: RequestedKind, choice: RequestedFilters, site: CurrentSite, user: CurrentUser
) -> Response:
    """The form alone. Its script fetches the report, which for a whole university takes a second or two."""
    own = [] if user.sees_all_courses else [course.code for course in list_courses(site, user)]
    choice.course = choice.course or next(iter(own), None)
    return render_page(
        request, "report", name=name, kind=kind, choice=choice, own=own, missing=_missing_filters(kind, choice, user)
    )


@pages.get("/reports/{name}/rows")
def report_rows(request: Request, name: str, report: RequestedReport) -> Response:
    return render_report_part(request, report, f"/api/reports/{name}")


@api.get(
    "/api/reports/{name}", description=f"`name` is one of: {', '.join(REPORT_KINDS)}. A teacher must give a course."
)
def read_report(report: RequestedReport, site: CurrentSite, format: ReportFormat = "json") -> Response:
    return report_download(report, format, site)


@uploads.post("/api/grades")
def grades(sent: Annotated[SpreadsheetForm, Form()], site: CurrentSite, format: ReportFormat = "json") -> Response:
    """How attendance relates to the grades in a file, which is not kept."""
    with saved_uploads(site, [sent.file]) as (_, (path,)):
        return report_download(grades_report(path, sent.course, reading=sent.reading, site=site), format, site)
