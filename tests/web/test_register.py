import io
import json
import re
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tallycam
from tallycam.attendance.people.courses import join_course
from tallycam.attendance.reports.lists import change_log
from tallycam.attendance.schedule.lessons import add_lesson
from tallycam.errors import TallycamError
from tallycam.web.routes.reports import REPORT_KINDS
from tallycam.web.transfers import check_upload_name
from tests.support import people
from tests.support.web import jpeg, lesson_now, ok


def statuses(sheet):
    return {mark["id"]: mark["status"] for mark in sheet["marks"]}


def test_a_review_is_settled_and_a_mark_fixed_under_the_teachers_name(school):
    teacher = school("teacher")
    assert [lesson["reviews"] for lesson in ok(teacher.get("/api/lessons?day=2026-03-02"))] == [1]
    export = teacher.post("/api/course/exports/moodle?course=C", json={"at": "2026-03-02T09:00"})
    assert "still in review: b" in json.loads(export.headers["Tallycam-Notices"])[0]
    ok(teacher.post("/api/lessons/1/reviews", json={"person": "b", "status": "present"}))
    assert teacher.post("/api/lessons/1/reviews", json={"person": "b", "status": "absent"}).status_code == 409
    sheet = ok(teacher.post("/api/lessons/1/marks", json={"people": ["c"], "status": "excused", "note": "ill"}))
    assert statuses(sheet) == {"a": "present", "b": "present", "c": "excused"}
    assert change_log().table.rows[-1][1] == "teacher"
    term = zipfile.ZipFile(io.BytesIO(ok(teacher.post("/api/course/exports/moodle?course=C", json={})).content))
    assert term.read(term.namelist()[0]).decode() == "idnumber,status\na,P\nb,P\nc,E\n"
    assert "王芳" in ok(teacher.post("/api/course/exports/canvas?course=C", json={"total": True})).text


@pytest.mark.slow
def test_no_notice_of_an_export_is_dropped_in_silence(school):
    for day in range(1, 29):
        for hour in (9, 14):
            tallycam.mark("C", add_lesson("C", f"2026-02-{day:02}T{hour:02}:00").starts_at, "present", "a")
    url, teacher = "/api/course/exports/moodle?course=C", school("teacher")
    *shown, last = json.loads(ok(teacher.post(url, json={})).headers["Tallycam-Notices"])
    assert last.startswith(f"{57 - len(shown)} of 57 notices")
    assert len(ok(teacher.post(url, json={"as_json": True}))["notices"]) == 57
    ok(teacher.delete("/api/lessons/1/roll-calls/1"))
    assert "clear them in the LMS: a" in teacher.post(url, json={"changed": True}).json()["detail"]


@pytest.mark.slow
def test_a_teacher_never_learns_why_someone_is_marked_by_hand(school):
    teacher, registrar = school("teacher"), school("registrar")
    ok(registrar.patch("/api/person?id=b", json={"by_hand": "veil"}))
    about = {"course": "C", "id": "b", "at": "2026-03-02", "day": "2026-03-02"}
    paths = ["/course", "/today", "/lessons/1", "/api/lessons/1", "/person", "/api/person", "/api/people"]
    paths += [path for name in REPORT_KINDS for path in (f"/api/reports/{name}", f"/reports/{name}/rows")]
    for path in paths:
        if not re.search("/(risk|grid|student|campuses)/rows", path):  # the same rows as the JSON, with slow charts
            for person in ("", "b"):
                answer = teacher.get(path, params=about | {"person": person})
                assert not re.search("veil|no consent|Consent until", answer.text), path
    assert "by hand<" in teacher.get("/course", params=about).text
    assert "by hand: veil" in registrar.get("/course", params=about).text


def test_someone_who_left_and_returned_is_listed_once(school):
    join_course("C", "a", period=tallycam.Period.parse("2026-03-01", "2026-03-05"))
    join_course("C", "a", period=tallycam.Period.parse("2026-04-01", None))
    page = ok(school("teacher").get("/course?course=C")).text
    assert "Students (3)" in page and page.count("Ada Abara") == 1
    assert "from 2026-03-01 · away 2026-03-06 to 2026-03-31<" in page
    assert len(ok(school("teacher").get("/api/reports/roster?course=C"))["tables"]["Roster"]) == 3


def test_lessons_are_added_cancelled_and_their_roll_calls_moved(school):
    teacher = school("teacher")
    rule = {"days": ["mon"], "starts": "09:00", "first_day": "2026-03-09", "last_day": "2026-03-16"}
    assert "2 added" in ok(teacher.post("/api/course/weekly?course=C", json=rule))["message"]
    moved = ok(teacher.post("/api/lessons/1/roll-calls/1/move", json={"course": "C", "at": "2026-03-09T09:00"}))
    api = f"/api{moved['location']}"
    assert statuses(ok(teacher.get(api)))["a"] == "present"
    for cancelled in (True, False):
        ok(teacher.put(f"{api}/cancelled", json={"cancelled": cancelled}))
        assert ok(teacher.get(api))["lesson"]["cancelled"] is cancelled
        ok(teacher.get(moved["location"]))
    ok(teacher.delete(f"{api}/roll-calls/1"))
    assert set(statuses(ok(teacher.get(api))).values()) == {"by_hand"}


def test_a_roster_is_previewed_and_drops_nobody_unasked(school):
    def send(text="id,name\na,Ada Abara\nb,Bo Berg\nn,New One\n", **options):
        return school("registrar").post(
            "/api/roster", files={"file": ("class.csv", text)}, data={"course": "C", **options}
        )

    preview = ok(send(dry_run=True, drop=True))
    assert (preview["added"]["people"], preview["dropped"]) == (["n"], [["C", "c"]])
    assert "would drop 王芳 (c)" in send().text and "--yes" not in send().text
    assert school("registrar").get("/api/person?id=n").status_code == 400
    assert ok(send(drop=False))["joined"] == [["C", "n"]]
    assert send("").json()["detail"] == "class.csv: is empty"
    assert not list((school.site.folder / ".scratch").iterdir())


def test_a_calendar_and_grades_are_read(school):
    registrar = school("registrar")
    event = "BEGIN:VEVENT\nUID:1\nSUMMARY:Lab\nDTSTART:20260303T100000Z\nDTEND:20260303T110000Z\nEND:VEVENT\n"
    files = {"file": ("term.ics", f"BEGIN:VCALENDAR\nVERSION:2.0\n{event}END:VCALENDAR\n")}
    assert "1 added" in ok(registrar.post("/api/timetable", files=files, data={"course": "C"}))["message"]
    ok(registrar.post("/api/lessons/1/reviews", json={"person": "b", "status": "present"}))
    grades = ok(registrar.post("/api/grades", files={"file": ("grades.csv", "id,grade\na,80\nb,70\nc,40\n")}))
    assert len(next(iter(grades["tables"].values()))) == 3


@pytest.mark.parametrize("name", REPORT_KINDS)
def test_every_report_is_a_page_and_a_file(school, name):
    registrar, about = school("registrar"), {"course": "C", "person": "a", "at": "2026-03-02", "first_day": ""}
    ok(registrar.get(f"/reports/{name}"))
    assert "<h2>" in ok(registrar.get(f"/reports/{name}/rows", params=about)).text
    assert ok(registrar.get(f"/api/reports/{name}", params=about))["tables"]
    assert ok(registrar.get(f"/api/reports/{name}", params=about | {"format": "xlsx"})).content.startswith(b"PK")


def test_users_text_stays_text_on_every_page(school):
    admin, text = school("admin"), "<i>'\"&/?#"
    ok(admin.patch("/api/person?id=b", json={"name": text, "new_id": text, "by_hand": text}))
    ok(admin.post("/api/courses", json={"code": "C", "title": text}))
    ok(admin.post("/api/accounts", json={"name": text, "role": "analyst"}))
    study = ok(admin.post("/api/studies", json={"name": text}))["location"]
    pages = ["/today", "/courses", "/course", "/lessons/1", "/people", "/person", "/settings", "/studies", study]
    for path in [*pages, "/reports/log/rows", "/consent-form"]:
        html = ok(admin.get(path, params={"course": "C", "id": text, "day": "2026-03-02"})).text
        assert "<i>" not in html and "&lt;i&gt;" in html, path


def test_one_wrong_setting_saves_none(school):
    admin = school("admin")
    assert admin.patch("/api/settings", json={"grace_minutes": 9, "photo_days": 99}).status_code == 400
    assert ok(admin.get("/api/settings"))["grace_minutes"] == 5
    ok(admin.patch("/api/settings", json={"grace_minutes": "9"}))
    assert ok(admin.get("/api/settings"))["grace_minutes"] == 9


@given(st.text(st.sampled_from("./\\a\0 é"), max_size=8))
def test_an_uploads_name_leads_nowhere_else(tmp_path_factory, name):
    folder = tmp_path_factory.getbasetemp().resolve()
    try:
        assert (folder / check_upload_name(name)).resolve().parent == folder
    except TallycamError as error:
        assert "Rename it" in str(error)


@pytest.mark.slow
def test_photos_of_one_name_all_count_and_none_is_kept_without_a_review(school, faces):
    teacher, api = school("teacher"), f"/api/lessons/{lesson_now().id}"
    files = [("files", ("image.jpg", jpeg(people.row(person)))) for person in (0, 2)]
    taken = ok(teacher.post(f"{api}/roll", files=files))
    assert [face["people"] for photo in taken["photos"] for face in photo["faces"]] == [["a"], ["c"]]
    assert statuses(ok(teacher.get(api))) == {"a": "present", "b": "absent", "c": "present"}
    assert teacher.get(f"{api}/roll-calls/{taken['roll_call']}/photos").status_code == 400
    assert "Nothing was recorded" in teacher.post("/api/course/roll?course=C", files=files).text
    assert (
        teacher.post(f"{api}/roll", files={"files": ("notes.jpg", "text")}).json()["detail"].startswith("notes.jpg: ")
    )


@pytest.mark.slow
def test_a_photo_taken_now_makes_a_latecomer_late_and_stays_with_its_lesson(school, faces):
    def send(api, *persons, **form):
        ok(teacher.post(f"{api}/roll", files={"files": ("webcam.jpg", jpeg(people.row(*persons)))}, data=form))
        return statuses(ok(teacher.get(api)))

    teacher, api = school("teacher"), f"/api/lessons/{lesson_now(minutes_ago=20).id}"
    assert send(api, 0, 2)["b"] == "absent"
    assert send(api, 1, at="now") == {"a": "present", "b": "late", "c": "present"}
    assert send("/api/lessons/1", 2, at="now")["c"] == "present"


@pytest.mark.slow
def test_portraits_need_consent_and_go_with_it(school, need):
    need("yunet", "sface")
    registrar = school("registrar")
    named = {"a.jpg": people.portrait(0), "b/1.jpg": people.portrait(1), "c.jpg": people.scene(200, 200)}
    files = [("files", (name, jpeg(pixels))) for name, pixels in named.items()]
    assert registrar.post("/api/enrolments", files=files, data={"consent": " "}).status_code in (400, 422)
    result = ok(registrar.post("/api/enrolments", files=files, data={"consent": "Form"}))
    assert (result["enrolled"], result["refused"]) == (["a", "b"], ["c.jpg: shows no face"])
    ok(registrar.get("/api/person/portrait?id=a"))
    assert ok(registrar.post("/api/person/export?id=a")).content.startswith(b"PK")
    ok(registrar.delete("/api/person/consent?id=a"))
    assert registrar.get("/api/person/portrait?id=a").status_code == 404
    ok(registrar.delete("/api/person?id=a"))
    assert "a" not in tallycam.sheet("C", "2026-03-02").marks

    def advice(pixels):
        return ok(
            registrar.post("/api/enrolments/advice", content=jpeg(pixels), headers={"Content-Type": "image/jpeg"})
        )

    assert advice(people.scene(200, 200)) == {"usable": False, "advice": ["the picture shows no face"]}
    assert "the face is dark: add light" in advice(people.portrait(0) // 5)["advice"]
