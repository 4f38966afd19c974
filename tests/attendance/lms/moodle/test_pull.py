import pytest

import tallycam
from tallycam import OutdatedPreviewError, Reading, TallycamError, UnknownStatusError, WouldDropError
from tallycam.attendance.lms.moodle import service
from tallycam.attendance.lms.moodle.pull import pull_moodle
from tallycam.attendance.policy import change_setting
from tallycam.attendance.reports.lists import roster_list
from tests.support.databases import only_sqlite
from tests.support.moodle import Reply, lose_answer, refuse

pytestmark = pytest.mark.slow


def members():
    return [row[0] for row in roster_list("C").table.rows]


@pytest.fixture
def paged(linked, moodle, monkeypatch):
    """C has 23 students, on four pages."""
    monkeypatch.setattr(service, "PAGE_SIZE", 8)
    monkeypatch.setattr(service, "PAGE_OVERLAP", 2)
    users = [moodle.enrol(linked.course, f"s{number:02}", f"Student {number}") for number in range(20)]
    assert len(pull_moodle("C").joined) == 20
    return users


def test_students_and_groups_come_through_the_preview(linked, moodle, stored):
    linked.a.groups, linked.c.is_active = ("Lab 1, north", "Seminar A"), False
    moodle.enrol(linked.course, "d", "芳 王", groups=("Lab 2",), roles=("mentor", "student"))
    moodle.enrol(linked.course, "t1", "Tess Teacher", roles=("editingteacher",))
    preview = pull_moodle("C", dry_run=True)
    assert (preview.joined, preview.dropped, preview.names["d"]) == ([("C", "d")], [("C", "c")], "王芳")
    assert [str(row) for row in preview.skipped] == ["Tess Teacher (t1)"] and members() == ["a", "b", "c"]
    with pytest.raises(WouldDropError):
        pull_moodle("C")
    linked.b.groups = ("Lab 2",)
    with pytest.raises(OutdatedPreviewError):
        pull_moodle("C", drop=True, expect=preview.preview)
    pull_moodle("C", drop=True, expect=pull_moodle("C", dry_run=True).preview)
    assert sorted(stored("course_groups", "name")) == [("Lab 1, north",), ("Lab 2",), ("Seminar A",)]
    assert len(stored("group_members")) == 4
    again = pull_moodle()
    assert not (again.changed or again.joined or again.dropped or any(again.added.values()))


@only_sqlite
def test_an_unknown_role_is_asked_about(linked, moodle):
    moodle.enrol(linked.course, "d", "Di Dean", roles=("auditor",))
    moodle.enrol(linked.course, "e", "Ed Eng", roles=())
    with pytest.raises(UnknownStatusError, match=r"'auditor'.*'no role'"):
        pull_moodle("C")
    assert pull_moodle("C", reading=Reading(include=["auditor"], exclude=["no role"])).joined == [("C", "d")]


@only_sqlite
def test_hidden_id_numbers_drop_and_double_nobody(linked, moodle):
    pull_moodle("C")
    moodle.hidden_fields = {"idnumber"}
    moodle.enrol(linked.course, "d", "Di Dean")
    linked.b.name = "Bo Married"
    changes = pull_moodle("C", drop=True)
    assert members() == ["a", "b", "c"] and not changes.dropped and "Show user identity" in changes.notices[0]
    moodle.hidden_fields |= {"email", "username"}
    with pytest.raises(TallycamError, match=r"Nothing was imported.*Show user identity"):
        pull_moodle("C", drop=True)


@only_sqlite
def test_a_moodle_without_id_numbers_goes_by_usernames(linked, moodle):
    pull_moodle("C")
    moodle.hidden_fields = {"idnumber"}
    newcomer = moodle.enrol(linked.course, "", "Di Dean")
    change_setting("moodle-identity", "username")
    assert pull_moodle("C").joined == [("C", newcomer.username)]


@only_sqlite
def test_an_id_number_that_is_shared_or_anothers_is_not_used(linked, moodle, register):
    tallycam.import_roster(register.file("id,name\nx,Xi Xu"), course="D")
    for code, name in (("a", "Al Other"), ("x", "Yan Young"), ("d", "Di Dean"), ("d", "Dot Dale")):
        moodle.enrol(linked.course, code, name)
    changes = pull_moodle("C", drop=True)
    assert not (changes.joined or changes.dropped) and not {"a", "x"} & {code for code, _ in changes.changed}


@only_sqlite
def test_a_token_that_sees_only_its_own_group_drops_nobody(linked, moodle):
    moodle.hidden_fields, moodle.hidden_users = {"groups"}, {linked.c.id}
    changes = pull_moodle("C", drop=True)
    assert not changes.dropped and "Access all groups" in changes.notices[0]


@only_sqlite
@pytest.mark.parametrize(
    "fault",
    [refuse("nopermissions"), lose_answer, lambda: Reply(status=503), lambda: Reply(b"[]"), lambda: Reply(b"null")],
)
def test_a_failed_page_drops_nobody(paged, moodle, fault):
    moodle.before("enrolled_users", fault, skip=2)
    with pytest.raises(TallycamError):
        pull_moodle("C", drop=True)
    assert len(members()) == 23


@only_sqlite
def test_people_who_leave_between_pages_hide_nobody_else(paged, linked, moodle):
    def unenrol(users):
        return lambda: [linked.course.users.pop(user.id) for user in users]

    moodle.before("enrolled_users", unenrol(paged[:1]), skip=1)
    assert not pull_moodle("C", dry_run=True).dropped
    moodle.before("enrolled_users", unenrol(paged[1:4]), skip=1)
    with pytest.raises(TallycamError, match="changed while"):
        pull_moodle("C", drop=True)


@only_sqlite
def test_a_short_page_is_not_the_last(paged, moodle):
    moodle.hidden_users = {paged[0].id}
    assert pull_moodle("C", dry_run=True).dropped == [("C", "s00")]
