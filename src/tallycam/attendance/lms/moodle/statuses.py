"""Which of an activity's statuses stands for each mark. Sites rename them, and an activity may have several sets."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, select

from tallycam.attendance.lms.moodle.links import LinkRow, find_link
from tallycam.attendance.lms.moodle.service import MoodleStatus, Session
from tallycam.attendance.policy import read_policy
from tallycam.errors import TallycamError
from tallycam.store.changes import changing
from tallycam.store.moodle_tables import moodle_links
from tallycam.store.site import SiteFolder

MARKS = ("present", "late", "excused", "absent")  # in the order of the setting moodle-acronyms


@dataclass(frozen=True)
class StatusSet:
    number: int  # from 1, as Moodle's pages count them
    statuses: list[MoodleStatus]
    by_mark: dict[str, MoodleStatus]  # A mark that is missing here is not sent.


def match_statuses(
    statuses: Sequence[MoodleStatus], acronyms: str, chosen_ids: Mapping[str, int] | None
) -> dict[str, MoodleStatus]:
    """Go by a user's choice, or else by the English descriptions and the site's `acronyms`.

    Acronyms are used only if the grades bear them out: in German, A is for "anwesend", which means present.
    """
    if chosen_ids:
        return {mark: status for mark, status_id in chosen_ids.items() for status in statuses if status.id == status_id}
    by_acronym, by_description = {}, {}
    for mark, acronym in zip(MARKS, acronyms.split(","), strict=True):
        if len(matches := [status for status in statuses if status.acronym == acronym]) == 1:
            by_acronym[mark] = matches[0]
        if len(matches := [status for status in statuses if status.description.casefold() == mark]) == 1:
            by_description[mark] = matches[0]
    present, absent = ((by_acronym | by_description).get(mark) for mark in ("present", "absent"))
    if not (present and absent and (present.grade > absent.grade or len({status.grade for status in statuses}) == 1)):
        return by_description
    # A status that is described as another mark is not this one, and "Left early (L)" may not be "Late (L)".
    is_english = {"present", "absent"} <= by_description.keys()
    for mark, status in by_acronym.items():
        is_default_acronym = status.acronym == mark[0].upper()
        if not (is_english and is_default_acronym) or status.description.casefold().startswith(mark[:4]):
            by_description.setdefault(mark, status)
    return by_description


def store_status_sets(db: Connection, course_id: int, sessions: Iterable[Session]) -> None:
    sets = {str(session.statusset): [status.model_dump() for status in session.statuses] for session in sessions}
    stored = db.execute(select(moodle_links.c.status_sets).filter_by(course_id=course_id)).scalar_one()
    db.execute(moodle_links.update().filter_by(course_id=course_id).values(status_sets=stored | sets))


def read_status_sets(db: Connection, link: LinkRow) -> list[StatusSet]:
    """The sets that the activity's sessions used at the last push."""
    acronyms, status_sets = read_policy(db).moodle_acronyms, []
    for key in sorted(link.status_sets, key=int):
        statuses = [MoodleStatus(**status) for status in link.status_sets[key]]
        by_mark = match_statuses(statuses, acronyms, link.chosen_statuses.get(key))
        status_sets.append(StatusSet(int(key) + 1, statuses, by_mark))
    return status_sets


def choose_moodle_statuses(
    course: str, acronyms: Sequence[str], *, status_set: int = 1, by: str | None = None, site: SiteFolder = None
) -> None:
    """Name the statuses for present, late, excused and absent. The choice outlasts a renaming in Moodle.

    Marks that Tallycam sent under an earlier choice are corrected at the next push.
    """
    with changing(site, by) as change:
        stored_course, link = find_link(change.db, course)
        statuses = next(
            (known.statuses for known in read_status_sets(change.db, link) if known.number == status_set), []
        )
        if not statuses:
            raise TallycamError(f"No session of {stored_course.code} has used the set {status_set} yet. Push it first.")
        matches = [[status for status in statuses if status.acronym == acronym.strip()] for acronym in acronyms]
        if len(matches) != len(MARKS) or any(len(match) != 1 for match in matches):
            raise TallycamError(
                "Give four acronyms, for present, late, excused and absent, each of which belongs to one of these "
                f"statuses: {', '.join(map(str, statuses))}."
            )
        chosen_ids = {mark: match[0].id for mark, match in zip(MARKS, matches, strict=True)}
        if chosen_ids["present"] == chosen_ids["absent"]:
            raise TallycamError("Present and absent cannot be the same status.")
        choices = link.chosen_statuses | {str(status_set - 1): chosen_ids}
        statement = moodle_links.update().filter_by(course_id=stored_course.id)
        change.db.execute(statement.values(chosen_statuses=choices, compared_at=None))
        change.log("moodle", f"statuses of set {status_set} = {','.join(acronyms)}", course_id=stored_course.id)
