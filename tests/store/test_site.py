import os
import shutil
import tempfile
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import insert, select, update
from sqlalchemy.exc import IntegrityError

from tallycam import Consent, FileError
from tallycam.attendance.enrolment.consent import give_consent
from tallycam.attendance.people.details import set_person
from tallycam.store import tables
from tallycam.store.changes import changing
from tallycam.store.rows import now
from tallycam.store.site import Site
from tallycam.store.templates import add_templates, load_gallery
from tests.support.databases import only_sqlite

TEMPLATE = np.arange(128, dtype=np.float32)[None]
CROPS = np.zeros((1, 160, 160, 3), np.uint8)


@pytest.fixture
def opened(database):
    """A site with one enrolled face."""
    site = Site()
    set_person("a", add=True)
    give_consent("a", Consent("Form"))
    with site.writing() as db:
        add_templates(db, site.vault, 1, CROPS, TEMPLATE)
    return site


def test_the_migrations_make_the_tables(database):
    config = Config()
    config.set_main_option("script_location", "tallycam.store:migrations")
    assert ScriptDirectory.from_config(config).get_current_head() == tables.REVISION
    with Site().reading() as db:
        assert compare_metadata(MigrationContext.configure(db), tables.metadata) == []


def test_no_template_without_consent(database):
    for consent_id in (None, 1):
        with pytest.raises(IntegrityError), Site().writing() as db:
            db.execute(insert(tables.templates).values(consent_id=consent_id, sealed_template=b"", sealed_crop=b""))


def test_faces_are_sealed_under_a_key_for_the_owner_alone(opened, site, database):
    content = database.content()
    assert TEMPLATE.tobytes()[:32] not in content and b"JFIF" not in content
    with opened.reading() as db:
        assert np.array_equal(load_gallery(db, opened.vault).templates[0], TEMPLATE)
    assert not any(path.stat().st_mode & 0o077 for path in (site, *site.iterdir()))
    (site / "key").chmod(0o644)
    Site()
    assert (site / "key").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("key", "cause"), [(None, "key is missing"), (b"k" * 32, "is not the key"), (b"k", "not a site's key")]
)
@only_sqlite
def test_a_missing_or_wrong_key_is_never_replaced(opened, site, key, cause):
    (site / "key").write_bytes(key) if key else (site / "key").unlink()
    with pytest.raises(FileError, match=f"{cause}.*backup"):
        Site()
    assert (site / "key").read_bytes() == key if key else not (site / "key").exists()


def test_a_newer_site_is_refused_even_by_a_server_that_had_opened_it(opened):
    with opened.writing() as db:
        db.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(FileError, match="newer Tallycam"):
        Site()
    with pytest.raises(FileError, match="newer Tallycam"):
        set_person("b", add=True, site=opened)


def test_a_damaged_site_is_refused(site):
    Site()
    (site / "tallycam.db").write_bytes(b"not a database" * 100)
    with pytest.raises(FileError, match=r"tallycam\.db: cannot be read"):
        Site()


def test_an_interruption_changes_and_logs_nothing(opened):
    with pytest.raises(KeyboardInterrupt), changing(opened, "someone") as change:
        change.db.execute(update(tables.people).values(name="Half"))
        change.log("person", "half")
        raise KeyboardInterrupt
    with opened.reading() as db:
        assert db.scalar(select(tables.people.c.name)) is None
        assert "half" not in db.scalars(select(tables.log.c.detail)).all()


@contextmanager
def read_only_copy(site):
    """Root may write anywhere, so for root the copy is read as another user."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, me = Path(shutil.copytree(site, Path(scratch, "site"))), os.geteuid()
        for path in (*folder.iterdir(), folder, folder.parent):
            os.chown(path, me or 65534, -1)
            path.chmod(0o500 if path.is_dir() else 0o400)
        os.seteuid(me or 65534)
        try:
            yield folder
        finally:
            os.seteuid(me)


@only_sqlite
def test_a_read_only_site_can_be_read_but_shows_no_expired_face(opened, site):
    with opened.writing() as db:
        db.execute(update(tables.consents).values(expires_at=now() - timedelta(seconds=1)))
    with read_only_copy(site) as folder:
        copy = Site(folder)
        with copy.reading() as db:
            assert db.scalar(select(tables.people.c.code)) == "a"
            assert load_gallery(db, copy.vault).people == []
        with pytest.raises(FileError, match=r"cannot be written.*Nothing was changed"):
            set_person("b", add=True, site=folder)
