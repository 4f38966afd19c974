import pytest

import tallycam
from tallycam import TallycamError
from tallycam.attendance.lms.moodle.overview import moodle_status
from tallycam.attendance.lms.moodle.pull import pull_moodle
from tallycam.attendance.lms.moodle.push import push_due_courses, push_moodle
from tallycam.attendance.lms.moodle.session_links import choose_moodle_session
from tallycam.attendance.schedule.lessons import add_lesson
from tests.support.databases import only_sqlite
from tests.support.moodle import NO_GROUPS, SEPARATE_GROUPS, VISIBLE_GROUPS, lose_answer

pytestmark = pytest.mark.slow
AT = "2021-03-01T09:00"


@only_sqlite
def test_existing_sessions_are_used_and_their_marks_kept(linked, moodle, register):
    times = (AT, "2021-03-01T10:30", "2021-03-02T09:00")
    first, second, third = (moodle.add_session(linked.activity, at) for at in times)
    moodle.take(second, linked.a, "P")
    moodle.take(second, linked.b, "E")
    add_lesson("C", AT), add_lesson("C", times[1])
    register.call("2021-03-01T10:31", "ab")
    register.call("2021-03-02T09:40", "c")  # It has no lesson in the timetable.
    assert push_moodle()[0].sessions_created == 0
    assert list(map(moodle.marks, (first, second, third))) == [
        {},
        {"a": "P", "b": "E", "c": "A"},
        {"a": "A", "b": "A", "c": "P"},
    ]


@pytest.mark.parametrize("times", [["08:00"], ["09:00", "09:00"]])
def test_a_session_that_may_be_the_lessons_is_asked_about(linked, moodle, register, times):
    sessions = [moodle.add_session(linked.activity, f"2021-03-01T{time}", 60) for time in times]
    register.call(AT, "abc")
    assert push_moodle()[0].needs_attention and not moodle.count("add_session")
    (question,) = moodle_status("C").questions
    assert [choice.id for choice in question.choices] == [session.id for session in sessions]
    with pytest.raises(TallycamError, match="not among"):
        choose_moodle_session("C", question.lesson.id, 10**12)
    choose_moodle_session("C", question.lesson.id, sessions[-1].id)
    push_due_courses()
    assert len(sessions[-1].log) == 3 and not moodle_status("C").questions


@only_sqlite
def test_a_deleted_session_is_created_again_only_on_request(linked, moodle, register):
    register.call(AT, "abc")
    push_moodle()
    moodle.sessions.clear()
    other = moodle.add_session(linked.activity, "2021-03-01T15:00")
    push_moodle(), push_moodle()
    (question,) = moodle_status("C").questions
    assert question.was_deleted and list(moodle.sessions) == [other.id]
    choose_moodle_session("C", question.lesson.id, None)
    moodle.after("add_session", lose_answer)
    push_moodle(), push_moodle()
    assert [len(session.log) for session in moodle.sessions.values()] == [0, 3]


@only_sqlite
@pytest.mark.parametrize("mode", [NO_GROUPS, SEPARATE_GROUPS, VISIBLE_GROUPS])
def test_groups_that_meet_at_once_get_a_session_each(linked, moodle, mode):
    linked.activity.group_mode, linked.a.groups, linked.b.groups = mode, ("Lab 1",), ("Lab 2",)
    pull_moodle("C")
    for group, person in (("Lab 1", "a"), ("Lab 2", "b")):
        add_lesson("C", AT, group=group, title="<b>Salts</b> & acids")
        tallycam.mark("C", AT, "present", person, group=group)
    moodle.after("add_session", lose_answer)
    push_moodle()
    assert push_moodle()[0].notices == []
    by_marks = {"".join(moodle.marks(session)): session.group_id for session in moodle.sessions.values()}
    groups = linked.course.groups
    assert by_marks == ({"a": 0, "b": 0} if mode == NO_GROUPS else {"a": groups["Lab 1"], "b": groups["Lab 2"]})
    assert len(moodle.sessions) == 2


@only_sqlite
def test_separate_groups_refuse_a_lesson_for_everyone(linked, register):
    linked.activity.group_mode = SEPARATE_GROUPS
    register.call(AT, "abc")
    assert "Visible groups" in push_moodle()[0].error


@only_sqlite
def test_a_group_with_another_name_in_moodle_gets_no_second_session(linked, moodle):
    linked.a.groups = ("Monday lab",)
    session = moodle.add_session(linked.activity, AT, group_id=moodle.group_id(linked.course, "Monday lab"))
    tallycam.add_to_group("C", "Lab A", "a")
    add_lesson("C", AT, group="Lab A")
    tallycam.mark("C", AT, "present", "a")
    push_moodle()
    (question,) = moodle_status("C").questions
    assert [choice.label for choice in question.choices] == ["09:00, Monday lab, 90 minutes, 0 marked"]
    choose_moodle_session("C", question.lesson.id, session.id)
    push_moodle()
    assert list(map(moodle.marks, moodle.sessions.values())) == [{"a": "P"}]


@only_sqlite
def test_past_marks_without_a_time_go_to_their_days_only_session(linked, moodle, register, command):
    sessions = [moodle.add_session(linked.activity, at) for at in (AT, "2021-03-08T09:00", "2021-03-08T14:00")]
    command("mark-sheet", "import", register.file("id,2021-03-01,2021-03-08\na,P,A\nb,A,P\n"), "--course", "C")
    push_moodle()
    assert list(map(moodle.marks, sessions)) == [{"a": "P", "b": "A"}, {}, {}]
    assert [question.lesson.day.day for question in moodle_status("C").questions] == [8]
