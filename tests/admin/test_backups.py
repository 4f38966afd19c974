import os
import shutil
from datetime import date, timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tallycam
from tallycam import FileError, TallycamError, WouldReplaceError
from tallycam.admin import tokens
from tallycam.admin.backups import archive
from tallycam.attendance.people.details import set_person
from tallycam.attendance.people.merge import merge_people
from tallycam.live.config import find_camera
from tallycam.progress import ignore_progress
from tallycam.store.rows import now
from tallycam.store.site import Site
from tallycam.store.vault import Vault
from tests.support.databases import Database, only_sqlite

AT = "2021-03-01T09:00"
DOOR = '[cameras.lab]\nsource = "usb:0"\nrole = "door"\nallow = ["a", "b"]\n'
pytestmark = pytest.mark.slow


@pytest.fixture
def saved(register, faces, site, tmp_path):
    """A backup of a site with a, b and c enrolled, their marks, and a door."""
    register.course("abc")
    faces.enrol("abc")
    register.call(AT, "ab")
    (site / "cameras.toml").write_text(DOOR)
    return tallycam.backup(f"{tmp_path}/backups/", key=tmp_path / "safe/key")


@pytest.fixture
def elsewhere(database, monkeypatch, tmp_path):
    """Calling it moves to a new machine."""

    def move():
        monkeypatch.delenv("TALLYCAM_DATABASE_URL", raising=False)
        monkeypatch.setenv("TALLYCAM_SITE", str(tmp_path / "new"))
        return tmp_path / "new"

    return move


def test_a_new_machine_gets_the_rows_and_the_files(saved, database, site, elsewhere, command, tmp_path):
    kept = ["studies/1/videos/é 1.mp4", os.fsdecode(b"tracks/\xff/0.npz"), "detectors/rcnn-faces.npz", "tls.pem"]
    for name in (*kept, "scratch/upload.jpg", "studies/1/partial/9/x.mp4", ".campus/lease"):
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_bytes(os.urandom(1_100_000 if name.endswith("1.mp4") else 0))
    (site / "studies").rename(tmp_path / "large disk")
    (site / "studies").symlink_to(tmp_path / "large disk")
    (site / "tracks/loop").symlink_to(site)
    command("backup", saved.file)
    content, before = saved.file.read_bytes(), database.rows()
    assert saved.key.read_bytes() not in content and b"usb:0" not in content
    new = elsewhere()
    assert "--key" in command("restore", saved.file, fails=True).err
    command("restore", saved.file, "--key", saved.key)
    after = Database(new).rows()
    assert after.pop("log")[:-1] == before.pop("log") and after == before
    for name in kept:
        assert (new / name).read_bytes() == (site / name).read_bytes()
        assert (new / name).stat().st_mtime_ns == (site / name).stat().st_mtime_ns
    assert not any((new / name).exists() for name in ("scratch", ".campus", "studies/1/partial", "database-url"))


@pytest.mark.parametrize("where", ["same site", "new machine"])
def test_nobody_erased_since_comes_back(saved, faces, elsewhere, where):
    set_person("a", new_id="renamed")
    tallycam.forget("renamed")
    set_person("a", add=True, name="Another person with the same id")
    tallycam.withdraw_consent("b")
    assert b"renamed" not in saved.erasures.read_bytes()
    if where == "new machine":
        elsewhere()
    restored = tallycam.restore(saved.file, key=saved.key, replace=True)
    assert (restored.forgotten, restored.consents_ended) == (["a"], 1)
    assert (faces.people(), faces.enrolled()) == (["b", "c"], "c")
    assert list(find_camera("lab").allow) == ["b"]
    assert tallycam.sheet("C", AT).marks["b"].status == "present"
    set_person("d", add=True)


@only_sqlite
def test_forgetting_reaches_both_records_of_a_merged_person(saved, faces, tmp_path):
    merge_people("a", "b")
    merged = tallycam.backup(tmp_path / "merged")
    tallycam.restore(saved.file, replace=True)
    tallycam.forget("a")
    tallycam.restore(merged.file, replace=True)
    assert faces.people() == ["c"]
    tallycam.restore(saved.file, replace=True)
    faces.enrol("d")
    apart = tallycam.backup(tmp_path / "apart")
    merge_people("d", "c")
    tallycam.forget("c")
    tallycam.restore(apart.file, replace=True)
    assert faces.people() == ["b"]


@only_sqlite
def test_whoever_came_back_by_their_own_wish_stays(saved, faces, tmp_path):
    tallycam.forget("a")
    tallycam.withdraw_consent("b")
    faces.enrol("ab")
    later = tallycam.backup(tmp_path / "later")
    tallycam.restore(saved.file, replace=True)
    assert faces.enrolled() == "c"
    tallycam.restore(later.file, replace=True)
    assert faces.enrolled() == "abc"


@only_sqlite
def test_erasing_someone_who_was_lost_and_added_again_reaches_the_backups_between(
    saved, register, faces, elsewhere, tmp_path
):
    register.course("de", "D")
    faces.enrol("defx")
    set_person("x", new_id="g")
    between = tallycam.backup(tmp_path / "backups/between")
    tallycam.restore(saved.file, replace=True)
    faces.enrol("dfg")
    register.course("e", "D")
    for person in "deg":
        tallycam.forget(person)
    tallycam.withdraw_consent("f")
    set_person("c", new_id="renamed")
    set_person("c", add=True, name="Another person with the same id")
    tallycam.forget("c")
    elsewhere()
    tallycam.restore(between.file, key=saved.key)
    assert (faces.people(), faces.enrolled()) == (["a", "b", "c", "f"], "abc")


def test_only_the_key_tells_whose_a_tag_is(tmp_path):
    vault, other = (Vault(tmp_path, bytes([fill]) * 32) for fill in (1, 2))
    assert vault.digest("a") == vault.digest("a") not in (other.digest("a"), vault.digest("b"))


@only_sqlite
def test_a_revoked_token_stays_revoked(register, database, tmp_path):
    with Site().writing() as db:
        for label in ("kept", "stolen"):
            tokens.issue(db, "kiosk", None, label)
    saved = tallycam.backup(tmp_path / "backup", key=tmp_path / "key")
    database.run("DELETE FROM tokens WHERE label = 'stolen'")
    tallycam.restore(saved.file, replace=True)
    assert database.run("SELECT label FROM tokens") == [("kept",)]


@only_sqlite
def test_what_has_expired_stays_erased(saved, faces, database, days_pass):
    faces.enrol("a", until=date.today() + timedelta(days=2))  # The backup holds a longer consent.
    days_pass(40)
    Site()
    tallycam.restore(saved.file, replace=True)
    assert faces.enrolled() == "bc" and not database.run("SELECT * FROM crops")
    days_pass(400)
    tallycam.restore(saved.file, replace=True)
    assert not database.run("SELECT * FROM templates")


@only_sqlite
def test_without_a_sound_list_of_erasures_nothing_is_restored(saved, faces, elsewhere, tmp_path):
    tallycam.forget("a")
    sound = saved.erasures.rename(tmp_path / "list.json")
    elsewhere()
    with pytest.raises(FileError, match="erased since would come back"):
        tallycam.restore(saved.file, key=saved.key)
    saved.erasures.write_text(sound.read_text().replace("forgotten", "withdrawn"))
    with pytest.raises(FileError, match="is damaged"):
        tallycam.restore(saved.file, key=saved.key)
    tallycam.restore(saved.file, key=saved.key, erasures=sound)
    assert faces.people() == ["b", "c"]
    tallycam.restore(saved.file, key=saved.key, without_erasures=True, site=tmp_path / "third")
    assert faces.people(tmp_path / "third") == ["a", "b", "c"]


@only_sqlite
def test_a_disk_that_was_away_is_told_when_it_returns(saved, caplog, tmp_path):
    away = saved.file.parent.rename(tmp_path / "away")
    tallycam.forget("a")
    assert "cannot be updated" in caplog.text and not saved.file.parent.exists()
    away.rename(saved.file.parent)
    Site()
    assert "forgotten" in saved.erasures.read_text()


@only_sqlite
@pytest.mark.parametrize("harm", ["deleted", "overwritten", "cut"])
def test_a_lost_database_is_restored_under_its_key(saved, faces, site, harm):
    tallycam.forget("a")
    saved.erasures.unlink()
    file = site / "tallycam.db"
    content = {"overwritten": b"x" * 9000, "cut": file.read_bytes()[:50_000]}
    file.write_bytes(content[harm]) if harm in content else file.unlink()
    with pytest.raises(FileError):
        Site()
    with pytest.raises(WouldReplaceError):
        tallycam.restore(saved.file)
    tallycam.restore(saved.file, replace=True)
    assert faces.enrolled() == "bc" and (site / "key").read_bytes() == saved.key.read_bytes()


@only_sqlite
def test_refusals_change_nothing(saved, database, command, site, tmp_path):
    set_person("newer", add=True)
    before, content = database.rows(), saved.file.read_bytes()
    assert "add --yes" in command("restore", saved.file, fails=True).err
    for cause, harmed in [
        ("not a backup", b"PK" + content),
        ("damaged", content[:-1]),
        ("damaged", content[:-32]),
        ("damaged", content[:3000] + bytes(8) + content[3008:]),
        ("damaged", content.replace(b'"made_at":"2', b'"made_at":"1')),
        ("newer Tallycam", content.replace(b'"revision":"0', b'"revision":"9')),
    ]:
        saved.file.write_bytes(harmed)
        assert cause in command("restore", saved.file, "--yes", fails=True).err
    for name in ("../outside", str(tmp_path / "outside"), "key", "database-url"):
        files = [("tallycam.db", site / "tallycam.db"), (name, site / "cameras.toml")]
        label = archive.BackupHeader(
            key_check=database.run("SELECT value FROM facts WHERE name = 'key_check'")[0][0][1:-1], made_at=now()
        )
        archive.pack(saved.file, label, Site().vault, files, ignore_progress)
        assert "damaged" in command("restore", saved.file, "--yes", fails=True).err
    saved.file.write_bytes(content)
    other_key = (Site(tmp_path / "other").folder / "key").read_bytes()
    assert "is not the key" in command("restore", saved.file, "--yes", "--key", tmp_path / "other/key", fails=True).err
    with pytest.raises(FileError, match="never replaced"):
        tallycam.restore(saved.file, key=saved.key, replace=True, site=tmp_path / "other")
    assert (tmp_path / "other/key").read_bytes() == other_key
    assert database.rows() == before and not list(tmp_path.rglob("outside"))


@only_sqlite
def test_a_backup_overwrites_only_a_backup_and_wants_the_key_kept(register, site, tmp_path):
    notes, out = register.file("mine", "notes.txt"), tmp_path / "out"
    for cause, to, key in [
        ("Give `key`", out, None),
        ("not a backup", notes, out),
        ("not this site's key", out, notes),
        ("lies in the site's folder", site / "out", out),
        ("both the backup and the key", out, out),
    ]:
        with pytest.raises(TallycamError, match=cause):
            tallycam.backup(to, key=key)
    assert notes.read_text() == "mine" and not out.exists()
    with pytest.raises(FileError, match="holds no site"):
        tallycam.backup(out, key=tmp_path / "key", site=tmp_path / "mistyped")


@only_sqlite
def test_a_site_moves_to_postgresql_in_its_own_folder(saved, faces, database, postgresql, postgresql_url, monkeypatch):
    running = Site()
    with running.writing() as db:
        tokens.issue(db, "kiosk", None, "stolen")
    tallycam.backup(saved.file)
    database.run("DELETE FROM tokens")
    (database.site / "tallycam.db-damaged").write_text("left by a restore that was killed")
    tallycam.forget("a")
    saved.erasures.unlink()
    monkeypatch.setenv("TALLYCAM_DATABASE_URL", postgresql_url)
    with pytest.raises(FileError, match="To move there"):
        Site()
    tallycam.restore(saved.file, replace=True)
    monkeypatch.delenv("TALLYCAM_DATABASE_URL")
    with pytest.raises(FileError, match="cannot be"):
        set_person("lost", add=True, site=running)
    faces.enrol("d")
    assert faces.enrolled() == "bcd" and not list(database.site.glob("tallycam.db*"))
    assert postgresql.run("SELECT count(*) FROM marks", postgresql_url) == [(2,)]
    assert not postgresql.run("SELECT * FROM tokens", postgresql_url)


@settings(max_examples=25)
@given(st.lists(st.binary(max_size=40), max_size=3), st.data())
def test_files_come_back_whole_or_not_at_all(tmp_path_factory, contents, data):
    folder, vault = tmp_path_factory.mktemp("archive"), Vault(Path("key"), bytes(32))
    files = [(f"{number}.db" if number % 2 else f"a/{number}", folder / str(number)) for number in range(len(contents))]
    for (_, path), content in zip(files, contents, strict=True):
        path.write_bytes(content)
    archive.pack(
        folder / "backup",
        archive.BackupHeader(key_check=vault.make_key_check(), made_at=now()),
        vault,
        files,
        ignore_progress,
    )
    names = archive.unpack(folder / "backup", vault, folder / "out", ignore_progress)
    assert [(folder / "out" / name).read_bytes() for name in names] == contents
    shutil.rmtree(folder / "out", ignore_errors=True)
    whole = (folder / "backup").read_bytes()
    at = data.draw(st.integers(0, len(whole) - 1))
    (folder / "backup").write_bytes(whole[:at] + whole[at + 1 :])
    with pytest.raises(FileError):
        archive.unpack(folder / "backup", vault, folder / "out", ignore_progress)
