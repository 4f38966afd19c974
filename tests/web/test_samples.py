"""The first steps of an empty site, and the drawn samples."""

import re

import pytest
from playwright.sync_api import expect
from sqlalchemy import select

import tallycam
from tallycam.admin import accounts
from tallycam.admin.samples.files import SampleFile, draw_sample_file
from tallycam.admin.samples.sample_class import load_sample_class, remove_sample_class
from tallycam.attendance.lms.moodle.links import link_moodle
from tallycam.attendance.people.courses import delete_course, join_course, set_course
from tallycam.attendance.people.details import set_person
from tallycam.attendance.policy import read_settings
from tallycam.errors import ConflictError
from tallycam.progress import ignore_progress
from tallycam.store.tables import courses, people
from tests.support.browser import look_at, press
from tests.support.web import eventually, ok


def codes(site, table):
    with site.reading() as db:
        return set(db.scalars(select(table.c.code)))


def steps(client, path="/today"):
    """Each step's state, or None if the page has no list."""
    found = re.search(r'<ol class="rows steps">(.*?)</ol>', ok(client.get(path)).text, re.DOTALL)
    states = {' class="done"': "done", ' aria-current="step"': "next", "": "later"}
    return found and [states[attribute] for attribute in re.findall(r"<li([^>]*)>", found[1])]


def load(client):
    ok(client.post("/api/samples"))
    eventually(lambda: 'id="loading"' not in client.get("/samples").text)


@pytest.fixture
def sample_class(school, need):
    need("yunet", "sface")
    load_sample_class(school.site, "admin", ignore_progress)


def test_the_attendance_steps_follow_the_site(school, tmp_path):
    assert steps(school("admin")) is steps(school("teacher")) is None
    delete_course("C", with_marks=3)
    delete_course("D")
    assert steps(school("admin")) == ["next", "later", "later", "later", "later"]
    assert steps(school("teacher")) == ["next", "later", "later"]
    assert "Ask an admin (admin)" in school("teacher").get("/today").text
    (roster := tmp_path / "roster.csv").write_text("id,name\nq,Quinn\n")
    tallycam.import_roster(roster, course="E")
    accounts.set_role("teacher", "teacher", ["E"])
    assert steps(school("registrar")) == ["done", "next", "later", "later"]
    assert steps(school("teacher")) == ["done", "later", "next"]
    lesson = ok(school("teacher").post("/api/course/roll-by-hand?course=E", json={}))["location"]
    assert steps(school("admin")) == ["done", "next", "done", "done", "later"]
    ok(school("teacher").post(f"/api{lesson}/marks", json={"status": "present", "people": ["q"]}))
    assert steps(school("admin")) is steps(school("teacher")) is None


@pytest.mark.slow
def test_the_samples_load_work_and_go(either_school, need):
    need("yunet", "sface")
    admin, site = either_school("admin"), either_school.site
    own_study = ok(admin.post("/api/studies", json={"name": "Sample junction (drawn video)"}))["location"]
    load(admin)
    assert steps(admin, "/studies") == ["done", "next", "later", "later"]
    assert [study["state"] for study in ok(admin.get("/api/studies"))] == ["queued", "draft"]
    (lesson,) = ok(admin.get("/api/course/lessons?course=SAMPLE"))
    photo = ok(admin.get(f"/api/samples/{SampleFile.ROOM}")).content
    ok(admin.post(f"/api/lessons/{lesson['id']}/roll", files={"files": (SampleFile.ROOM, photo)}))
    assert ok(admin.get("/api/course/lessons?course=SAMPLE"))[0]["marks"] == {"present": 8, "absent": 2}
    assert ok(admin.delete("/api/samples"))["notices"] == []
    assert (codes(site, people), codes(site, courses)) == (set("abcx"), set("CD"))
    assert [f"/studies/{study['id']}" for study in ok(admin.get("/api/studies"))] == [own_study]
    assert not list(site.folder.glob("studies/*/videos/*"))


@pytest.mark.slow
def test_a_sample_study_with_a_real_video_stays(school, crossroads):
    analyst = school("analyst")
    load(analyst)
    assert codes(school.site, courses) == set("CD")
    (study,) = ok(analyst.get("/api/studies"))
    ok(analyst.delete(f"/api/studies/{study['id']}/videos/{SampleFile.JUNCTION}"))
    ok(analyst.put(f"/api/studies/{study['id']}/videos/own.mp4", content=crossroads.read_bytes()))
    ok(analyst.delete("/api/samples"))
    assert len(ok(analyst.get("/api/studies"))) == 1


@pytest.mark.slow
def test_real_records_with_the_samples_ids_are_left_alone(school, need):
    need("yunet", "sface")
    set_person("Sample-01", name="Alex Sample", add=True)
    set_course("sample", title="Sample class (drawn faces)")
    load_sample_class(school.site, "admin", ignore_progress)
    assert {"sample-01-2", "sample-02"} <= codes(school.site, people)
    assert remove_sample_class(school.site, "admin") == []
    assert codes(school.site, people) == {*"abcx", "Sample-01"}
    assert codes(school.site, courses) == {"C", "D", "sample"}


@pytest.mark.slow
def test_samples_that_were_put_to_real_use_stay(school, sample_class):
    set_person("sample-01", name="A Real Name")
    set_person("sample-02", new_id="s2")
    join_course("C", "sample-03")
    join_course("SAMPLE", "a")
    admin = school("admin")
    (lesson,) = ok(admin.get("/api/course/lessons?course=SAMPLE"))
    ok(admin.post(f"/api/lessons/{lesson['id']}/marks", json={"status": "present", "people": ["a"]}))
    kept_people, kept_course = remove_sample_class(school.site, "admin")
    assert "sample-01" in kept_people and "sample-03" in kept_people and "SAMPLE was kept" in kept_course
    assert codes(school.site, people) == {*"abcx", "sample-01", "s2", "sample-03"}
    assert ok(admin.get("/api/course/lessons?course=SAMPLE"))[0]["marks"]["present"] == 1
    with pytest.raises(ConflictError, match="never sent to Moodle"):
        link_moodle("SAMPLE")


@pytest.mark.slow
@pytest.mark.parametrize("status", [None, "absent", "excused"])
def test_a_real_persons_records_in_the_sample_course_stay(school, sample_class, status):
    join_course("SAMPLE", "a")
    admin = school("admin")
    (lesson,) = ok(admin.get("/api/course/lessons?course=SAMPLE"))
    if status:
        ok(admin.post(f"/api/lessons/{lesson['id']}/marks", json={"status": status, "people": ["a"]}))
    (notice,) = remove_sample_class(school.site, "admin")
    assert "SAMPLE was kept" in notice
    assert (codes(school.site, people), codes(school.site, courses)) == (set("abcx"), {"C", "D", "SAMPLE"})
    assert not status or ok(admin.get("/api/course/lessons?course=SAMPLE"))[0]["marks"] == {status: 1}


@pytest.mark.slow
def test_the_sample_course_stays_under_a_new_code(school, sample_class):
    set_course("SAMPLE", new_code="MATH101")
    remove_sample_class(school.site, "admin")
    assert codes(school.site, courses) == {"C", "D", "MATH101"}


@pytest.mark.slow
def test_the_files_work_as_ones_own_and_then_no_sample_class_is_added(school, need, tmp_path):
    need("yunet", "sface")
    tallycam.import_roster(draw_sample_file(SampleFile.ROSTER, tmp_path), course="OWN")
    assert len(tallycam.enroll(draw_sample_file(SampleFile.PORTRAITS, tmp_path), consent="drawn").enrolled) == 10
    before = codes(school.site, people), codes(school.site, courses)
    load(school("registrar"))
    assert "use that course instead" in school("registrar").get("/samples").text
    ok(school("registrar").delete("/api/samples"))
    assert (codes(school.site, people), codes(school.site, courses)) == before


@pytest.mark.slow
def test_a_new_admin_is_offered_their_time_zone_and_asked_for_a_course(browse, tmp_path):
    delete_course("C", with_marks=3)
    page = browse("admin", timezone_id="Asia/Tokyo")
    look_at(page, "first-steps")
    press(page, "Use Asia/Tokyo")
    expect(page.locator("#zone-offer")).to_be_hidden()
    assert read_settings().time_zone == "Asia/Tokyo"
    page.goto("/samples")
    look_at(page, "samples")
    with page.expect_download() as download:
        press(page, "Roster", "link")
    download.value.save_as(roster := tmp_path / download.value.suggested_filename)
    page.goto("/roster")
    page.locator("[name=file]").set_input_files(roster)
    expect(page.locator("#preview")).to_contain_text("This puts nobody on a course")
