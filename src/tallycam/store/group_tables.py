"""The tables for a course's groups, and for visits to another group's lesson."""

from sqlalchemy import JSON, Boolean, Column, Date, ForeignKey, Integer, Table, Text, UniqueConstraint

from tallycam.store.tables import metadata

course_groups = Table(
    "course_groups",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("course_id", Integer, ForeignKey("courses.id", ondelete="CASCADE"), nullable=False),
    Column("name", Text, nullable=False),
    UniqueConstraint("course_id", "name"),
    sqlite_autoincrement=True,
)

# There is a row for each period. Both days are included, and either may be null.
group_members = Table(
    "group_members",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("group_id", Integer, ForeignKey("course_groups.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("person_id", Integer, ForeignKey("people.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("first_day", Date),
    Column("last_day", Date),
    Column("listed", Boolean, nullable=False),  # by a roster, not just added by hand
)

# A teacher's answer about someone who came to another group's lesson. A credit is a mark at their own lesson.
visits = Table(
    "visits",
    metadata,
    Column("lesson_id", Integer, ForeignKey("lessons.id", ondelete="CASCADE"), primary_key=True),
    Column("person_id", Integer, ForeignKey("people.id", ondelete="CASCADE"), primary_key=True, index=True),
    Column("own_lesson_id", Integer, ForeignKey("lessons.id", ondelete="CASCADE"), index=True),  # null if declined
    Column("replaced", JSON(none_as_null=True)),  # the mark by hand that the credit took the place of
)
