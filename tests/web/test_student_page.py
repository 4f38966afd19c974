"""A student's link, page, queries and consent."""

import json
import zipfile

import pytest
from fastapi import HTTPException

import tallycam
from tallycam.admin import people
from tallycam.attendance.people.details import set_person
from tallycam.attendance.people.merge_undo import unmerge_person
from tallycam.attendance.reports.lists import change_log
from tallycam.attendance.reports.personal_data import export_person
from tallycam.attendance.reports.student import student_history
from tallycam.attendance.students import own_record
from tallycam.attendance.students.access import SESSION_LIFETIME, revoke_student_access, sign_in
from tallycam.attendance.students.queries import list_queries
from tallycam.errors import NotFoundError
from tallycam.store.schema import all_tables
from tallycam.store.site import Site
from tallycam.web.throttle import RateLimit
from tests.support.registers import Faces, Register
from tests.support.students import (
    ask,
    is_signed_in,
    link_secret,
    send_code,
    signed_in_student,
    signs_in,
    start_check_in,
)
from tests.support.web import ok

STUDENT_TABLES = ("student_tokens", "mark_queries", "code_check_ins")


def read_rows(school):
    with school.site.reading() as db:
        return {table.name: db.execute(table.select()).all() for table in all_tables()}


def test_a_scanner_neither_changes_anything_nor_uses_up_a_link(school):
    secret = link_secret("a")
    before, page = read_rows(school), ok(school().get(f"/my/link#{secret}"))
    assert "Ada" not in page.text and "set-cookie" not in page.headers and read_rows(school) == before
    assert signs_in(school, secret) and signs_in(school, secret)
    assert secret not in str(read_rows(school))


def test_links_and_sessions_expire_and_cannot_stand_for_each_other(school, days_pass):
    secret, student, at_library = link_secret("a", days=2), signed_in_student(school, "a"), school()
    assert "Max-Age" not in ok_cookie(at_library.post("/my/link", json={"secret": secret, "shared": True}))
    assert not signs_in(school, student.cookies["tallycam-student"]) and not signs_in(school, secret[:-1])
    assert school().get("/api/my", headers={"Cookie": f"tallycam-student={secret}"}).status_code == 401
    days_pass(4)
    assert not signs_in(school, secret) and is_signed_in(student) and not is_signed_in(at_library)
    days_pass(181)
    assert student.get("/my", follow_redirects=True).url.path == "/my/sign-in"


def ok_cookie(response):
    ok(response)
    return next(line for line in response.headers.get_list("set-cookie") if line.startswith("tallycam-student"))


def test_the_page_has_their_marks_and_rate_and_nothing_of_others(school, tmp_path, monkeypatch):
    register = Register(tmp_path)
    register.call("2026-03-09T09:01", present="bc")
    register.call("2026-03-16T09:01", present="a")
    tallycam.mark("C", "2026-03-16T09:00", "late", "a", note="came in with Bo Berg")
    student = signed_in_student(school, "a")
    record = ok(student.get("/api/my"))
    assert [(mark["status"], mark["how"]) for mark in record["marks"]] == [
        ("late", "Marked by staff"),
        ("absent", "Not recognised in the photo"),
        ("present", "Recognised in a photo at 09:01"),
    ]
    assert record["courses"][0]["rate"] == student_history("a").figures["Rate"] == 2 / 3
    page = ok(student.get("/my")).text
    assert "67%" in page and not any(text in page + json.dumps(record) for text in ("Berg", "王芳", "/faces/", "Xi Xu"))
    assert [mark["status"] for mark in ok(student.get("/api/my?absences=1"))["marks"]] == ["absent"]
    monkeypatch.setattr(own_record, "MARKS_PER_PAGE", 2)
    pages = [ok(student.get(f"/api/my?course=C&page={number}")) for number in (1, 2)]
    assert [(len(page["marks"]), page["has_older_marks"]) for page in pages] == [(2, True), (1, False)]
    for query in ("course=%C3%A9%00", "page=0", f"page={10**30}"):
        assert student.get(f"/my?{query}").status_code < 500


@pytest.mark.slow
def test_a_query_reaches_its_teacher_with_the_evidence_and_the_answer_comes_back(either_school):
    student, teacher, other = signed_in_student(either_school, "b"), either_school("teacher"), either_school("other")
    ok(ask(student, "<b>I was there</b>\0"))
    assert ask(student).status_code == 409 and ask(student, lesson=2).status_code == 404
    for page in ("/today", "/lessons/1"):
        html = ok(teacher.get(page)).text
        assert "&lt;b&gt;I was there" in html and "/api/lessons/1/faces/seen?person=b" in html
    assert "I was there" not in ok(other.get("/today")).text and ok(other.get("/api/queries")) == []
    assert other.post("/api/lessons/2/queries/1", json={"status": "present"}).status_code == 404
    assert "why the mark stays" in teacher.post("/api/lessons/1/queries/1", json={}).text
    ok(teacher.post("/api/lessons/1/queries/1", json={"status": "present", "answer": "Sorry"}))
    assert teacher.post("/api/lessons/1/queries/1", json={"status": "absent"}).status_code == 409
    record = ok(student.get("/api/my"))
    assert (record["queries"][0]["answer"], record["marks"][0]["status"]) == ("Sorry", "present")
    assert ok(teacher.get("/api/queries")) == [] and "Sorry" in ok(student.get("/my")).text
    assert ok(signed_in_student(either_school, "a").get("/api/my"))["queries"] == []


@pytest.mark.slow
def test_a_mark_can_be_queried_three_times(school, command):
    student = signed_in_student(school, "c")
    assert ask(student, " ").status_code == 400
    for number in (1, 2, 3):
        ok(ask(student))
        assert json.loads(command("student", "queries", "--json").out)["tables"]["Queries"][0]["Number"] == number
        command("student", "answer", number, "--text", "The room was half empty")
    assert ask(student).status_code == 409 and not ok(student.get("/api/my"))["marks"][0]["can_query"]
    assert tallycam.sheet("C", "2026-03-02").marks["c"].status == "absent"


def test_a_student_withdraws_consent(school):
    Faces().enrol("ab")
    student = signed_in_student(school, "a")
    assert ok(student.get("/api/my"))["consent"]["has_face"]
    ok(student.delete("/api/my/consent"))
    record = ok(student.get("/api/my"))
    assert Faces().enrolled() == "b" and record["consent"]["state"] == "withdrawn" and record["marks"]
    assert student.delete("/api/my/consent").status_code == 409


@pytest.mark.slow
def test_links_for_a_course(school, command, tmp_path):
    assert school("teacher").post("/api/course/student-links?course=C", json={}).status_code == 403
    table = ok(school("registrar").post("/api/course/student-links?course=C", json={"format": "json"}))["tables"]
    for row in table["Links"]:
        browser = school()
        ok(browser.post("/my/link", json={"secret": row["Link"].removeprefix("http://localhost/my/link#")}))
        assert ok(browser.get("/api/my"))["id"] == row["Id"]
    assert [row["Id"] for row in table["Links"]] == ["a", "b", "c"]
    assert "public-address" in command("student", "links", "a", fails=True).err
    command("settings", "public-address", "https://register.example.edu")
    command("student", "links", "--course", "C", "--out", slips := tmp_path / "slips.html")
    assert slips.read_text().count("https://register.example.edu/my/link#") == 3 and not slips.stat().st_mode & 0o77


@pytest.mark.slow
def test_a_restore_keeps_working_links_and_brings_back_no_revoked_one(either_school, tmp_path):
    school = either_school
    old = tallycam.backup(tmp_path / "backups" / "old.backup", key=tmp_path / "key").file
    secrets = {person: link_secret(person) for person in "abcx"}
    browsers = {person: signed_in_student(school, person) for person in "abcx"}
    ok(ask(browsers["a"]))
    new = tallycam.backup(tmp_path / "backups" / "new.backup").file
    revoke_student_access("b")
    tallycam.forget("c")
    stolen_cookie = {"Cookie": f"tallycam-student={browsers['x'].cookies['tallycam-student']}"}
    ok(browsers["x"].post("/api/my/sign-out"))
    tallycam.restore(old, replace=True)
    set_person("a", name="Ada A")  # The register is now more recent than the list that was kept beside the backups.
    tallycam.restore(new, replace=True)
    assert [person for person in "abcx" if signs_in(school, secrets[person])] == ["a", "x"]
    assert [person for person in "abc" if is_signed_in(browsers[person])] == ["a"]
    assert school().get("/api/my", headers=stolen_cookie).status_code == 401 and len(list_queries()) == 1


def test_signing_out_everywhere_revokes_links_too(school):
    secret, phone, laptop = link_secret("a"), signed_in_student(school, "a"), signed_in_student(school, "a")
    ok(phone.post("/api/my/sign-out", json={"everywhere": True}))
    assert not (signs_in(school, secret) or is_signed_in(laptop))


@pytest.mark.slow
def test_export_merge_undo_and_erasure(either_school, tmp_path):
    school, student = either_school, signed_in_student(either_school, "c")
    ok(ask(student))
    ok(send_code(school, start_check_in(school), student))
    export_person("c", tmp_path / "c.zip")
    tables = json.loads(zipfile.ZipFile(tmp_path / "c.zip").read("data.json"))["tables"]
    assert [len(tables[name]) for name in ("Links and sign-ins", "Queries", "Check-ins by code")] == [2, 1, 1]
    own_browser = signed_in_student(school, "a")
    people.merge("c", "a", anyway=True)
    later_secret = link_secret("a")
    assert list_queries()[0].person.code == "a" and not is_signed_in(student)
    unmerge_person("c")
    assert list_queries()[0].person.code == "c" and not signs_in(school, later_secret) and is_signed_in(own_browser)
    student = signed_in_student(school, "c")
    tallycam.forget("c")
    tallycam.forget("a")
    assert not is_signed_in(student) and not any(read_rows(school)[name] for name in STUDENT_TABLES)
    assert "signed in" not in str(change_log(last=None).table.rows)


def test_the_limit_on_requests_starts_afresh_each_period():
    clock = [0]
    limit = RateLimit(2, 60, lambda: clock[0])
    for address in "aab":
        limit.record_request(address)
    with pytest.raises(HTTPException, match="Wait 60 s"):
        limit.record_request("a")
    clock[0] = 60
    limit.record_request("a")


@pytest.mark.slow
def test_a_restore_on_a_new_machine_brings_back_no_revoked_link(school, tmp_path):
    kept, revoked = link_secret("a"), link_secret("b")
    backup = tallycam.backup(tmp_path / "backups" / "site.backup", key=tmp_path / "key").file
    revoke_student_access("b")
    tallycam.restore(backup, key=tmp_path / "key", site=tmp_path / "new")
    assert sign_in(Site(tmp_path / "new"), kept, "phone", SESSION_LIFETIME)
    with pytest.raises(NotFoundError):
        sign_in(Site(tmp_path / "new"), revoked, "phone", SESSION_LIFETIME)
