"""Checking in by the code on the teacher's screen."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tallycam
from tallycam.attendance.code_check_in.codes import code_at, is_valid_code
from tallycam.attendance.code_check_in.doubts import CheckInDoubt, CheckInSource, find_doubts
from tallycam.attendance.marks.absence import PhotoQuality
from tallycam.attendance.marks.record import PersonFinding, RollCallInfo, open_roll_call
from tallycam.attendance.marks.verdicts import record_findings
from tallycam.attendance.people.expected import read_expected
from tallycam.attendance.reports.course import lesson_sheet
from tallycam.attendance.schedule.lessons import add_lesson, lesson_by_id
from tallycam.store.changes import changing
from tallycam.store.vault import Vault
from tests.support.registers import Register
from tests.support.students import send_code, signed_in_student, start_check_in
from tests.support.web import lesson_now, ok

VAULT = Vault(None, bytes(32))
GOOD_PHOTO = PhotoQuality(faces=2, face_px=60, sharpness=1, brightness=200)


def statuses(school, api):
    return {mark["id"]: mark["status"] for mark in ok(school("teacher").get(api))["marks"]}


def doubts(school, api):
    return {row["id"]: row["doubts"] for row in ok(school("teacher").get(f"{api}/check-in/doubts"))}


@given(st.datetimes(datetime(2020, 1, 1), datetime(2040, 1, 1), timezones=st.just(UTC)), st.integers(-600, 600))
def test_a_code_works_for_12_to_18_seconds_and_for_its_own_roll_call(shown_at, delay_s):
    code, sent_at = code_at(VAULT, 1, shown_at), shown_at + timedelta(seconds=delay_s)
    if 0 <= delay_s <= 12:
        assert is_valid_code(VAULT, 1, f" {code[:3]} {code[3:]}", sent_at) and not is_valid_code(
            VAULT, 2, code, sent_at
        )
    elif not -6 < delay_s < 18:
        assert not is_valid_code(VAULT, 1, code, sent_at)


def test_a_check_in_marks_one_student_and_says_how(either_school):
    school, api = either_school, start_check_in(either_school)
    student = signed_in_student(school, "a")
    assert ok(send_code(school, api, student))["status"] == ok(send_code(school, api, student))["status"] == "present"
    assert statuses(school, api) == {"a": "present", "b": "by_hand", "c": "by_hand"} and doubts(school, api) == {}
    assert lesson_sheet("C", "now").table.rows[0][5].startswith("check-in by code")
    assert ok(student.get("/api/my"))["marks"][0]["how"].startswith("Checked in by code at")
    screen = ok(school("teacher").get(f"{api}/check-in"))
    assert screen["checked_in"] == 1 and "Ada" not in str(screen)
    assert send_code(school, api, signed_in_student(school, "x")).status_code == 400


def test_an_old_code_fails_and_so_does_any_after_the_lesson(school, days_pass):
    api, student = start_check_in(school), signed_in_student(school, "a")
    code = ok(school("teacher").get(f"{api}/check-in"))["code"]
    days_pass(19 / 86400)
    assert "has changed" in student.post("/api/my/check-in", json={"code": code}).text
    days_pass(0.1)
    assert school("teacher").get(f"{api}/check-in").status_code == 409
    code = code_at(school.site.vault, 2, datetime.now(UTC) + timedelta(days=0.1))
    assert student.post("/api/my/check-in", json={"code": code}).status_code == 400
    assert statuses(school, api)["a"] == "by_hand"


def test_guessing_stops_the_guesser_and_nobody_else_at_that_address(school):
    api, guesser = start_check_in(school), signed_in_student(school, "a")
    answers = [guesser.post("/api/my/check-in", json={"code": code}) for code in ("", "é\0", "²", "1", "2", "3", "4")]
    assert [answer.status_code for answer in answers[:5]] == [400] * 5
    assert 429 in [answer.status_code for answer in answers[5:]]
    ok(send_code(school, api, signed_in_student(school, "b")))


@pytest.mark.parametrize("trick", ["signs out", "drops the device's cookie"])
def test_one_device_checks_in_one_student(school, trick):
    api, phone = start_check_in(school), signed_in_student(school, "a")
    ok(send_code(school, api, phone))
    if trick == "signs out":
        ok(phone.post("/api/my/sign-out"))
    else:
        phone.cookies.delete("tallycam-device")
    assert send_code(school, api, signed_in_student(school, "b", phone)).status_code == 409
    assert statuses(school, api)["b"] == "by_hand"
    assert doubts(school, api) == {"b": ["refused"], "a": ["tried_for_another"]}
    ok(send_code(school, api, signed_in_student(school, "b")))
    ok(school("teacher").post(f"{api}/marks", json={"status": "present", "people": ["a"]}))
    assert doubts(school, api) == {"b": ["refused"]}


@pytest.mark.slow
def test_a_borrowed_or_new_device_is_shown_at_a_later_lesson(school):
    earlier, phone = start_check_in(school, 40), signed_in_student(school, "a")
    ok(send_code(school, earlier, phone))
    ok(send_code(school, earlier, signed_in_student(school, "b")))
    api = start_check_in(school)
    ok(send_code(school, api, signed_in_student(school, "b", phone)))
    assert doubts(school, api) == {"b": ["shared_device", "new_device"]}


def test_lateness_follows_the_grace_period_unless_the_teacher_waives_it(school):
    lesson = lesson_now("C", minutes_ago=20)
    with changing(None, "teacher") as change:
        open_roll_call(change, lesson, RollCallInfo(lesson.starts_at))
    api = f"/api/lessons/{lesson.id}"
    ok(school("teacher").post(f"{api}/check-in"))
    assert ok(send_code(school, api, signed_in_student(school, "a")))["status"] == "late"
    ok(school("teacher").post(f"{api}/check-in/on-time"))
    ok(send_code(school, api, signed_in_student(school, "b")))
    assert statuses(school, api) == {"a": "present", "b": "present", "c": "by_hand"}


@pytest.mark.slow
def test_a_roll_that_the_teacher_begins_late_makes_nobody_late(school):
    api = start_check_in(school, minutes_ago=20)
    assert ok(send_code(school, api, signed_in_student(school, "a")))["status"] == "present"


def test_a_later_photo_makes_no_absence_but_the_teacher_is_told(school):
    api = start_check_in(school)
    for person in "ab":
        ok(send_code(school, api, signed_in_student(school, person)))
    with changing(None, "teacher") as change:
        lesson = lesson_by_id(change.db, int(api.rpartition("/")[2]))
        found = {
            member.id: PersonFinding("absent") if code == "a" else PersonFinding("present", 5.0, change.at)
            for code, member in read_expected(change.db, lesson).items()
        }
        record_findings(change, lesson, open_roll_call(change, lesson, RollCallInfo(change.at)), found, GOOD_PHOTO)
    assert set(statuses(school, api).values()) == {"present"} and doubts(school, api) == {"a": ["not_in_photo"]}


@pytest.mark.slow
def test_a_mark_by_hand_stands_and_goes_to_review(school):
    api = start_check_in(school)
    ok(school("teacher").post(f"{api}/marks", json={"status": "absent", "rest": True}))
    result = ok(send_code(school, api, signed_in_student(school, "a")))
    assert (result["status"], result["decided_by_staff"]) == ("absent", True)
    assert "Is Ada Abara here?" in ok(school("teacher").get(api.removeprefix("/api"))).text


@pytest.mark.slow
def test_undoing_the_roll_call_ends_its_codes_and_marks(school):
    api, student = start_check_in(school), signed_in_student(school, "a")
    code = ok(school("teacher").get(f"{api}/check-in"))["code"]
    ok(student.post("/api/my/check-in", json={"code": code}))
    ok(school("teacher").delete(f"{api}/roll-calls/2"))
    assert student.post("/api/my/check-in", json={"code": code}).status_code == 400
    assert statuses(school, api)["a"] == "by_hand"


def test_networks_raise_a_doubt_only_where_they_stand_out():
    def sources(*networks):
        return [CheckInSource(number, str(number), network) for number, network in enumerate(networks)]

    assert find_doubts(sources(*"w" * 30)) == find_doubts(sources(*"w" * 10, *"abcdefg")) == {}
    assert find_doubts(sources(*"h", *"w" * 30)) == {0: [CheckInDoubt.OTHER_NETWORK]}
    assert find_doubts(sources(*"ppabcdef")) == {number: [CheckInDoubt.SHARED_ADDRESS] for number in (0, 1)}


@pytest.mark.slow
def test_a_lecture_behind_one_address_checks_in_at_once(either_school, tmp_path):
    school, ids = either_school, [f"s{number}" for number in range(40)]
    Register(tmp_path).course(ids, "BIG")
    api, phones = start_check_in(school, course="BIG"), [signed_in_student(school, person) for person in ids]
    with ThreadPoolExecutor(10) as pool:
        assert {ok(answer)["status"] for answer in pool.map(lambda phone: send_code(school, api, phone), phones)} == {
            "present"
        }
    assert len(tallycam.sheet("BIG", "now").having("present")) == len(ids)


@pytest.mark.slow
def test_a_student_of_another_group_is_recorded_as_a_visitor(school, tmp_path):
    tallycam.import_roster(Register(tmp_path).file("id,course,group\na,C,Lab 1\nb,C,Lab 2\nc,C,Lab 2\n"))
    api = f"/api/lessons/{add_lesson('C', 'now', group='Lab 1').id}"
    ok(school("teacher").post(f"{api}/check-in"))
    assert ok(send_code(school, api, signed_in_student(school, "b")))["is_visit"]
    assert statuses(school, api) == {"a": "by_hand"}


@pytest.mark.slow
def test_a_real_photo_after_a_check_in_keeps_its_mark(school, studio, command, tmp_path):
    tallycam.enroll(studio.portraits(tmp_path / "portraits", "abc"), consent="Form")
    api = start_check_in(school)
    ok(send_code(school, api, signed_in_student(school, "c")))
    command("roll", studio.room(tmp_path / "room.jpg", "ab"), "--course", "C", "--at", "now")
    assert statuses(school, api) == dict.fromkeys("abc", "present")
    assert "code at" in ok(school("teacher").get(api.removeprefix("/api"))).text


@pytest.mark.slow
def test_a_student_on_leave_who_comes_is_present(school, command):
    api, student = start_check_in(school), signed_in_student(school, "a")
    today = datetime.now(UTC).date()
    command("mark", "excused", "a", "--from", today - timedelta(days=1), "--to", today)
    assert ok(student.get("/api/my"))["marks"][0]["how"] == "On leave"
    assert ok(send_code(school, api, student))["status"] == "present"
