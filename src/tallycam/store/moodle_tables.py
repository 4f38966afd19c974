"""The tables for courses that are linked to Moodle. Ids that begin with `moodle_` are Moodle's own."""

from sqlalchemy import JSON, Column, ForeignKey, Index, Integer, Table, Text, text

from tallycam.store.tables import UtcDateTime, metadata

# A query must use these very words, or SQLite reads the whole table instead of the index.
NEEDS_ATTENTION = "state = 'conflict' OR obstacle IS NOT NULL"

moodle_links = Table(
    "moodle_links",
    metadata,
    Column("course_id", Integer, ForeignKey("courses.id", ondelete="CASCADE"), primary_key=True),
    Column("moodle_course_id", Integer, nullable=False),
    Column("moodle_course", Text, nullable=False),  # its short name
    Column("moodle_attendance_id", Integer, nullable=False, unique=True),
    Column("moodle_module_id", Integer, nullable=False),  # of the same activity, in the addresses of its pages
    Column("activity", Text, nullable=False),  # its name
    Column("status_sets", JSON, nullable=False),  # the statuses that Moodle last listed, by the number of their set
    Column("chosen_statuses", JSON, nullable=False),  # the ids that a user chose for each mark, by set
    Column("pushed_at", UtcDateTime),  # the start of the last push
    Column("pushed_log_at", UtcDateTime),  # the time of the course's latest log entry before that push
    Column("compared_at", UtcDateTime),  # when every session was last read
    Column("error", Text),
    Column("failures", Integer, nullable=False, default=0),  # in a row
    Column("retry_at", UtcDateTime),
    Column("lease", Text),  # This is held by the one process that may push the course.
    Column("lease_expires_at", UtcDateTime),
)

moodle_sessions = Table(
    "moodle_sessions",
    metadata,
    Column("lesson_id", Integer, ForeignKey("lessons.id", ondelete="CASCADE"), primary_key=True),
    Column("state", Text, nullable=False),  # linked, to_create, unclear or deleted
    Column("moodle_session_id", Integer),
    Column("choices", JSON, nullable=False),  # the sessions that an unclear or deleted one could be
)

# Each mark, here and in Moodle, when the two were last compared.
moodle_marks = Table(
    "moodle_marks",
    metadata,
    Column("lesson_id", Integer, ForeignKey("lessons.id", ondelete="CASCADE"), primary_key=True),
    Column("person_id", Integer, ForeignKey("people.id", ondelete="CASCADE"), primary_key=True, index=True),
    Column("state", Text, nullable=False),  # agreed, sending, conflict or left_different
    Column("status", Text),  # the mark here
    Column("moodle_user_id", Integer),
    Column("moodle_status_id", Integer),
    Column("moodle_status", Text),  # its description, during a conflict
    Column("sending_status_id", Integer),  # Moodle may have stored this, even if its answer was lost.
    Column("remark", Text),  # Moodle's, as a conflict showed it
    Column("obstacle", Text),  # no_user or no_status: why the mark cannot be sent
    Index("ix_moodle_marks_open", "lesson_id", sqlite_where=text(NEEDS_ATTENTION)),
    sqlite_with_rowid=False,
)
