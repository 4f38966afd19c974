"""A change is checked and logged alike, whether it comes from the command line or from the browser."""

import shlex

import pytest

from tallycam.attendance.people.places import set_campus
from tallycam.attendance.policy import read_settings
from tallycam.attendance.reports.lists import change_log
from tallycam.live.config import find_camera
from tallycam.store.vault import KEY_FILE
from tests.support.web import ok

DOOR = {"name": "Lab", "role": "door", "source": "usb:0", "allow": ["a", "b"]}
# Each change as a command and as a request. A change that is repeated logs nothing the second time.
CHANGES = [
    ("camera add Lab usb:0 --role door --allow a --allow b", "POST", "/api/cameras", DOOR),
    ("camera edit Lab --rotate 90", "PATCH", "/api/camera?name=Lab", {"rotate": 90}),
    ("camera edit Lab --rotate 90", "PATCH", "/api/camera?name=Lab", {"rotate": 90}),
    ("camera disallow b", "PATCH", "/api/camera?name=Lab", {"allow": ["a"]}),
    ("camera pardon Lab", "DELETE", "/api/camera/lockout?name=Lab", None),
    ("camera remove Lab", "DELETE", "/api/camera?name=Lab", None),
    ("account add kim --role analyst", "POST", "/api/accounts", {"name": "kim", "role": "analyst"}),
    ("account link kim", "POST", "/api/account/link?name=kim", None),
    ("account remove kim", "DELETE", "/api/account?name=kim", None),
    ("settings grace-minutes 9", "PATCH", "/api/settings", {"grace_minutes": 9}),
    ("settings grace-minutes 9", "PATCH", "/api/settings", {"grace_minutes": 9}),
    ("settings grace-minutes 5", "PATCH", "/api/settings", {"grace_minutes": 5}),
    ("person set a --campus North", "PATCH", "/api/person?id=a", {"campus": "North"}),
    ("person set a --campus North", "PATCH", "/api/person?id=a", {"campus": "North"}),
    ("person set a --campus ''", "PATCH", "/api/person?id=a", {"campus": ""}),
]


def read_log():
    return [row[1:] for row in change_log(last=None).table.rows]


def test_both_interfaces_write_the_same_log(school, command):
    set_campus("North")
    start = len(read_log())
    for arguments, *_ in CHANGES:
        command(*shlex.split(arguments), "--by", "admin")
    from_commands = read_log()[start:]
    for _, method, url, body in CHANGES:
        ok(school("admin").request(method, url, json=body))
    assert read_log()[start:] == from_commands * 2
    assert len(from_commands) == len(CHANGES) - 3
    assert [row[-1] for row in from_commands if row[:2] == ["admin", "camera"]] == [
        "Lab added, at usb:0",
        "Lab changed: rotate",
        "Lab changed: allow",
        "Lab removed",
    ]


@pytest.mark.parametrize(
    ("arguments", "method", "url", "body", "cause"),
    [
        ("camera add Lab usb:1 --role door --allow a", "POST", "/api/cameras", DOOR, "already a camera called Lab"),
        ("camera edit Lab --rotate 7", "PATCH", "/api/camera?name=Lab", {"rotate": 7}, "0, 90, 180 or 270"),
        ("camera remove Hall", "DELETE", "/api/camera?name=Hall", None, "no camera called 'Hall'"),
        ("account remove admin", "DELETE", "/api/account?name=admin", None, "the only admin"),
    ],
)
def test_both_interfaces_refuse_a_change_and_log_nothing(school, command, arguments, method, url, body, cause):
    ok(school("admin").post("/api/cameras", json=DOOR))
    log = read_log()
    assert cause in command(*arguments.split(), fails=True).err
    assert cause in school("admin").request(method, url, json=body).json()["detail"]
    assert read_log() == log


def test_one_wrong_setting_saves_none(school):
    response = school("admin").patch("/api/settings", json={"grace_minutes": 9, "risk_run": 1})
    assert response.status_code == 400 and read_settings().grace_minutes == 5


def test_someone_is_taken_off_a_door_while_the_register_cannot_be_opened(school, command, caplog):
    ok(school("admin").post("/api/cameras", json=DOOR))
    (school.site.folder / KEY_FILE).unlink()
    printed = command("camera", "disallow", "b")
    assert find_camera("Lab").allow == ("a",)
    assert "the log could not be written" in printed.err + caplog.text
