import json
import zipfile
from datetime import date, timedelta

import pytest

import tallycam
from tallycam import Consent, TallycamError
from tallycam.attendance.enrolment.consent import give_consent, read_withdrawn_ids
from tallycam.attendance.people.merge import merge_people
from tallycam.attendance.reports.lists import change_log, consent_list
from tallycam.attendance.reports.personal_data import consent_form, export_person
from tallycam.store.site import Site
from tallycam.store.templates import write_learned
from tests.support.databases import only_sqlite

AT = "2021-03-01T09:00"
TODAY = date.today()


@pytest.fixture
def traces(enrolled, stored, database):
    """Gives those of the sealed values, as they were at the start, of which any piece is in the site's files."""
    enrolled.call(AT, "a")
    opened = Site()
    with opened.writing() as db:
        write_learned(db, opened.vault, "siamese", b"weights" * 2000)
    sealed = [
        *stored("templates", "sealed_template, sealed_crop")[0],
        stored("crops", "sealed")[0][0],
        stored("learned", "sealed")[0][0],
    ]

    def left():
        content = database.content()
        return [
            value for value in sealed if any(value[at : at + 16] in content for at in range(0, len(value) - 16, 200))
        ]

    assert left() == sealed
    return left


def test_withdrawal_erases_the_face_and_keeps_the_marks(enrolled, traces):
    tallycam.withdraw_consent("a", by="Registrar")
    assert traces() == []
    assert enrolled.marks(AT)["a"] == "present"
    assert consent_list("a").table.rows[0][3] == "withdrawn"


def test_expiry_runs_when_the_site_is_opened(enrolled, traces, days_pass, stored):
    give_consent("a", Consent("Short form", until=TODAY + timedelta(days=3)))
    days_pass(2)
    Site()
    assert len(traces()) == 4
    days_pass(5)
    Site()
    assert traces() == [] and len(stored("templates")) == 3
    assert enrolled.marks(AT)["a"] == "present"
    assert change_log(person="a").table.rows[-1][-1] == "expired; face data erased"


def test_renewal_keeps_the_face(enrolled, days_pass, stored):
    days_pass(300)
    give_consent("a", Consent("New form", given_by="A guardian", purpose="attendance"))
    days_pass(400)
    Site()
    assert len(stored("templates")) == 1
    assert [tuple(row[2:4]) for row in consent_list("a").table.rows] == [
        ("themselves", "renewed"),
        ("A guardian", "active"),
    ]


def test_the_old_folder_does_not_bring_back_someone_who_withdrew(enrolled, studio, tmp_path):
    tallycam.withdraw_consent("a")
    folder = studio.portraits(tmp_path / "portraits", "ab")
    assert "withdrew consent" in tallycam.enroll(folder, consent="Form").refused[0].reason
    give_consent("a", Consent("Asked again"))
    assert "a" in tallycam.enroll(folder, consent="Asked again").enrolled


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ({"until": "2001-01-01"}, "ran out"),
        ({"until": "2199-01-01"}, "three years"),
        ({"given_on": "2199-01-01"}, "still to come"),
    ],
)
def test_impossible_terms(register, terms, cause):
    register.course("a")
    with pytest.raises(TallycamError, match=cause):
        give_consent("a", Consent("Form", **terms))


def test_the_form_has_a_page_for_each_member(register):
    tallycam.import_roster(register.file("id,name\na,<Ada>\nb,Ben"), course="C")
    html = consent_form(course="C", organisation="Example College")
    assert html.count("<article>") == 2 and "&lt;Ada&gt;" in html and "for 365 days" in html
    assert consent_form().count("<article>") == 1
    forms = [consent_form(purpose=purpose) for purpose in (None, "doors", "both")]
    assert [("mark you present" in form, "to let you in" in form) for form in forms] == [(1, 0), (0, 1), (1, 1)]


def test_a_persons_data_is_theirs_alone(enrolled, tmp_path):
    enrolled.call(AT, "ab")
    enrolled.call("2021-03-08T09:00", review="a")
    export_person("a", tmp_path / "a.zip")
    archive = zipfile.ZipFile(tmp_path / "a.zip")
    assert archive.namelist() == [
        "data.html",
        "data.json",
        "portraits/1.jpg",
        "portraits/1.float32",
        "crops/roll-call-1.jpg",
    ]
    tables = json.loads(archive.read("data.json"))["tables"]
    assert [row["Mark"] for row in tables["Marks"]] == ["present", "review"] and tables["Consents"][0]["Note"] == "Form"
    assert {row["Person"] for row in tables["Log"]} == {"a"}
    assert (tmp_path / "a.zip").stat().st_mode & 0o077 == 0


@pytest.mark.slow
@only_sqlite
def test_a_face_given_for_doors_is_in_no_roll_call(enrolled, studio, tmp_path):
    room = studio.room(tmp_path / "room.jpg", "abc")
    give_consent("a", Consent("Door form", purpose="doors"))
    give_consent("a", Consent("Renewed"))
    for roll in (tallycam.roll(room), tallycam.roll(room, course="C", at=AT)):
        assert (roll.present, roll.by_hand, roll.absent) == (["b", "c"], ["a"], ["d"])
    give_consent("a", Consent("Second form", purpose="both"))
    assert tallycam.roll(room).present == ["a", "b", "c"]


def test_a_withdrawal_outlasts_a_merge_with_a_lapsed_record(register, days_pass):
    register.course(["old", "new"])
    give_consent("old", Consent("Form"))
    give_consent("new", Consent("Form", until=TODAY + timedelta(days=1)))
    tallycam.withdraw_consent("old")
    days_pass(5)
    merge_people("old", "new")
    with Site().reading() as db:
        assert read_withdrawn_ids(db) == {"new"}
