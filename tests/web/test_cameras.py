import pytest
from playwright.sync_api import expect

from tallycam.attendance.enrolment.consent import Consent, give_consent
from tallycam.attendance.reports.lists import change_log
from tallycam.live.config import find_camera
from tallycam.traffic.scene.scene import Line
from tests.support import people
from tests.support.browser import look_at, press
from tests.support.cameras import SECRET, mjpeg_camera
from tests.support.web import ok


def test_a_camera_is_tested_added_and_removed_without_its_password_showing(school, caplog):
    admin = school("admin")
    with mjpeg_camera(people.scene(320, 240)) as address:
        camera = {"name": "Hall", "role": "room", "room": "A1", "source": f"http://viewer:{SECRET}@{address}"}
        assert ok(admin.post("/api/cameras/test", json=camera))["width"] == 320
        refused = [
            admin.post("/api/cameras/test", json=camera | {"source": f"http://nobody:{SECRET}@{address}"}),
            admin.post("/api/cameras", json=camera | {"rotate": 7}),
            admin.post("/api/cameras", json=[camera]),
        ]
        ok(admin.post("/api/cameras", json=camera))
        assert ok(admin.post("/api/camera/test?name=Hall")).content.startswith(b"\xff\xd8")
    assert all(answer.status_code in (400, 422) for answer in refused)
    assert ok(admin.get("/api/cameras"))[0]["state"] == "stopped"
    shown = [answer.text for answer in (*refused, admin.get("/api/cameras"), ok(admin.get("/cameras")))]
    assert address in shown[-1] and SECRET not in "".join([*shown, change_log().as_csv(), caplog.text])
    ok(admin.delete("/api/camera?name=Hall"))
    assert ok(admin.get("/api/cameras")) == []


def test_an_edit_keeps_what_is_left_out_but_sends_no_login_to_a_new_address(school):
    admin, login = school("admin"), {"username": "viewer", "password": SECRET}
    road = {
        "name": "Road",
        "role": "traffic",
        "source": "http://127.0.0.1:9/a",
        "lines": ["0,9,99,9"],
        "detector": "motion",
    }
    ok(admin.post("/api/cameras", json=road | login))
    ok(admin.patch("/api/camera?name=Road", json={"lines": ["0,20,99,20"], "detector": ""}))
    camera = find_camera("Road")
    assert (camera.lines, camera.detector, camera.password) == (("0,20,99,20",), None, SECRET)
    assert SECRET not in ok(admin.get("/cameras/edit?name=Road")).text + change_log().as_csv()
    for wrong in ({"lines": []}, {"lines": ["1,2"]}, {"name": "Lane"}, {"scene": "a.toml"}, {"room": "A1"}):
        assert admin.patch("/api/camera?name=Road", json=wrong).status_code == 400 and find_camera("Road") == camera
    ok(admin.patch("/api/camera?name=Road", json={"source": "http://127.0.0.1:9/b"}))
    assert find_camera("Road").password is None


@pytest.mark.slow
def test_a_line_is_moved_by_dragging_it(browse, school):
    page = browse("admin")
    with mjpeg_camera(people.scene(640, 360)) as address:
        road = {"name": "Road", "role": "traffic", "source": f"http://viewer:{SECRET}@{address}"}
        ok(school("admin").post("/api/cameras", json=road | {"lines": ["main=100,180,540,180", "10,10,10,90"]}))
        page.goto("/cameras")
        press(page, "Edit", "link")
        expect(page.locator("#preview line")).to_have_count(2)
        box = page.locator("#preview line").first.bounding_box()
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x, y + 40)
        page.mouse.up()
        look_at(page, "camera-edit")
        press(page, "Save")
        page.wait_for_url("**/cameras")
    moved, other = map(Line.parse, find_camera("Road").lines)
    assert (moved.name, moved.x1, other.name) == ("main", 100, "10,10,10,90") and moved.y1 == moved.y2 > 200


def test_an_id_that_is_given_up_opens_no_door(school):
    admin = school("admin")
    ok(admin.post("/api/cameras", json={"name": "Lab", "role": "door", "source": "usb:0", "allow": list("abcx")}))
    assert ok(admin.patch("/api/person?id=x", json={"new_id": "x", "name": "Xi"}))["notices"] == []
    assert "Lab" in ok(admin.patch("/api/person?id=a", json={"new_id": "z"}))["notices"][0]
    ok(admin.post("/api/person/merge?id=b", json={"into": "x", "anyway": True}))
    ok(admin.delete("/api/person?id=c"))
    assert ok(admin.get("/api/cameras"))[0]["allow"] == ["x"]
    ok(admin.delete("/api/camera/lockout?name=Lab"))


@pytest.mark.slow
def test_a_door_is_told_to_trust_photos_and_names_no_file(school, faces):
    admin, door = school("admin"), {"name": "Lab", "role": "door", "source": "usb:0", "allow": ["a"]}
    secure = {"source": "https://127.0.0.1/video", "certificate": "key"}
    assert "only by whoever runs it" in admin.post("/api/cameras", json=door | secure).text
    ok(admin.post("/api/cameras", json=door))
    assert "not on the list" in admin.post("/api/camera/approval?name=Lab", json={"people": ["b"]}).text
    assert "record that on their page" in admin.post("/api/camera/approval?name=Lab", json={"people": ["a"]}).text
    give_consent(["a"], Consent("Form", purpose="both"))
    ok(admin.post("/api/camera/approval?name=Lab", json={"people": ["a"]}))
    assert "photos approved" in change_log().as_csv()
