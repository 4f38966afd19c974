import pytest

import tallycam
from tallycam import FileError, TallycamError
from tallycam.admin import people
from tallycam.attendance.enrolment.consent import give_consent
from tallycam.attendance.enrolment.purposes import parse_purpose_wording
from tallycam.attendance.people.details import set_person
from tallycam.attendance.people.lookup import find_course, read_members
from tallycam.attendance.people.merge import merge_people
from tallycam.live import config
from tallycam.live.config import find_camera
from tallycam.store.site import Site
from tests.support.databases import only_sqlite

pytestmark = only_sqlite


@pytest.fixture(autouse=True)
def _door(register, site):
    register.course("abc")
    (site / "cameras.toml").write_text('[cameras.lab]\nsource = "usb:0"\nrole = "door"\nallow = ["a", "b"]\n')


def test_the_id_is_off_the_doors_before_the_person_is_erased(monkeypatch):
    lists = []
    monkeypatch.setattr(people, "erase_in_turns", lambda *_: lists.append(find_camera("lab").allow))
    assert tallycam.forget("a") == ["lab"] and lists == [("b",)]


def test_the_id_is_off_the_doors_before_a_merge_and_stays_if_that_is_refused(monkeypatch):
    lists = []
    monkeypatch.setattr(people, "merge_people", lambda *_, **__: lists.append(find_camera("lab").allow))
    with pytest.raises(TallycamError, match="Nobody"):
        people.merge("b", "mistyped")
    assert people.merge("a", "c") == ["lab"] and lists == [("b",)]


def test_a_merge_or_a_new_id_that_was_interrupted_is_finished_by_running_it_again():
    merge_people("a", "c")
    set_person("b", new_id="z")
    for again in (lambda: people.merge("a", "c"), lambda: people.change_person("b", new_id="z")):
        with pytest.raises(TallycamError, match="now off the list of lab"):
            again()
    assert find_camera("lab").allow == ()


def test_a_roster_that_changes_an_id_takes_the_old_one_off_the_doors(database, tmp_path):
    database.run("UPDATE people SET code = '41', canvas_id = '41', name = 'Ada Abara' WHERE code = 'b'")
    config.change_camera("lab", {"allow": ["a", "41"]})
    roster = tmp_path / "canvas.csv"
    roster.write_text("Student,ID,SIS User ID,SIS Login ID,Section\nAda Abara,41,s41,ada,C\n")
    for dry_run, allowed in ((True, ("a", "41")), (False, ("a",))):
        changes = tallycam.import_roster(roster, course="C", drop=False, dry_run=dry_run)
        assert changes.freed_ids == ["41"] and "door lab" in changes.notices[-1]
        assert find_camera("lab").allow == allowed


def test_a_damaged_cameras_file_does_not_hold_up_an_erasure(site, database):
    (site / "cameras.toml").write_text("[cameras")
    with pytest.raises(FileError, match="not valid TOML"):
        tallycam.forget("a")
    assert database.run("SELECT code FROM people ORDER BY code") == [("b",), ("c",)]


def test_words_about_doors_are_no_consent_to_attendance(command, database):
    assert (
        "not understood" in command("consent", "give", "a", "--note", "x", "--purpose", "door access", fails=True).err
    )
    give_consent(["a", "b", "c"], tallycam.Consent("Form"))
    for number, stored in enumerate(["Door access", "Our outdoor register", "Attendance and doors"], 1):
        database.run(f"UPDATE consents SET purpose = '{stored}' WHERE id = {number}")
    with Site().reading() as db:
        roster = read_members(db, find_course(db, "C").id, None)
    assert [code for code, member in roster.items() if member.by_hand] == ["a"]


def test_a_forms_own_words_are_taken_only_if_they_plainly_mean_attendance():
    for words in ("Recording attendance at outdoor lessons", "Attendance: Anwesenheit im Unterricht"):
        assert parse_purpose_wording(words) == words
    for words in ("Attendance and doors", "Library loans, not attendance", "Don't take attendance", "Zutritt"):
        with pytest.raises(TallycamError, match="not understood"):
            parse_purpose_wording(words)
