"""Portraits as they arrive: in a ZIP, and named by more than an id."""

import zipfile
from pathlib import Path

import pytest

import tallycam
from tallycam import FileError, TallycamError
from tallycam.attendance.enrolment.eligibility import Eligibility, UnclearNameError
from tallycam.attendance.enrolment.portrait_files import PortraitFile
from tallycam.attendance.people.details import set_person
from tallycam.store.changes import reading
from tests.support.loopback import at_terminal

ROSTER = """id,name,email
s0108,Síle O'Brien,sile.obrien@school.example
s0109,Tom O'Brien,tom@school.example
s0110,Ann Lee,shared@school.example
s0111,Ann Lee,shared@school.example
2026-17,王芳,
7,Bo van Berg,
"""
pytestmark = pytest.mark.parametrize("database", ["sqlite"], indirect=True)


def identify(names, course="C"):
    """Each name's id, the ids that are asked about, or None if it is refused. A folder that ends in ! is a ZIP's."""
    with reading(None) as db:
        eligibility, found = Eligibility(db, course), {}
    for name in names:
        folder, _, stem = name.rpartition("/")
        place = {"wrapper": folder[:-1]} if folder.endswith("!") else {"folder": folder or None}
        try:
            found[name] = eligibility.identify(PortraitFile(Path(f"{stem}.jpg"), **place))
        except UnclearNameError as error:
            found[name] = [person.code for person in error.candidates]
        except TallycamError:
            found[name] = None
    return found


def test_a_name_is_matched_asked_about_or_refused(register):
    tallycam.import_roster(register.file(ROSTER), course="C")
    expected = {
        "s0108_OBrien": "s0108",
        "O_Brien, Sile (S0108)": "s0108",
        "s0109-TomOBrien-2": "s0109",
        "s0110 photo (7)": "s0110",
        "2026-17_王芳": "2026-17",
        "007_vanBerg": "7",
        "Sile.OBrien@school.example": "s0108",
        "tom@school.example (1)": "s0109",
        "OBrien_Tom": "s0109",
        "Year 7/s0108_OBrien": "s0108",
        "Year 7!/7": "7",
        "s0109_Tom/7": "s0109",
        "s0109!/7": "s0109",
        "portraits!/7": "7",
        "OBrien": ["s0108", "s0109"],
        "Ann Lee": ["s0110", "s0111"],
        "Berg": ["7"],
        "shared@school.example": ["s0110", "s0111"],
        "tom@elsewhere.example": ["s0109"],
        "s0108_Tom_OBrien": ["s0108", "s0109"],
        "s0999_Tom_OBrien": ["s0109"],
        "s0108_s0109": ["s0108", "s0109"],
        "IMG_0007": ["7"],
        "s0999!/7": ["7"],
        "s0999/7": None,
        "s01080_Smith": None,
        "zed@school.example": None,
    }
    assert identify(expected) == expected


def test_without_a_roster_only_a_name_that_fits_nobody_is_a_new_person(register):
    set_person("s1", add=True, name="Ada Abara", email="ada@school.example")
    set_person("s2", add=True)
    expected = {
        "s1_Abara": "s1",
        "ada@school.example": "s1",
        "s1_2": ["s1"],
        "Abara": ["s1"],
        "s2_3": "s2_3",
        "bo": "bo",
    }
    assert identify(expected, None) == expected


@pytest.fixture
def archive(register, studio, tmp_path):
    tallycam.import_roster(register.file(ROSTER), course="C")
    names = ["s0108_OBrien", "tom@school.example", "Ann Lee"]
    with zipfile.ZipFile(tmp_path / "photos.zip", "w") as packed:
        for file in studio.portraits(tmp_path / "portraits", "abc", names).iterdir():
            packed.write(file, f"Year 7/{file.name}")
            packed.writestr(f"__MACOSX/Year 7/._{file.name}", "resource fork")
        packed.writestr("Year 7/7.png", "no picture")
    return tmp_path / "photos.zip"


@pytest.mark.slow
def test_a_zip_is_enrolled_and_its_questions_answered(archive, faces):
    result = tallycam.enroll(archive, consent="Form", course="C")
    unclear = archive / "Year 7/Ann Lee.png"
    assert sorted(result.enrolled) == ["s0108", "s0109"] and list(result.questions) == [unclear]
    assert {error.path for error in result.refused} == {unclear, archive / "Year 7/7.png"}
    assert tallycam.enroll(archive, consent="Form", only={unclear: "s0111"}).enrolled == {"s0111": 1}
    assert len(faces.people()) == 6
    archive.write_bytes(archive.read_bytes()[:-100])
    with pytest.raises(FileError, match="cannot be unpacked"):
        tallycam.enroll(archive, consent="Form")


@pytest.mark.slow
def test_a_terminal_is_asked(archive, faces):
    status, shown = at_terminal("-m", "tallycam", "enroll", archive, "--consent", "Form", typed="s0110\n\n\n")
    assert status == 0 and "Ann Lee (s0111)" in shown and "People enrolled: 3. Files used: 3 of 4." in shown
    assert faces.enrolled() == "s0108s0109s0110"
