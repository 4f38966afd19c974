"""A restore gives back no access and no consent that has been taken away since the backup."""

import json
import subprocess
import sys
from datetime import date, timedelta

import numpy as np
import pytest
from argon2 import PasswordHasher

import tallycam
from tallycam import Consent, FileError
from tallycam.admin import accounts, campus_boxes, tokens
from tallycam.attendance.enrolment.consent import give_consent
from tallycam.attendance.people.courses import delete_course, set_course
from tallycam.attendance.people.details import link_twins, set_person
from tallycam.attendance.people.lookup import find_course, read_members
from tallycam.attendance.people.places import add_room
from tallycam.attendance.policy import change_setting, read_settings
from tallycam.live.config import find_camera, read_config, remove_camera, remove_from_doors
from tallycam.live.door.approval import approve_photos, load_approved_gallery, update_approvals
from tallycam.store.changes import changing
from tallycam.store.lesson_templates import add_lesson_templates
from tallycam.store.site import Site
from tallycam.store.templates import load_gallery
from tests.support import people
from tests.support.databases import only_sqlite

pytestmark = pytest.mark.slow

OLD, NEW = "the old password", "the new password"
CAMERAS = """# Our doors
[cameras.lab]
source = "usb:0"
role = "door"
allow = ["a", "b", "d"]

[cameras.store]
source = "usb:1"
role = "door"
allow = ["b"]
"""
WEBHOOK = '[webhook]\nurl = "http://192.0.2.1/"\nsecret = "a secret that has leaked"\n'
KILLED_BACKUP = """
import os, signal, sys, tallycam
tallycam.backup(sys.argv[1], progress=lambda *_: os.kill(os.getpid(), signal.SIGKILL))
"""


def add_account(name, role, courses=""):
    return accounts.accept_link(Site(), accounts.add_account(name, role, courses).partition("=")[2], "", OLD)


def roles(site=None):
    return {row["name"]: (row["role"], "".join(row["courses"])) for row in accounts.list_accounts(site=site)}


def by_hand(site=None):
    with Site.open(site).reading() as db:
        return "".join(
            code for code, member in read_members(db, find_course(db, "C").id, None).items() if member.by_hand
        )


def admitted(door):
    with (site := Site()).reading() as db:
        return "".join(load_approved_gallery(db, site.vault, find_camera(door))[0].people)


@pytest.fixture
def saved(register, faces, site, tmp_path, monkeypatch):
    monkeypatch.setattr(accounts, "_HASHER", PasswordHasher(1, 8, 1))
    register.course("abcde")
    register.course("e", "D")
    faces.enrol("abcde", purpose="both")
    (site / "cameras.toml").write_text(CAMERAS + WEBHOOK)
    with (opened := Site()).writing() as db:
        update_approvals(db, opened.vault, find_camera("lab"))
    for name in ("head", "gone", "demoted"):
        add_account(name, "admin")
    add_account("teacher", "teacher", "CD")
    return lambda name="backup": tallycam.backup(tmp_path / "backups" / name, key=tmp_path / "key")


@pytest.mark.parametrize("loss", ["nothing", "machine"])
def test_what_was_taken_away_stays_away(saved, faces, site, loss, monkeypatch, tmp_path, command):
    for room in ("A1", "A2"):
        add_room(room)
    boxes = {name: campus_boxes.set_box(name, ["A1", "A2"], door_people="ab", add=True) for name in ("north", "stolen")}
    with changing(None, None) as change:
        leaked, kept = (tokens.issue(change.db, "api", number) for number in (1, 4))
    session, backup = accounts.sign_in(Site(), "teacher", OLD), saved()

    accounts.remove_account("gone")
    accounts.set_role("demoted", "analyst")
    accounts.set_role("teacher", "teacher", "D")
    accounts.change_password(Site(), "head", OLD, NEW)
    campus_boxes.remove_box("stolen")
    campus_boxes.set_box("north", ["A2"], door_people="b", lease_hours=2)
    give_consent(["b"], Consent("No more roll calls", purpose="doors"))
    give_consent(["d"], Consent("No more doors", purpose="attendance"))
    give_consent(["e"], Consent("A shorter time", until=date.today() + timedelta(days=3)))
    with changing(None, None) as change:
        link_twins(change.db, ["a", "e"])
    set_person("c", by_hand="on request")
    change_setting("crop-days", "0")
    (site / "cameras.toml").write_text(CAMERAS)
    remove_camera("store")
    remove_from_doors("a")

    if loss == "machine":
        monkeypatch.delenv("TALLYCAM_DATABASE_URL", raising=False)
        monkeypatch.setenv("TALLYCAM_SITE", str(tmp_path / "new"))
    said = command("restore", backup.file, "--key", backup.key, "--yes").err
    assert "Accounts that stay removed: gone." in said and "off the door lab: a." in said
    assert "marked as twins: a, e." in said and read_settings().crop_days == 0
    opened = Site()
    assert roles() == {"demoted": ("analyst", ""), "head": ("admin", ""), "teacher": ("teacher", "D")}
    assert accounts.sign_in(opened, "head", NEW) and not accounts.sign_in(opened, "head", OLD)
    secrets = {"leaked": leaked, "kept": kept, "session": session, **boxes}
    valid = [name for name, secret in secrets.items() if accounts.authenticate(opened, secret, "api", "box", "session")]
    assert valid == ["kept", "north"]
    assert [(box.rooms, box.people, box.lease_hours) for box in campus_boxes.list_boxes()] == [(["A2"], ["b"], 2)]
    assert (by_hand(), admitted("lab"), faces.enrolled()) == ("bc", "b", "abcde")
    assert (find_camera("lab").allow, find_camera("store").allow, read_config().webhook) == (("b", "d"), (), None)
    with opened.reading() as db:
        last_day = db.exec_driver_sql("SELECT last_day FROM consents WHERE note = 'A shorter time'").scalar_one()
    assert str(last_day) == str(date.today() + timedelta(days=3))
    assert not any(word in backup.erasures.read_text() for word in ("teacher", "request", "usb:0"))


@only_sqlite
def test_the_admin_who_followed_those_of_the_backup_can_sign_in(saved):
    accounts.add_account("invited", "admin")
    backup = saved()
    add_account("successor", "admin")
    for name in ("head", "gone", "demoted"):
        accounts.remove_account(name)
    tallycam.restore(backup.file, replace=True)
    assert sorted(roles()) == ["invited", "successor", "teacher"] and accounts.sign_in(Site(), "successor", OLD)


@only_sqlite
def test_a_course_that_was_renamed_or_deleted_goes_back_only_to_those_who_were_not_taken_off_it(saved):
    add_account("stayed", "teacher", "CD")
    with changing(None, None) as change:
        kiosk = tokens.issue(change.db, "kiosk", None, "Hall", {"course": "C"})
    backup = saved()
    accounts.set_role("teacher", "teacher", "")
    set_course("C", new_code="X")
    delete_course("D")
    tallycam.restore(backup.file, replace=True)
    assert (roles()["teacher"], roles()["stayed"]) == (("teacher", ""), ("teacher", "CD"))
    assert accounts.authenticate(Site(), kiosk, "kiosk").place == {"course": "C"}


@only_sqlite
def test_a_third_twin_stays_linked_to_the_first_two(saved, database):
    with changing(None, None) as change:
        link_twins(change.db, ["a", "b"])
    backup = saved()
    with changing(None, None) as change:
        link_twins(change.db, ["b", "c"])
    tallycam.restore(backup.file, replace=True)
    assert database.run("SELECT count(twins), count(DISTINCT twins) FROM people") == [(3, 1)]


def test_what_was_learned_from_lessons_stays_erased(saved, register, database):
    number = register.call("2021-03-01T09:00", "abcd")
    with changing(None, None) as change:
        add_lesson_templates(change.db, change.vault, number, dict.fromkeys((1, 2, 3, 4), np.ones(128)), None)
    backup = saved()
    give_consent(["a", "b"], Consent("No learning", learning=False))
    give_consent(["b"], Consent("Learning again", learning=True))
    give_consent(["c"], Consent("Renewed"))
    tallycam.restore(backup.file, replace=True)
    assert database.run("SELECT person_id FROM lesson_templates ORDER BY 1") == [(3,), (4,)]
    assert database.run("SELECT person_id FROM consents WHERE ended_at IS NULL AND NOT learning") == [(1,)]
    change_setting("lesson-templates", "0")
    tallycam.restore(backup.file, replace=True)
    assert not database.run("SELECT * FROM lesson_templates") and read_settings().lesson_templates == 0


@only_sqlite
def test_a_photo_that_a_door_no_longer_trusts_is_not_trusted_again(saved, faces, database):
    backup = saved()
    database.run("DELETE FROM templates WHERE id = 1")
    faces.enrol("a", level=2)
    approve_photos("lab", ["a"])
    tallycam.restore(backup.file, replace=True)
    assert admitted("lab") == "bd"


@pytest.mark.parametrize("loss", ["nothing", "database"])
@only_sqlite
def test_a_replaced_photo_stays_dropped_unless_it_was_enrolled_again(site, database, tmp_path, loss):
    def gallery():
        with (opened := Site()).reading() as db:
            return "".join(load_gallery(db, opened.vault).people)

    def enrol(**faces):
        people.enroll_named(tmp_path, faces, replace=True)

    enrol(a=0, b=1, c=2, d=3)
    (site / "cameras.toml").write_text(CAMERAS)
    give_consent(list("abcd"), Consent("Form", purpose="both"))
    with (opened := Site()).writing() as db:
        update_approvals(db, opened.vault, find_camera("lab"))
    first = tallycam.backup(tmp_path / "backups" / "first", key=tmp_path / "key")
    enrol(a=4, b=1, c=5, d=6)
    enrol(c=0, d=3)  # The first photo of a was really of c.
    second = tallycam.backup(tmp_path / "backups" / "second")
    if loss == "database":
        (site / "tallycam.db").write_bytes(b"damaged")
    kept = tallycam.restore(first.file, replace=True).later_changes
    assert (gallery(), admitted("lab")) == ("bd", "bd") and ["a", "c"] in kept.values()
    accounts.add_account("later", "admin")
    tallycam.restore(first.file, replace=True)
    assert gallery() == "bd"
    tallycam.restore(second.file, replace=True)
    assert gallery() == "abcd"


@only_sqlite
def test_restoring_too_old_a_backup_first_loses_nothing_of_the_right_one(saved, site):
    older = saved("older")
    add_account("newer", "registrar")
    give_consent(["a"], Consent("Form", purpose="doors"))
    (site / "cameras.toml").write_text(CAMERAS.replace('"d"]', '"d", "e"]'))
    right = saved("right")
    accounts.remove_account("gone")
    tallycam.restore(older.file, replace=True)
    assert "newer" not in roles()
    tallycam.restore(right.file, replace=True)
    assert (sorted(roles()), by_hand()) == (["demoted", "head", "newer", "teacher"], "a")
    assert find_camera("lab").allow == ("a", "b", "d", "e") and "# Our doors" in (site / "cameras.toml").read_text()


@only_sqlite
def test_a_consent_that_was_widened_and_narrowed_again_stays_narrow_through_two_restores(saved):
    give_consent(["a"], Consent("Form", purpose="doors"))
    narrow = saved("narrow")
    give_consent(["a"], Consent("Form", purpose="both"))
    wide = saved("wide")
    give_consent(["a"], Consent("Form", purpose="doors"))
    tallycam.restore(narrow.file, replace=True)
    accounts.remove_account("gone")
    tallycam.restore(wide.file, replace=True)
    assert by_hand() == "a"


@only_sqlite
def test_an_older_copy_of_the_site_has_no_say_over_a_newer_backup(saved, site, tmp_path):
    older, trial = saved("older"), tmp_path / "trial"
    tallycam.restore(older.file, key=older.key, site=trial)
    add_account("newer", "registrar")
    accounts.change_password(Site(), "head", OLD, NEW)
    (site / "cameras.toml").write_text(CAMERAS.replace('"d"]', '"d", "e"]'))
    alone = saved("newer").file.rename(tmp_path / "alone")
    assert tallycam.restore(alone, site=trial, replace=True).later_changes == {}
    assert "newer" in roles(trial) and accounts.sign_in(Site(trial), "head", NEW)
    assert "e" in find_camera("lab", site=trial).allow


@only_sqlite
def test_a_damaged_cameras_file_takes_nobody_off_and_brings_nobody_back(saved, site):
    backup = saved()
    remove_from_doors("a")
    (site / "cameras.toml").write_text("[cameras")
    Site()
    (site / "tallycam.db").write_text("damaged")
    tallycam.restore(backup.file, replace=True)
    assert find_camera("lab").allow == ("b", "d")


@only_sqlite
def test_a_list_with_a_damaged_record_is_refused_and_one_without_is_named(saved, tmp_path):
    backup = saved()
    listed = json.loads(backup.erasures.read_text())
    backup.erasures.write_text(json.dumps(listed | {"access": listed["access"][4:]}))
    with pytest.raises(FileError, match="is damaged"):
        tallycam.restore(backup.file, key=backup.key, site=tmp_path / "new")
    backup.erasures.write_text(json.dumps(listed | {"access": ""}))
    assert "Take away again" in " ".join(tallycam.restore(backup.file, key=backup.key, site=tmp_path / "new").notices)


@only_sqlite
def test_a_backup_that_was_killed_leaves_no_draft(saved):
    folder = saved().file.parent
    assert subprocess.run([sys.executable, "-c", KILLED_BACKUP, folder], check=False).returncode == -9
    assert list(folder.glob(".draft*"))
    Site()
    assert not list(folder.glob(".draft*"))
