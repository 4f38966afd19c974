"""The register's reports and lists: on a page, as JSON and as files."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import Depends, Form, HTTPException, Query, Request, Response
from pydantic import Field

from tallycam.admin.accounts import User
from tallycam.admin.permissions import check_all_courses_access, check_student_access, find_own_course
from tallycam.attendance.people.groups import list_group_names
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
from tallycam.web.access import (
    REGISTRARS,
    TEACHERS,
    CurrentSite,
    CurrentUser,
    RoleRouter,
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
    group: str | None = None
    last: int | None = Field(None, ge=1, le=200_000)  # how many entries of the log


@dataclass(frozen=True)
class ReportKind:
    title: str
    description: str
    build: Callable[[ReportFilters, User, Site], Report]
    accepted_filters: tuple[str, ...] = ("course", "first_day", "last_day")
    required_filters: tuple[str, ...] = ()

    @property
    def is_for_teachers(self) -> bool:
        return "course" in self.accepted_filters


def _log_report(filters: ReportFilters, _: User, site: Site) -> Report:
    report = lists.change_log(filters.course, filters.person, last=filters.last or _DEFAULT_LOG_ENTRIES, site=site)
    newest_first = ReportTable(report.table.header, report.table.rows[::-1])
    return replace(report, tables={"Log": newest_first}, subtitle=f"The latest {len(newest_first.rows):,} changes")


REPORT_KINDS = {
    "risk": ReportKind(
        "Students at risk",
        "A low rate, a run of absences or a falling trend, each with its reason.",
        lambda filters, _, site: at_risk(filters.course, filters.period, site=site),
    ),
    "grid": ReportKind(
        "Term grid",
        "Every student of a course at every lesson.",
        lambda filters, _, site: term_grid(str(filters.course), filters.period, group=filters.group, site=site),
        ("course", "group", "first_day", "last_day"),
        ("course",),
    ),
    "student": ReportKind(
        "One student",
        "A student's history, lesson by lesson.",
        lambda filters, _, site: student_history(str(filters.person), filters.course, filters.period, site=site),
        ("person", "course", "first_day", "last_day"),
        ("person",),
    ),
    "sheet": ReportKind(
        "One lesson",
        "Each mark with its time, score and author.",
        lambda filters, _, site: lesson_sheet(str(filters.course), str(filters.at), group=filters.group, site=site),
        ("course", "group", "at"),
        ("course", "at"),
    ),
    "campuses": ReportKind(
        "Campuses",
        "Rates side by side, overall and week by week.",
        lambda filters, _, site: campus_comparison(filters.course, filters.period, site=site),
    ),
    "roster": ReportKind(
        "Roster",
        "Who takes part, and whether the camera can mark them.",
        lambda filters, user, site: lists.roster_list(filters.course, reasons=user.sees_all_courses, site=site),
        ("course",),
    ),
    "roll-calls": ReportKind(
        "Roll calls",
        "Each photo and kiosk session, and who took it.",
        lambda filters, _, site: lists.roll_call_list(filters.course, filters.period, site=site),
    ),
    "consents": ReportKind(
        "Consents",
        "Who agreed, when, to what and until when.",
        lambda filters, _, site: lists.consent_list(filters.person, site=site),
        ("person",),
    ),
    "log": ReportKind(
        "Log", "Every change to the register, and who made it.", _log_report, ("course", "person", "last")
    ),
}


def _find_kind(name: str, user: CurrentUser) -> ReportKind:
    if name not in REPORT_KINDS:
        raise HTTPException(404, f"There is no such report. Choose from: {', '.join(REPORT_KINDS)}.")
    if not REPORT_KINDS[name].is_for_teachers:
        check_all_courses_access(user)
    return REPORT_KINDS[name]


def _check_filters(query: Annotated[ReportFilters, Query()], site: CurrentSite, user: CurrentUser) -> ReportFilters:
    """A teacher may name only a course of theirs, and a person on it."""
    filters = ReportFilters(**{name: value or None for name, value in query})
    if filters.course:
        course = find_own_course(site, user, filters.course)
        if filters.person:
            check_student_access(site, user, course, filters.person)
    return filters


RequestedKind = Annotated[ReportKind, Depends(_find_kind)]
RequestedFilters = Annotated[ReportFilters, Depends(_check_filters)]


def _missing_filters(kind: ReportKind, filters: ReportFilters, user: User) -> list[str]:
    required_filters = {*kind.required_filters, *(() if user.sees_all_courses else ("course",))}
    return [name for name in kind.accepted_filters if name in required_filters and not getattr(filters, name)]


def _build_report(kind: RequestedKind, filters: RequestedFilters, site: CurrentSite, user: CurrentUser) -> Report:
    if not filters.course:
        check_all_courses_access(user)
    if missing := _missing_filters(kind, filters, user):
        raise TallycamError(f"This report needs: {', '.join(missing)}.")
    return kind.build(filters, user, site)


RequestedReport = Annotated[Report, Depends(_build_report)]


@pages.get("/reports")
def reports_page(request: Request, user: CurrentUser) -> Response:
    kinds = {name: kind for name, kind in REPORT_KINDS.items() if user.sees_all_courses or kind.is_for_teachers}
    return render_page(request, "reports", kinds=kinds)


@pages.get("/reports/{name}")
def report_page(
    request: Request, name: str, kind: RequestedKind, filters: RequestedFilters, site: CurrentSite, user: CurrentUser
) -> Response:
    """The form alone. Its script fetches the report, which for a whole university takes a second or two."""
    own_courses = [] if user.sees_all_courses else [course.code for course in list_courses(site, user)]
    filters.course = filters.course or next(iter(own_courses), None)
    return render_page(
        request,
        "report",
        name=name,
        kind=kind,
        filters=filters,
        own_courses=own_courses,
        groups=list_group_names(filters.course, site=site) if filters.course else [],
        missing=_missing_filters(kind, filters, user),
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
def grades(form: Annotated[SpreadsheetForm, Form()], site: CurrentSite, format: ReportFormat = "json") -> Response:
    """How attendance relates to the grades in a file, which is not kept."""
    with saved_uploads(site, [form.file]) as (_, (path,)):
        return report_download(grades_report(path, form.course, reading=form.reading, site=site), format, site)
