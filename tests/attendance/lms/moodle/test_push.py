import json
import sqlite3
import zipfile
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

import tallycam
from tallycam import TallycamError
from tallycam.admin.people import merge_people
from tallycam.attendance.lms.moodle import course_push
from tallycam.attendance.lms.moodle.conflicts import settle_moodle_conflicts
from tallycam.attendance.lms.moodle.lease import LEASE, PushLease
from tallycam.attendance.lms.moodle.links import link_moodle, unlink_moodle
from tallycam.attendance.lms.moodle.overview import list_links, moodle_status
from tallycam.attendance.lms.moodle.pull import pull_moodle
from tallycam.attendance.lms.moodle.push import push_due_courses, push_moodle
from tallycam.attendance.lms.moodle.statuses import choose_moodle_statuses
from tallycam.attendance.marks.leave import give_leave
from tallycam.attendance.marks.roll_call_edits import undo_roll_call
from tallycam.attendance.people.details import set_person
from tallycam.attendance.people.merge_undo import unmerge_person
from tallycam.attendance.reports.personal_data import export_person
from tallycam.attendance.schedule.closures import close_campus
from tallycam.attendance.schedule.lessons import add_lesson, cancel_lesson
from tallycam.store.site import Site
from tests.support.databases import only_sqlite
from tests.support.moodle import GERMAN, Reply, lose_answer, refuse

pytestmark = pytest.mark.slow
AT = "2021-03-01T09:00"


@pytest.fixture
def session(linked, moodle, register):
    """It holds what was sent: a and b present, and c absent."""
    register.call(AT, "ab")
    (result,) = push_moodle()
    assert (result.sent, result.sessions_created, result.error, result.needs_attention) == (3, 1, None, False)
    return next(iter(moodle.sessions.values()))


def conflicts():
    return {c.person.code: (c.status, c.moodle_status, c.remark) for c in moodle_status("C").conflicts}


def settle(keep, people="abc"):
    keys = [conflict.key for conflict in moodle_status("C").conflicts if conflict.person.code in people]
    return settle_moodle_conflicts("C", keep, keys)


def test_the_server_sends_final_marks_and_corrections_and_is_otherwise_silent(linked, moodle, register):
    register.call(AT, "a", review="b", by_hand="c")
    push_due_courses()
    (session,) = moodle.sessions.values()
    assert moodle.marks(session) == {"a": "P"}
    tallycam.mark("C", AT, "late", ["a", "b"])
    tallycam.mark("C", AT, "absent", rest=True)
    push_due_courses()
    assert moodle.marks(session) == {"a": "L", "b": "L", "c": "A"}
    assert (session.start_s, session.duration_s) == (1614589200, 45 * 60)
    moodle.calls.clear()
    push_due_courses()
    assert push_due_courses() == [] and not moodle.calls
    status = moodle_status("C")
    assert (status.in_moodle, status.waiting) == (3, 0)


@only_sqlite
def test_the_server_waits_for_the_end_of_the_lesson(linked, moodle, days_pass):
    lesson = add_lesson("C", datetime.now(UTC) - timedelta(minutes=5))
    tallycam.mark("C", lesson.starts_at, "present", "a")
    tallycam.mark("C", add_lesson("C", datetime.now(UTC) + timedelta(days=9)).starts_at, "excused", "b")
    push_due_courses()
    assert not moodle.sessions
    days_pass(0.1)
    push_due_courses()
    assert list(map(moodle.marks, moodle.sessions.values())) == [{"a": "P"}]
    moodle.take(next(iter(moodle.sessions.values())), linked.a, "L")
    days_pass(1.2)
    push_due_courses()
    assert list(conflicts()) == ["a"]


def test_a_mark_changed_in_moodle_is_settled_either_way(session, linked, moodle, register):
    moodle.take(session, linked.a, "L", "Came at 9:20")
    moodle.take(session, linked.b, "A")
    moodle.take(session, linked.c, "E")
    tallycam.mark("C", AT, "late", "b")
    assert push_moodle()[0].sent == 0 and list_links(needing_attention=True)[0].conflicts == 3
    assert conflicts()["a"] == ("present", "Late (L)", "Came at 9:20")
    for keep, person in (("moodle", "a"), ("tallycam", "b"), ("both", "c")):
        settle(keep, person)
    assert push_due_courses()[0].sent == 1 and not conflicts()
    assert moodle.marks(session) == {"a": "L", "b": "L", "c": "E"}
    assert register.marks(AT) == {"a": "late", "b": "late", "c": "absent"}
    assert tallycam.sheet("C", AT).marks["a"].note == "Came at 9:20"
    tallycam.mark("C", AT, "present", "c")
    assert push_moodle()[0].sent == 0 and list(conflicts()) == ["c"]


@only_sqlite
def test_a_remark_holds_back_a_correction_and_outlasts_it(session, linked, moodle):
    moodle.take(session, linked.c, remark="Rang in sick")
    push_moodle()
    assert not conflicts()
    tallycam.mark("C", AT, "present", "c")
    push_moodle()
    assert conflicts() == {"c": ("present", "Absent (A)", "Rang in sick")}
    settle("tallycam")
    push_moodle()
    assert (moodle.marks(session)["c"], session.log[linked.c.id][1]) == ("P", "Rang in sick")


@only_sqlite
def test_settling_overwrites_only_what_was_seen(session, linked, moodle):
    moodle.take(session, linked.a, "L")
    push_moodle()
    (seen,) = moodle_status("C").conflicts
    settle("tallycam")
    moodle.take(session, linked.a, "E")
    assert push_moodle()[0].sent == 0
    with pytest.raises(TallycamError, match="Look again"):
        settle_moodle_conflicts("C", "tallycam", [seen.key])


@only_sqlite
def test_a_change_in_moodle_during_a_push_is_seen(linked, moodle, register, monkeypatch):
    monkeypatch.setattr(course_push, "MARKS_PER_READ", 2)
    session = moodle.add_session(linked.activity, AT)
    register.call(AT, "abc")
    moodle.after("update_user_status", lambda: moodle.take(session, linked.c, "E"))
    push_moodle()
    assert moodle.marks(session) == {"a": "P", "b": "P", "c": "E"} and list(conflicts()) == ["c"]


@only_sqlite
def test_a_mark_that_is_taken_back_is_reported_until_it_is_made_again(session, moodle, register):
    undo_roll_call(1)
    push_due_courses()
    assert conflicts() == {
        "a": (None, "Present (P)", None),
        "b": (None, "Present (P)", None),
        "c": (None, "Absent (A)", None),
    }
    register.call(AT, "bc")
    push_due_courses()
    assert moodle.marks(session) == {"a": "A", "b": "P", "c": "P"} and not conflicts()
    cancel_lesson("C", AT)
    push_due_courses()
    assert "cannot remove" in settle("tallycam", "a").notices[0] and list(conflicts()) == ["b", "c"]
    moodle.sessions.clear()
    assert not push_moodle()[0].needs_attention and not moodle.sessions


@only_sqlite
@pytest.mark.parametrize("function", ["add_session", "update_user_status", "get_session"])
def test_a_lost_answer_doubles_nothing_and_is_no_conflict(linked, moodle, register, function):
    register.call(AT, "ab")
    moodle.after(function, lose_answer)
    assert "cannot be reached" in push_moodle()[0].error
    tallycam.mark("C", AT, "late", "a")
    assert push_moodle()[0].error is None and not conflicts()
    assert list(map(moodle.marks, moodle.sessions.values())) == [{"a": "L", "b": "P", "c": "A"}]


@only_sqlite
def test_an_outage_is_shown_and_retried_with_a_pause(session, moodle, days_pass):
    moodle.outage = Reply(status=503)
    tallycam.mark("C", AT, "late", "a")
    assert "503" in push_due_courses()[0].error and "503" in list_links()[0].error
    assert moodle_status("C").waiting == 1
    moodle.outage = None
    assert push_due_courses() == []
    days_pass(2 / 24 / 60)
    assert push_due_courses()[0].sent == 1 and not list_links(needing_attention=True)


@only_sqlite
@pytest.mark.parametrize(
    ("fault", "words"), [(refuse("invalidrecord"), "refused"), (lambda: Reply(b"null"), "did not save")]
)
def test_one_mark_that_is_not_stored_holds_back_no_other(linked, moodle, register, fault, words):
    register.call(AT, "ab")
    moodle.before("update_user_status", fault)
    (result,) = push_moodle()
    assert words in result.error and result.sent == 2
    assert push_moodle()[0].sent == 1


@only_sqlite
def test_a_push_that_runs_out_of_time_is_finished_by_the_server(linked, moodle, register):
    register.call(AT, "ab")
    assert not push_moodle(time_limit_s=0)[0].is_complete
    assert push_due_courses()[0].sent == 3


def test_two_pushes_at_once_create_one_session(linked, moodle, register):
    register.call(AT, "ab")
    others = []
    moodle.before("add_session", lambda: others.extend([*push_moodle(), *push_due_courses()]))
    push_moodle()
    assert [result.error for result in others] == ["Its marks are already being sent. Look again in a few minutes."]
    assert len(moodle.sessions) == 1


@only_sqlite
def test_a_killed_push_holds_up_its_course_only_until_its_lease_ends(linked, register, days_pass):
    register.call(AT, "ab")
    PushLease(Site(), 1, None)
    assert push_due_courses() == []
    days_pass(LEASE / timedelta(days=1))
    assert push_due_courses()[0].sent == 3


@only_sqlite
def test_no_write_lock_is_held_during_a_call(linked, moodle, register, site):
    def take_lock():
        with closing(sqlite3.connect(site / "tallycam.db", 0)) as db:
            db.execute("BEGIN IMMEDIATE")

    register.call(AT, "ab")
    moodle.on_call = take_lock
    link_moodle("C")
    pull_moodle("C")
    assert push_moodle()[0].sent == 3


@only_sqlite
def test_unlinking_stops_a_push(linked, moodle, register, stored):
    register.call(AT, "ab")
    moodle.before("get_sessions", lambda: unlink_moodle("C"))
    assert "link to Moodle changed" in push_moodle()[0].error and not moodle.sessions


@only_sqlite
def test_renamed_statuses_and_a_second_set(linked, moodle, register):
    moodle.add_statuses(linked.activity, GERMAN, status_set=1)
    linked.activity.statuses[0]["acronym"] = "Pr"
    english, german = (
        moodle.add_session(linked.activity, AT),
        moodle.add_session(linked.activity, "2021-03-02T09:00", status_set=1),
    )
    for at in (AT, "2021-03-02T09:00"):
        register.call(at, "ab")
    push_moodle()
    assert moodle.marks(english) == {"a": "Pr", "b": "Pr", "c": "A"}
    assert not german.log and moodle_status("C").marks_without_status == 3
    with pytest.raises(TallycamError, match=r"Anwesend \(A\)"):
        choose_moodle_statuses("C", "PLEA", status_set=2)
    choose_moodle_statuses("C", "AVEF", status_set=2)
    linked.activity.statuses[-1]["acronym"] = "N"
    push_due_courses()
    assert moodle.marks(german) == {"a": "A", "b": "A", "c": "N"} and not list_links(needing_attention=True)


@only_sqlite
def test_a_mark_goes_to_nobody_who_is_not_clearly_its_student(linked, moodle, register):
    linked.a.name, linked.b.roles, linked.c.is_active = "Someone Else", ("teacher",), False
    register.call(AT, "abc")
    push_moodle()
    (session,) = moodle.sessions.values()
    assert moodle.marks(session) == {"c": "P"}
    assert [person.code for person in moodle_status("C").unknown_people] == ["a", "b"]
    set_person("a", email=linked.a.email)
    assert push_moodle()[0].sent == 1


def test_a_persons_record_covers_moodle(session, linked, moodle, register, stored, tmp_path):
    moodle.take(session, linked.c, "E", "At the dentist")
    push_moodle()
    export_person("c", tmp_path / "c.zip")
    with zipfile.ZipFile(tmp_path / "c.zip") as archive:
        assert "At the dentist" in json.dumps(json.loads(archive.read("data.json")))
    merge_people("b", "a", anyway=True)
    push_moodle()
    unmerge_person("b")
    assert push_moodle()[0].sent == 0 and list(conflicts()) == ["c"]
    tallycam.forget("c")
    assert len(stored("moodle_marks")) == 2 and not conflicts()


@only_sqlite
def test_leave_and_closures_reach_moodle_by_themselves(session, moodle):
    push_due_courses()
    give_leave(["c"], "2021-03-01", "2021-03-05")
    push_due_courses()
    assert moodle.marks(session)["c"] == "E"
    moodle.hidden_fields = {"idnumber"}
    close_campus(None, "2021-03-01", with_marks=True)
    push_due_courses()
    assert [status for status, *_ in conflicts().values()] == [None] * 3


def test_leave_does_not_replace_an_absence_that_was_kept_as_moodles(session, linked, moodle):
    give_leave(["c"], "2021-03-01", "2021-03-05")
    push_moodle()
    moodle.take(session, linked.c, "A")
    push_moodle()
    assert "on leave" in settle("moodle").notices[0]
    push_moodle()
    assert moodle.marks(session)["c"] == "A" and not conflicts()


@only_sqlite
def test_a_remark_without_a_status(linked, moodle, register):
    existing = moodle.add_session(linked.activity, AT)
    existing.log[linked.a.id] = (0, "Ask the office")
    register.call(AT, "abc")
    push_moodle()
    assert conflicts() == {"a": ("present", None, "Ask the office")}
    settle("tallycam")
    push_moodle()
    assert moodle.marks(existing)["a"] == "P" and existing.log[linked.a.id][1] == "Ask the office"
