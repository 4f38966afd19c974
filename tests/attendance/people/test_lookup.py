"""Codes and ids that are typed in another case."""

import pytest

import tallycam
from tallycam import TallycamError
from tallycam.attendance.enrolment.eligibility import Eligibility
from tallycam.attendance.people.courses import set_course
from tallycam.attendance.people.details import set_person
from tallycam.attendance.people.places import add_room, set_campus
from tallycam.store.changes import reading
from tests.support.databases import only_sqlite


def test_another_case_makes_no_second_course_campus_or_room(register, stored):
    for course, campus, room in (("ÖKO101", "North", "A1"), ("öko101", "NORTH", "a1")):
        set_campus(campus)
        add_room(room, campus)
        set_course(course, title=course)
        register.course("ab", course)
    register.call("2021-03-01T09:00", "a", course="Öko101")
    assert register.grid("ÖKO101") == {"a": "P", "b": "A"}
    assert [stored(table, "code") for table in ("courses", "campuses", "rooms")] == [
        [("ÖKO101",)],
        [("North",)],
        [("A1",)],
    ]


@only_sqlite
def test_a_site_that_has_both_keeps_them_apart(register, database):
    register.course("a", "BIO101")
    database.run("INSERT INTO courses (code, has_roster) VALUES ('bio101', 0)")
    register.course("b", "bio101")
    assert [list(register.grid(code)) for code in ("BIO101", "bio101")] == [["a"], ["b"]]
    for third in (lambda: set_course("Bio101"), lambda: register.course("c", "Bio101")):
        with pytest.raises(TallycamError, match="only in case"):
            third()


@only_sqlite
def test_an_id_in_another_case_makes_no_second_person_unseen(register):
    set_person("Ada", add=True)
    with reading(None) as db:
        admission = Eligibility(db, None)
    assert [admission.resolve_id(name) for name in ("Ada", "bo", "bo")] == ["Ada", "bo", "bo"]
    for second in (
        lambda: admission.resolve_id("ada"),
        lambda: admission.resolve_id("BO"),
        lambda: set_person("ADA", add=True),
        lambda: register.course(["Ada", "ada"]),
        lambda: register.course(["cy", "Cy"]),
    ):
        with pytest.raises(TallycamError, match="only in case"):
            second()
    set_person("Ada", new_id="ada")
    two = register.file("id,name\nxQ,Di One\nXq,Ed Two")
    assert "Xq beside xQ" in tallycam.import_roster(two, course="C").notices[0]
    assert not tallycam.import_roster(two, course="C").notices


@only_sqlite
@pytest.mark.slow
def test_enrolling_into_a_course_spelt_with_a_space_makes_no_second_one(register, studio, stored, tmp_path):
    register.course("a", "BIO101")
    assert tallycam.enroll(studio.portraits(tmp_path / "photos", "a"), consent="Form", course="BIO 101").enrolled
    assert stored("courses", "code") == [("BIO101",)]
