import pytest

from tallycam.admin.campus_boxes import set_box
from tallycam.store.rows import now
from tallycam.web.access import ANYONE
from tests.support.routes import ROUTES, visit
from tests.support.web import lesson_now, ok

pytestmark = pytest.mark.slow


@pytest.fixture
def box(school):
    lesson_now()
    return school(set_box("north", ["A1"], add=True))


def test_a_boxs_token_opens_its_two_routes_and_nobody_elses_opens_those(box, school):
    for method, path, roles in ROUTES:
        if roles == ("box",):
            assert visit(school("admin"), method, path).status_code == 403
        elif roles != ANYONE:
            assert visit(box, method, path).status_code == 403, path
    assert [
        row["code"] for row in ok(box.post("/api/box/lease", json={"digest": ""}))["contents"]["rows"]["rooms"]
    ] == ["A1"]


def test_a_sighting_that_makes_no_sense_is_refused(box):
    attempt = {
        "camera": "lab",
        "at": now().isoformat(),
        "room_id": None,
        "models": {},
        "seen": [],
        "outcome": "refused",
    }
    seen = {"ticket": [2**40, attempt["at"]], "outcome": "present", "score": 1, "seen_at": attempt["at"]}
    for wrong in ({"camera": "a\0"}, {"at": "2021-03-01T09:00"}, {"at": "9999-12-31T23:00-05:00"}, {"seen": [seen]}):
        assert box.post("/api/box/sightings", json=attempt | wrong).status_code == 422, wrong
    assert ok(box.post("/api/box/sightings", json=attempt))["received"]
