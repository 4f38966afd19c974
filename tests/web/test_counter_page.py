import re
from datetime import UTC, datetime

from tests.support.live_road import Road
from tests.support.web import ok


def test_a_live_cameras_page_opens_at_the_present_and_leads_to_its_lines(school, monkeypatch):
    admin = school("admin")
    ok(admin.post("/api/cameras", json={"name": "road", "role": "traffic", "source": "usb:0", "lines": ["0,9,99,9"]}))
    Road(school.site).minute(0)
    for module in ("live.counter.results", "web.routes.counters"):
        monkeypatch.setattr(f"tallycam.{module}.now", lambda: datetime(2026, 3, 3, 22, 20, tzinfo=UTC))
    page = ok(admin.get("/counter?name=road")).text
    assert (
        "/cameras/edit?name=road" in page
        and "/cameras/edit" not in ok(school("analyst").get("/counter?name=road")).text
    )
    rows = ok(admin.get(re.search(r'data-source="([^"]*)"', page)[1].replace("&amp;", "&"))).text
    assert re.search(r"<tbody>.*?(\d{4}-\d\d-\d\d \d\d:\d\d)", rows, re.DOTALL)[1] == "2026-03-03 22:15"
