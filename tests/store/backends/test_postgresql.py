import shutil

import pytest
from sqlalchemy import select

import tallycam
from tallycam import DatabaseUnavailableError, FileError, TallycamError
from tallycam.attendance.people.details import add_person, set_person
from tallycam.store.changes import changing
from tallycam.store.site import Site
from tallycam.store.tables import people

pytestmark = pytest.mark.slow


def test_the_url_is_remembered_and_no_slip_starts_a_second_register(postgresql, postgresql_url, faces, site):
    faces.enrol("a", Site(database_url=postgresql_url.replace("postgresql://", "postgres://")))
    key = (site / "key").read_bytes()
    with pytest.raises(FileError, match="missing or empty"):
        Site(database_url=postgresql.new_database())
    assert faces.enrolled() == "a"
    (site / "database-url").unlink()
    with pytest.raises(FileError, match="missing or empty"):
        Site()
    assert faces.enrolled(Site(database_url=postgresql_url)) == "a" and (site / "key").read_bytes() == key


def test_a_second_server_needs_the_key_and_then_sees_the_firsts_changes(postgresql_url, faces, site, tmp_path):
    faces.enrol("ab", Site(database_url=postgresql_url))
    with pytest.raises(FileError, match=r"key is missing.*another server"):
        Site(tmp_path / "second", postgresql_url)
    assert not list((tmp_path / "second").glob("*key*"))
    shutil.copy(site / "key", tmp_path / "second")
    second = Site(tmp_path / "second")
    assert faces.enrolled(second) == "ab"
    tallycam.withdraw_consent("a")
    assert faces.enrolled(second) == "b"


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://tallycam:SECRET@{socket}/postgres",
        "postgresql://tallycam@{socket}/postgres?password=SECRET",
        "postgresql://tallycam:a@SECRET@{socket}/postgres",
        "postgresql://tallycam:SECRET/a@{socket}/postgres",
        "postgresql://tallycam:12/SECRET@{socket}/postgres",
        "postgresql://tallycam:SECRET%zz@{socket}/postgres",
        "postgresql:/tallycam:SECRET@{socket}/postgres",
        "mysql://tallycam:SECRET@{socket}/postgres",
    ],
)
def test_no_message_shows_a_password(postgresql, command, monkeypatch, site, url):
    monkeypatch.setenv("TALLYCAM_DATABASE_URL", url.format(socket=str(postgresql.folder).replace("/", "%2F")))
    message = command("settings", fails=True).err
    assert "SECRET" not in message and ("must look like" in message or "authentication failed" in message)
    assert not list(site.iterdir())


def test_text_sorts_and_matches_alike_on_both(database, faces):
    site, codes = Site(), ["B", "Z9", "a", "a b", "a-c", "ab", "É", "é", "王"]
    for code in reversed(codes):
        with changing(site, None) as change:
            add_person(change, code)
    assert faces.people(site) == codes
    with site.reading() as db:
        assert db.scalars(select(people.c.code).where(people.c.code.icontains("z"))).all() == ["Z9"]
        assert db.scalars(select(people.c.code).filter_by(code="a\0")).all() == []


def test_a_database_that_cannot_hold_all_names_is_refused(postgresql):
    url = postgresql.new_database("ENCODING LATIN1 TEMPLATE template0")
    with pytest.raises(TallycamError, match="createdb -E UTF8"):
        Site(database_url=url)


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_an_open_transaction_puts_the_rewrite_off_but_not_for_good(database, monkeypatch):
    monkeypatch.setattr("tallycam.store.backends.postgresql._SCRUB_WAIT_S", 0.1)
    site = Site()
    for number in range(3):
        set_person(f"pupil-{number}", add=True, name=f"Name-{number}", site=site)
    database.run("ANALYZE people, log")
    with site.reading() as db:
        db.exec_driver_sql("SELECT count(*) FROM rooms")
        tallycam.forget("pupil-1")
    assert b"Name-1" in database.content()
    Site()
    assert b"Name-1" not in database.content() and b"Name-2" in database.content()


def test_a_link_lost_while_saving_is_not_called_harmless(postgresql, postgresql_url):
    with (
        pytest.raises(DatabaseUnavailableError, match="whether the change was made"),
        Site(None, postgresql_url).writing() as db,
    ):
        postgresql.run(f"SELECT pg_terminate_backend({db.exec_driver_sql('SELECT pg_backend_pid()').scalar()}, 9000)")
    set_person("a", add=True)
