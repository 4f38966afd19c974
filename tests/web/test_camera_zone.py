from datetime import UTC, datetime

import pytest

from tallycam.attendance.policy import change_setting
from tallycam.live import outages
from tallycam.live.status import build_outage_report
from tests.support.live_road import Road
from tests.support.web import ok


@pytest.mark.parametrize(
    ("scene", "zone", "shown"),
    [
        (None, "Asia/Kolkata", "2026-03-02 13:35"),
        ('zone = "Asia/Tokyo"\n[classes]\nall = ["car"]', "Asia/Tokyo", "2026-03-02 17:05"),
    ],
)
def test_an_outage_is_shown_at_one_time_and_with_its_zone(school, scene, zone, shown):
    change_setting("time-zone", "Asia/Kolkata")
    admin = school("admin")
    ok(admin.post("/api/cameras", json={"name": "road", "role": "traffic", "source": "usb:0", "lines": ["0,9,99,9"]}))
    Road(school.site, scene=scene).minute(0)
    with school.site.writing() as db:
        outages.write_heartbeats(db, ["road"])
        outages.begin_outage(db, "road", datetime(2026, 3, 2, 8, 5, tzinfo=UTC), "It sent no picture.")
    for address in ("/cameras", "/counter/rows?name=road&table=outages"):
        page = ok(admin.get(address)).text
        assert shown in page and zone in page
    assert build_outage_report("road").tables["Outages"].rows[0][0].startswith(shown.replace(" ", "T"))
