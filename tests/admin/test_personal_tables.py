"""Every table, including any that is added later, is covered by a person's export, by erasure and by backups."""

import zipfile
from datetime import UTC, date, datetime

import pytest
from sqlalchemy import delete, select

import tallycam
from tallycam.attendance.reports.personal_data import export_person
from tallycam.store.rows import python_type
from tallycam.store.schema import all_tables, personal_tables
from tallycam.store.site import Site
from tallycam.store.tables import crops, log, people
from tests.support.databases import only_sqlite

pytestmark = pytest.mark.slow
NOT_EXPORTED = {
    "learned": "It is computed from everyone's templates.",
    "photos": "They show the whole class.",
    "merges": "It repeats rows of the other tables.",
    "queued_events": "It repeats an entry of the log until that is delivered.",
}
VALUES = {int: 1, float: 1.5, bool: False, date: date(2199, 1, 1), datetime: datetime(2199, 1, 1, tzinfo=UTC)}
SPECIAL_VALUES = {"mail.kind": "absence", "mail.state": "sent", "campuses.zone": "UTC"}
SPECIAL_VALUES |= {"student_tokens.sent_to": None, "lesson_templates.waits_until": None}


@pytest.fixture(autouse=True)
def _a_row_in_every_table(register, faces, database):
    """Each row that can refer to a person refers to the only one."""
    register.course(["Leaver"])
    faces.enrol(["Leaver"])
    register.call("2026-03-02T09:00", present=["Leaver"])
    tallycam.give_leave("Leaver", "2026-03-09", "2026-03-10", reason="Unwell")
    site = Site()

    def make_value(column):
        name, kind = f"{column.table.name}.{column.name}", python_type(column) if str(column.type) != "JSON" else dict
        by_kind = VALUES | {str: name, dict: {"a": 1}, bytes: site.vault.seal(bytes(512), "template")}
        return SPECIAL_VALUES.get(name, by_kind[kind])

    with site.writing() as db:
        for table in all_tables():
            if table.name != "tombstones" and not db.execute(select(table)).first():
                db.execute(table.insert().values({column.name: make_value(column) for column in table.c}))


@only_sqlite
def test_the_export_shows_every_table_that_refers_to_a_person(tmp_path):
    def export():
        export_person("Leaver", tmp_path / "own.zip")
        with Site().writing() as db:
            db.execute(delete(log).filter_by(detail="data exported"))
        with zipfile.ZipFile(tmp_path / "own.zip") as archive:
            return archive.namelist(), archive.read("data.json")

    unseen, before = set(), export()
    # A crop is found through its finding, so it is deleted first.
    for table in dict.fromkeys([crops, *(table for table in reversed(personal_tables()) if table is not people)]):
        with Site().writing() as db:
            assert db.execute(delete(table)).rowcount, table.name
        if before == (before := export()):
            unseen.add(table.name)
    assert unseen == set(NOT_EXPORTED)


def test_erasure_empties_every_table_that_refers_to_a_person(database):
    assert {table for table in all_tables() if "person_id" in table.c} <= set(personal_tables())
    tallycam.forget("Leaver")
    rows, content = database.rows(), database.content()
    assert {table.name for table in personal_tables() if rows[table.name]} == {"log"}
    assert b"Leaver" not in content and b"mark_queries.text" not in content and b"moodle_marks.remark" not in content


def test_a_backup_and_its_restore_keep_every_table(database, tmp_path):
    before = database.rows()
    tallycam.backup(tmp_path / "site.backup", key=tmp_path / "key")
    tallycam.restore(tmp_path / "site.backup", key=tmp_path / "key", replace=True)
    after = database.rows()
    changed = {name for name, rows in before.items() if any(row not in after[name] for row in rows)}
    assert changed == {"queued_events", "photos"}  # The events have been sent, and no review needs the photo.
