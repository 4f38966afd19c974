"""Moodle from the pages, from the API and from the command line."""

import json
from io import StringIO

import pytest
from playwright.sync_api import expect

import tallycam
from tallycam.attendance.lms.moodle.push import push_due_courses
from tallycam.attendance.schedule.lessons import add_lesson
from tallycam.web.scheduler import JOBS
from tests.support.browser import PHONE, look_at, press
from tests.support.moodle import GERMAN, TOKEN, Reply, serving_moodle
from tests.support.web import ok

pytestmark = pytest.mark.slow
AT = "2026-03-02T09:00"


@pytest.fixture
def moodle():
    """Its course BIO has the school's a, b and c, and a newcomer."""
    with serving_moodle() as served:
        course = served.add_course("BIO")
        names = {"a": "Ada Abara", "b": "Bo Berg", "c": "芳 王", "d": "Di <i>Dean</i>"}
        served.users = {code: served.enrol(course, code, name, groups=("Lab 1",)) for code, name in names.items()}
        served.enrol(course, "t", "Tess Teacher", roles=("editingteacher",))
        served.activity = served.add_activity(course)
        yield served


def test_the_api(either_school, moodle):
    admin, teacher = either_school("admin"), either_school("teacher")
    assert "Moodle</a>" not in ok(teacher.get("/course?course=C")).text
    connection = {"address": moodle.address, "token": TOKEN}
    assert either_school("registrar").put("/api/settings/moodle", json=connection).status_code == 403
    ok(admin.put("/api/settings/moodle", json=connection))
    link = {"course": "C", "moodle_course": "BIO"}
    assert teacher.post("/api/moodle/links", json=link).status_code == 403
    ok(admin.post("/api/moodle/links", json=link))
    assert ok(admin.post("/api/moodle/roster", data={"course": "C", "dry_run": True}))["joined"] == [["C", "d"]]
    session = moodle.add_session(moodle.activity, AT)
    moodle.take(session, moodle.users["a"], "L")
    assert push_due_courses in [job.run for job in JOBS]
    push_due_courses(either_school.site)
    assert "1 in conflict" in ok(teacher.get("/today")).text
    assert "in Moodle" not in ok(either_school("other").get("/today")).text
    (conflict,) = ok(teacher.get("/api/course/moodle?course=C"))["conflicts"]
    settlement = {"keep": "tallycam", "keys": [conflict["key"]]}
    assert either_school("other").post("/api/course/moodle/conflicts?course=D", json=settlement).status_code == 400
    moodle.outage = Reply(status=503)
    assert "503" in ok(teacher.post("/api/course/moodle/conflicts?course=C", json=settlement))["notices"][0]
    moodle.outage = None
    assert ok(teacher.post("/api/course/moodle/push?course=C"))["message"] == "Sent 1 mark."
    assert moodle.marks(session) == {"a": "P", "c": "A"}
    for path in ("/moodle", "/settings", "/course/moodle?course=C", "/api/moodle/links", "/api/reports/log"):
        assert TOKEN not in admin.get(path).text


def test_the_commands(school, moodle, command, monkeypatch):
    monkeypatch.setattr("sys.stdin", StringIO(f"{TOKEN}\n"))
    assert "Hill & Dale College" in command("moodle", "connect", moodle.address).out
    command("moodle", "link", "BIO", "--course", "C")
    assert "Tess Teacher" in command("moodle", "pull", "--dry-run").out
    session = moodle.add_session(moodle.activity, "2026-03-02T14:00")
    moodle.take(session, moodle.users["a"], "E", "Dentist")
    assert "moodle status --course C" in command("moodle", "push").err
    assert f"{session.id} (14:00, 90 minutes, 1 marked) or new" in command("moodle", "status", "--course", "C").out
    command("moodle", "session", session.id, "--course", "C", "--at", AT)
    status = json.loads(command("moodle", "status", "--course", "C", "--json").out)
    assert [(conflict["person"], conflict["remark"]) for conflict in status["conflicts"]] == [("a", "Dentist")]
    command("moodle", "settle", "--course", "C", "--keep", "moodle", fails=True)
    command("moodle", "settle", "a", "--course", "C", "--keep", "moodle")
    assert tallycam.sheet("C", AT).marks["a"].status == "excused"
    command("moodle", "statuses", "P,L,L,E", "--course", "C")
    assert moodle.marks(session) == {"a": "L", "c": "E"}
    moodle.outage = Reply(status=503)
    assert "503" in json.loads(command("moodle", "push", "--json", fails=True).out)[0]["error"]
    command("moodle", "disconnect")
    assert "not connected" in command("moodle", "push", fails=True).err


def test_from_connecting_to_settling_on_a_phone(browse, moodle):
    page = browse("admin", size=PHONE)
    page.goto("/settings")
    press(page, "Moodle", "link")
    page.get_by_label("Moodle's address").fill(moodle.address)
    page.get_by_label("Token").fill(TOKEN)
    missing = moodle.functions.pop()
    press(page, "Connect")
    expect(page.get_by_text(f"Add them in Moodle: {missing}")).to_be_visible()
    look_at(page, "moodle-connect")
    moodle.functions.append(missing)
    press(page, "Connect")
    expect(page.get_by_role("heading", name="Linked courses (0)")).to_be_visible()
    page.goto("/course?course=C")
    press(page, "Moodle", "link")
    page.get_by_label("The course in Moodle").fill("BIO")
    look_at(page, "moodle-link")
    press(page, "Link")
    press(page, "Pull students and groups", "link")
    expect(page.get_by_text("Di <i>Dean</i> (d) on C")).to_be_visible()
    look_at(page, "moodle-pull")
    press(page, "Import")
    expect(page.get_by_role("heading", name="Imported")).to_be_visible()

    session = moodle.add_session(moodle.activity, AT)
    moodle.take(session, moodle.users["a"], "L", "Came at 9:20, <3 the bus")
    moodle.take(session, moodle.users["c"], "E")
    moodle.add_statuses(moodle.activity, GERMAN, status_set=1)
    german = moodle.add_session(moodle.activity, "2026-03-03T14:00", status_set=1)
    tallycam.mark("C", add_lesson("C", "2026-03-03T09:00").starts_at, "present", "a")
    push_due_courses()
    page.goto("/moodle")
    look_at(page, "moodle-courses")
    page = browse("teacher", size=PHONE)
    look_at(page, "moodle-today")
    press(page, "C in Moodle", "link")
    expect(page.get_by_text("Came at 9:20, <3 the bus")).to_be_visible()
    look_at(page, "moodle-conflicts")
    press(page, "Use 14:00, 90 minutes, 0 marked")
    statuses = page.locator("details[open]")
    for mark, acronym in zip(("Present", "Late", "Excused", "Absent"), "AVEF", strict=True):
        statuses.get_by_label(mark).select_option(acronym)
    look_at(page, "moodle-statuses")
    statuses.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved. Sent 1 mark.")).to_be_visible()
    rows = page.get_by_role("list", name="Conflicts").get_by_role("listitem")
    rows.first.get_by_role("button", name="Use Moodle's").click()
    expect(rows).to_have_count(1)
    press(page, "Use Tallycam's")
    expect(rows).to_have_count(0)
    assert (moodle.marks(session), moodle.marks(german)) == ({"a": "L", "c": "A"}, {"a": "A"})
    assert tallycam.sheet("C", AT).marks["a"].status == "late"
