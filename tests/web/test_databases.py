"""The app on either database, and two servers on one."""

import shutil

import pytest

from tallycam.admin.studies.queue import read_queue
from tallycam.attendance.people.details import set_person
from tallycam.store.site import Site
from tallycam.web.app import create_app
from tallycam.web.routes.reports import REPORT_KINDS
from tests.support.routes import ABOUT_C, ROUTES, visit
from tests.support.studies import SCENE, uploaded
from tests.support.web import School, ok

pytestmark = pytest.mark.slow
on_postgresql = pytest.mark.parametrize("database", ["postgresql"], indirect=True)


@on_postgresql
def test_every_page_and_report_can_be_read(either_school):
    admin = either_school("admin")
    for method, path, _ in ROUTES:
        assert method != "GET" or visit(admin, method, path).status_code < 500, path
    for name in REPORT_KINDS:
        assert ok(admin.get(f"/api/reports/{name}", params=ABOUT_C))["tables"]


def test_a_search_ignores_case_in_any_script_and_the_order_of_words(either_school):
    set_person("a", name="Łucja Żak (Ж.)")
    admin = either_school("admin")
    for words in ("łucja", "żAK ŁUC", "(ж.)", "Żak a"):
        assert [person["id"] for person in ok(admin.get("/api/people", params={"q": words}))] == ["a"]
    assert ok(admin.get("/api/people", params={"q": "ż.k"})) == ok(admin.get("/api/people", params={"q": "%"})) == []
    assert "analyst" not in ok(admin.get("/settings?q=TEACHER")).text.partition("<dialog")[0]


@on_postgresql
def test_a_study_is_its_servers_own(either_school, crossroads, tmp_path):
    second = Site(shutil.copytree(either_school.site.folder, tmp_path / "second"))
    here, there = either_school("analyst"), School(create_app(second), either_school.secrets, None)("analyst")
    api = uploaded(here, crossroads)
    ok(here.post(f"{api}/count", json={"scene": SCENE}))
    assert [len(ok(client.get("/api/studies"))) for client in (here, there)] == [1, 0]
    assert [len(read_queue(site)) for site in (either_school.site, second)] == [1, 0]
    assert there.delete(api).status_code == 404


@on_postgresql
def test_a_database_that_is_down_is_answered_for_and_found_again(either_school, database):
    admin = either_school("admin")
    ok(admin.get("/api/me"))
    database.server.stop()
    try:
        answers = [
            admin.get("/api/me"),
            admin.get("/today"),
            either_school().post("/sign-in", json={"name": "a", "password": "b"}),
        ]
    finally:
        database.server.start()
    assert all(answer.status_code == 503 and "PostgreSQL" not in answer.text for answer in answers)
    ok(admin.get("/api/me"))
