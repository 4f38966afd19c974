"""A study's times: the start that was typed, the site's zone and the frame rate."""

import re

import pytest
from sqlalchemy import update

import tallycam
from tallycam.attendance.policy import change_setting
from tallycam.store.vault import KEY_FILE
from tallycam.store.web_tables import studies
from tests.support.videos import record
from tests.support.web import ok

SCENE = {"lines": [{"name": "A", "points": [[0, 9], [99, 9]]}]}


@pytest.fixture
def study(school, tmp_path):
    """Each of its videos lasts 2 s."""

    class Study:
        client = school("analyst")
        api = "/api" + ok(client.post("/api/studies", json={"name": "Road"}))["location"]

        def upload(self, *names, **options):
            for name in names:
                ok(
                    self.client.put(
                        f"{self.api}/videos/{name}", content=record(tmp_path / name, **options).read_bytes()
                    )
                )

        def remove(self, name):
            return ok(self.client.delete(f"{self.api}/videos/{name}"))["notices"]

        def page(self):
            return ok(self.client.get(self.api.removeprefix("/api"))).text

        def starts(self):
            return dict(re.findall(r"<strong>(.*?)</strong><small>(?:\S+ )?(\d\d:\d\d:\d\d)", self.page()))

    return Study()


def test_a_typed_start_stays_with_its_video(study):
    study.upload("c.mp4", "d.mp4", "e.mp4")
    counting = {"scene": SCENE, "options": {"start": "2027-03-01T07:00"}}
    ok(study.client.post(f"{study.api}/count", json=counting))
    study.upload("a.mp4", "b.mp4")
    ok(study.client.post(f"{study.api}/count", json=counting))
    assert list(study.starts().values()) == ["06:59:56", "06:59:58", "07:00:00", "07:00:02", "07:00:04"]
    assert not study.remove("a.mp4") + study.remove("b.mp4") + study.remove("c.mp4")
    assert study.starts() == {"d.mp4": "07:00:02", "e.mp4": "07:00:04"}
    study.upload("f.mp4")
    assert "f.mp4 has no time of its own" in study.remove("e.mp4")[0]


def test_a_study_is_in_the_sites_zone(study, tmp_path):
    change_setting("time-zone", "Asia/Kolkata")
    study.upload("20270301T070000Z.mp4")
    assert "in Asia/Kolkata" in study.page() and list(study.starts().values()) == ["12:30:00"]
    count = tallycam.count(tmp_path / "20270301T070000Z.mp4", ["0,9,99,9"], detector="motion")
    assert count.footage.timeline.format_time(0) == "2027-03-01T12:30:00+05:30"


def test_a_count_takes_the_sites_zone_without_its_key(study, school, tmp_path):
    change_setting("time-zone", "Asia/Kolkata")
    (school.site.folder / KEY_FILE).unlink()
    count = tallycam.count(record(tmp_path / "20270301T070000Z.mp4"), ["0,9,99,9"], detector="motion")
    assert count.footage.timeline.format_time(0) == "2027-03-01T12:30:00+05:30"


def test_videos_that_the_release_took_in_are_read_again(study, school):
    study.upload("a.mjpeg", codec="mjpeg")
    facts = {"name": "a.mjpeg", "size": 1, "width": 128, "height": 96, "duration_s": None, "taken_at": None}
    with school.site.writing() as db:
        db.execute(update(studies).values(videos=[facts]))
    assert "states no frame rate" in study.page()
    assert not ok(study.client.get(study.api))["videos"][0]["states_rate"]


def test_a_video_that_states_no_rate_is_not_counted_without_one(study):
    study.upload("a.mjpeg", codec="mjpeg")
    assert "states no frame rate" in study.page()
    assert "states no frame rate" in study.client.post(f"{study.api}/count", json={"scene": SCENE}).text
    assert study.client.put(f"{study.api}/times", json={"fps": 0}).status_code == 400
    ok(study.client.put(f"{study.api}/times", json={"fps": 12.5}))
    ok(study.client.post(f"{study.api}/count", json={"scene": SCENE}))
    assert "preview" in study.client.put(f"{study.api}/videos/GL010042.LRV", content=b"x").text
