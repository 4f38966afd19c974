"""Telling the sample course from real ones."""

from sqlalchemy import Select, func, select

from tallycam.store.tables import courses

# The course is a sample for as long as it has these. Whoever gives it another code or title makes it their own.
SAMPLE_CODE = "SAMPLE"  # A suffix is added if this is taken.
SAMPLE_COURSE = {"source_id": "tallycam:drawn-sample", "title": "Sample class (drawn faces)"}


def select_sample_course_ids() -> Select[int]:
    has_sample_code = func.substr(courses.c.code, 1, len(SAMPLE_CODE)) == SAMPLE_CODE
    return select(courses.c.id).filter_by(**SAMPLE_COURSE).where(has_sample_code).correlate(None)
