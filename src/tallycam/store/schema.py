"""All the tables, whichever file declares them."""

from sqlalchemy import Table

from tallycam.store import (  # noqa: F401 - They add to the metadata.
    camera_tables,
    group_tables,
    leave_tables,
    mail_tables,
    moodle_tables,
    student_tables,
    tables,
    web_tables,
)


def all_tables() -> list[Table]:
    """Return the tables, each after those that it refers to."""
    return tables.metadata.sorted_tables


def personal_tables() -> list[Table]:
    """Return the tables from which erasing a person may delete rows."""
    personal = [tables.people, tables.photos, tables.learned]
    for table in all_tables():
        if any(key.column.table in personal for key in table.foreign_keys):
            personal.append(table)
    return personal
