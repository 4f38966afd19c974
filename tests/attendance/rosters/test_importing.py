import json
import shutil

import pytest

import tallycam
from tallycam import FileError
from tallycam.attendance.reports.lists import course_list, roster_list
from tallycam.attendance.rosters.changes import RosterChanges, WouldDropError
from tests.support.rosters import one_roster

NOTHING = RosterChanges({"campuses": [], "courses": [], "people": []})
TABLES = ("people", "courses", "campuses", "memberships", "log", "facts")


def test_it_says_what_it_does_and_can_be_run_twice(register, stored):
    tallycam.import_roster(register.file("id,name,campus,courses\na,Ada,North,C;D\nb,Ben,South,C"))
    path = register.file("id,name,campus,courses\na,Ada Abara,North,C;D\nc,Cy,South,C")
    before = [stored(table) for table in TABLES]
    planned = tallycam.import_roster(path, dry_run=True)
    assert (planned.added["people"], planned.changed) == (["c"], [("a", "name: Ada -> Ada Abara")])
    assert (planned.joined, planned.dropped) == ([("C", "c")], [("C", "b")])
    with pytest.raises(WouldDropError, match=r"Ben \(b\) from C"):
        tallycam.import_roster(path)
    assert [stored(table) for table in TABLES] == before
    assert tallycam.import_roster(path, drop=True) == planned
    after = [stored(table) for table in TABLES]
    assert tallycam.import_roster(path) == NOTHING and [stored(table) for table in TABLES] == after


def test_a_bad_last_line_keeps_the_whole_file_out(register, stored):
    with pytest.raises(FileError, match="line 3"):
        tallycam.import_roster(register.file("id,name\na,Ada\n,Ben"), course="C")
    assert stored("people") == stored("courses") == []


def test_dropping_keeps_marks_and_is_done_once(register):
    register.course("ab")
    register.call("2021-03-01T09:00", "ab")
    assert register.course("a", drop=False).kept == register.course("a", drop=True).dropped == [("C", "b")]
    register.call("2021-03-08T09:00", "a")
    assert register.course("a") == NOTHING
    assert register.grid() == {"a": "PP", "b": "P."}


def test_people_added_by_hand_stay_unless_told(enrolled, command):
    path = enrolled.file("id\na\nb\nc\ne")
    assert json.loads(command("roster", "import", path, "--course", "C", "--json").out)["kept"] == [["C", "d"]]
    assert "d from C" in command("roster", "import", path, "--course", "C", "--yes").out


@pytest.mark.parametrize(("answers", "members"), [([True], "ac"), ([False, True], "abc"), ([False, False], "ab")])
def test_at_a_terminal_it_asks(register, command, monkeypatch, answers, members):
    register.course("ab")
    replies = iter(answers)
    monkeypatch.setattr("tallycam.cli.roster_import.is_interactive", lambda: True)
    monkeypatch.setattr("tallycam.cli.roster_import.confirm", lambda _: next(replies))
    command("roster", "import", register.file("id\na\nc"), "--course", "C", fails=not any(answers))
    assert "".join(register.grid()) == members


def test_ids_that_lost_their_zeros_are_the_same_people(register):
    tallycam.import_roster(register.file("id,name\n007,Ada\n008,Ben"), course="C")
    changes = tallycam.import_roster(register.file("id,name\n7,Ada\n8,Cy"), course="C", drop=False)
    assert changes.added["people"] == ["8"] and "7 as 007" in changes.notices[0]


def test_a_oneroster_set_that_bends_the_spec(register, data, tmp_path):
    tallycam.import_roster(data / "formats/oneroster")
    assert [tuple(row)[:4] for row in course_list().table.rows] == [
        ("class1", "Class 1 title", "School 1", 1),
        ("class2", "Class 2 title", "School 1", 1),
        ("class3", "Class 3 title", "School 2", 1),
    ]
    assert roster_list("class3").table.rows[0][:3] == ["user identifier 2", "ionut2 padurariu", "School 2"]
    assert (
        tallycam.import_roster(shutil.make_archive(tmp_path / "set", "zip", data / "formats", "oneroster")) == NOTHING
    )


@pytest.fixture
def bulk(register):
    return one_roster(
        register,
        "bulk",
        manifest="propertyName,value\noneroster.version,1.2\nfile.enrollments,bulk",
        orgs="sourcedId,name\no1,North\no2,South",
        classes="sourcedId,title,classCode,schoolSourcedId\nk1,Maths,C,o1\nk2,Art,X,o1\nk3,Art,X,o2",
        users="sourcedId,givenName,familyName,identifier,password\nu1,Ada,Abara,a,hunter2\nu2,Ben,Berg,b,\nu3,Tia,Tutor,t,",
        roles="sourcedId,userSourcedId,roleType,role,orgSourcedId\nr1,u1,primary,student,o2\nr2,u2,primary,student,o1\nr3,u3,primary,teacher,o1",
        enrollments="sourcedId,classSourcedId,userSourcedId,role,beginDate,endDate\n"
        "e1,k1,u1,student,2027-03-01,2127-07-01\ne2,k1,u2,student,,\ne3,k1,u3,teacher,,\ne4,k2,u2,student,,",
    )


def test_oneroster_1_2(bulk, database):
    assert tallycam.import_roster(bulk).added == {
        "campuses": ["North", "South"],
        "courses": ["C", "k2", "k3"],
        "people": ["a", "b"],
    }
    assert list(map(str, roster_list("C").table.rows[0][:5])) == ["a", "Ada Abara", "South", "2027-03-01", "2127-06-30"]
    assert b"hunter2" not in database.content()
    assert tallycam.import_roster(bulk) == NOTHING


def test_one_class_of_a_set(bulk):
    assert tallycam.import_roster(bulk, course="k2").joined == [("k2", "b")]


def test_a_delta_touches_only_what_it_names(register, bulk):
    tallycam.import_roster(bulk)
    delta = one_roster(
        register,
        "delta",
        users="sourcedId,status,givenName,familyName,identifier\nu1,active,Ada,Abara,a2",
        enrollments="sourcedId,status,classSourcedId,userSourcedId,role\ne5,active,k2,u1,student\ne2,tobedeleted,k1,u2,student",
    )
    changes = tallycam.import_roster(delta, drop=True)
    assert (changes.changed, changes.joined, changes.dropped) == ([("a2", "id: a -> a2")], [("k2", "a2")], [("C", "b")])
    assert tallycam.import_roster(delta) == NOTHING
    leaver = one_roster(register, "leaver", users="sourcedId,status\nu1,tobedeleted")
    assert sorted(tallycam.import_roster(leaver, drop=True).dropped) == [("C", "a2"), ("k2", "a2")]


def test_an_unknown_reference_names_its_line(register, bulk, stored):
    register.file("sourcedId,classSourcedId,userSourcedId,role\ne1,k1,u9,student", "bulk/enrollments.csv")
    with pytest.raises(FileError, match=r"enrollments\.csv: line 2: the user 'u9'"):
        tallycam.import_roster(bulk)
    assert stored("people") == []


def test_someone_may_get_a_new_id_and_leave_one_class_at_once(register, bulk):
    tallycam.import_roster(bulk)
    delta = one_roster(
        register,
        "delta",
        classes="sourcedId,classCode\nk1,C",
        users="sourcedId,identifier\nu2,b2",
        enrollments="sourcedId,status,classSourcedId,userSourcedId\ne2,tobedeleted,k1,u2",
    )
    assert tallycam.import_roster(delta, course="C", drop=True).dropped == [("C", "b2")]


@pytest.mark.parametrize(
    ("users", "cause"),
    [
        ("u1,a,student\nu1,z,student", "line 3: an earlier line has the sourcedId u1"),
        ("u\0x,z,student", "cannot be used as the sourcedId"),
        (",z,student", "cannot be used as the sourcedId"),
        ("u1,a2,student\nu9,a,student", "each could be this site's a"),
    ],
)
def test_two_people_are_never_taken_for_one(register, bulk, users, cause):
    tallycam.import_roster(bulk)
    with pytest.raises(tallycam.TallycamError, match=cause):
        tallycam.import_roster(one_roster(register, "delta", users=f"sourcedId,identifier,role\n{users}"))


def test_a_class_whose_code_is_anothers_sourced_id_stays_apart(register):
    files = one_roster(register, "set", classes="sourcedId,classCode\nk1,k2\nk2,")
    assert tallycam.import_roster(files).added["courses"] == ["k1", "k2"]


def test_an_unknown_role_is_not_passed_over_in_silence(register, bulk):
    register.file(
        "sourcedId,classSourcedId,userSourcedId,role\ne1,k1,u1,Student.\ne2,k1,u2,auditor", "bulk/enrollments.csv"
    )
    with pytest.raises(tallycam.UnknownStatusError, match=r"the role 'auditor' \(Ben Berg \(b\)\)"):
        tallycam.import_roster(bulk)
    assert tallycam.import_roster(bulk, reading=tallycam.Reading(exclude=["Auditor"])).joined == [("C", "a")]
