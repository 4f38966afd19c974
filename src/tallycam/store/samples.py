"""Telling the sample course from real ones."""

from sqlalchemy import Select, select

from tallycam.store.tables import courses

# The course is a sample for as long as it has both of these. Whoever gives it another title makes it their own.
SAMPLE_COURSE = {"source_id": "tallycam:drawn-sample", "title": "Sample class (drawn faces)"}


def select_sample_course_ids() -> Select[int]:
    return select(courses.c.id).filter_by(**SAMPLE_COURSE).correlate(None)
