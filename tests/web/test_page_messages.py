"""What the server answers to mistakes names the page's controls, and no option, command, key or path."""

import re

import pytest

from tests.support.web import ok

NOT_FOR_A_PAGE = re.compile(r"--[a-z]|`|\[|[a-z]_[a-z]|\.scratch")
DOOR = {"name": "Gate", "role": "door", "source": "usb:0", "allow": ["a"]}


def refusal(answer):
    assert answer.status_code == 400, answer.text
    detail = answer.json()["detail"]
    assert not NOT_FOR_A_PAGE.search(detail), detail
    return detail


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"relay_pin": 99}, "“Relay's GPIO pin”: "),
        ({"relay_pin": 4, "sensor_pin": 4}, "“Relay's GPIO pin” and “Infrared sensor's pin” must differ"),
        ({"allow": []}, "“Who may enter”"),
        ({"role": "room", "room": "A1"}, "“Who may enter” does not apply to a room camera"),
    ],
)
def test_a_camera_is_refused_in_the_words_of_its_form(school, changes, words):
    assert words in refusal(school("admin").post("/api/cameras", json=DOOR | changes))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"id,start\ns1,01/02/2027\n", "“Dates” under Options"),
        ("id,name\ns1,Zoë\n".encode("cp1252"), "“Encoding” under Options"),
        (b"colour,shape\nred,round\n", "“Column” under Options"),
    ],
)
def test_a_roster_is_refused_with_the_field_that_helps(school, content, words):
    answer = school("registrar").post("/api/roster", data={"course": "C"}, files={"file": ("class.csv", content)})
    detail = refusal(answer)
    assert words in detail and detail.startswith("class.csv: ")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[[lines]]\nname = "A"\npoints = [[1, 1], [1, 1]]', "Line 1, points: must be two different points"),
        ('[[zones]]\nname = "A"\npoints = [[1, 1]]', "Zone 1, points: must be 3 or more points"),
        ('name = "Road"', "Draw a line"),
    ],
)
def test_a_scene_is_refused_without_its_keys(school, text, words):
    analyst = school("analyst")
    api = "/api" + ok(analyst.post("/api/studies", json={"name": "Road"}))["location"]
    assert words in refusal(analyst.post(f"{api}/scene-file", files={"file": ("scene.toml", text)}))
