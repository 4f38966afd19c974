"""Students' queries as a teacher sees them: each beside the evidence for its mark."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement

from tallycam.attendance.marks.review import read_evidence
from tallycam.attendance.marks.sheet import Mark, read_marks
from tallycam.attendance.schedule.lessons import Lesson
from tallycam.attendance.search import CourseScope, clamp_limit, in_scope
from tallycam.attendance.students.queries import IS_OPEN, MarkQuery, read_queries
from tallycam.store.site import Site
from tallycam.store.student_tables import mark_queries
from tallycam.store.tables import lessons, marks


@dataclass(frozen=True)
class QueryWithEvidence:
    query: MarkQuery
    mark: Mark | None = None  # as it is now; None if the query is answered, or the mark no longer counts
    has_crop: bool = False
    has_portrait: bool = False


def list_open_queries(site: Site, scope: CourseScope, limit: int) -> list[QueryWithEvidence]:
    return _list_with_evidence(site, IS_OPEN & in_scope(lessons.c.course_id, scope), clamp_limit(limit))


def list_lesson_queries(site: Site, lesson: Lesson) -> list[QueryWithEvidence]:
    return _list_with_evidence(site, mark_queries.c.lesson_id == lesson.id)


def _list_with_evidence(
    site: Site, condition: ColumnElement[bool], limit: int | None = None
) -> list[QueryWithEvidence]:
    with site.reading() as db:
        queries = read_queries(db, condition, limit=limit)
        if not (open_queries := [query for query in queries if query.is_open]):
            return [QueryWithEvidence(query) for query in queries]
        in_lessons = marks.c.lesson_id.in_({query.lesson.id for query in open_queries})
        of_people = marks.c.person_id.in_({query.person.id for query in open_queries})
        by_key = {
            (mark.lesson.id, mark.person.id): mark for mark in read_marks(db, in_lessons, of_people, marks.c.counts)
        }
    queried = {query.number: mark for query in open_queries if (mark := by_key.get((query.lesson.id, query.person.id)))}
    evidence = {
        number: (mark, bool(pictures.crop), bool(pictures.portrait))
        for (number, mark), pictures in zip(queried.items(), read_evidence(queried.values(), site=site), strict=True)
    }
    return [QueryWithEvidence(query, *evidence.get(query.number, ())) for query in queries]
