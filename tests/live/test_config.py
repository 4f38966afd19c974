import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tallycam import TallycamError
from tallycam.live.config import (
    add_camera,
    config_path,
    list_cameras,
    parse_camera,
    read_config,
    remove_camera,
    remove_from_doors,
)
from tallycam.web.certificate import ensure_certificate

ROAD = {"name": "road", "role": "traffic", "source": "rtsp://me:SECRET@cam.test/a", "lines": ["0,0,9,9"]}
WRITTEN = """# Our cameras
[cameras.lab]
role = "door"
source = "usb:0"
allow = ["ada", "bo", 17]

# Upstairs
[cameras.hall]
role = "room"  # the large one
source = "picamera"
room = 101
"""


@pytest.fixture
def written(site):
    def write(text=WRITTEN):
        site.mkdir(exist_ok=True)
        config_path().write_bytes(text if isinstance(text, bytes) else text.encode())

    return write


def test_the_file_is_its_owners_alone(written):
    assert list_cameras() == []
    add_camera(parse_camera(ROAD))
    assert config_path().stat().st_mode & 0o777 == 0o600
    config_path().chmod(0o644)
    assert "SECRET" not in repr(read_config()) and config_path().stat().st_mode & 0o777 == 0o600


def test_editing_keeps_comments(written):
    written()
    add_camera(parse_camera(ROAD))
    remove_camera("lab")
    assert [camera.name for camera in list_cameras()] == ["hall", "road"]
    assert all(comment in config_path().read_text() for comment in ("# Our cameras", "# Upstairs", "# the large one"))


def test_a_file_laid_out_another_way_is_edited_too(written):
    written('cameras = { a = { role = "room", source = "0", room = "A" } }\n[events]\nnames = true')
    add_camera(parse_camera(ROAD))
    remove_camera("a")
    assert list(read_config().cameras) == ["road"] and read_config().events.names


def test_as_notepad_saves_it(written):
    written(b"\xef\xbb\xbf" + WRITTEN.replace("\n", "\r\n").encode())
    assert [(camera.allow, camera.room) for camera in list_cameras()] == [(("ada", "bo", "17"), None), ((), "101")]


def test_someone_is_taken_off_every_list(written, command):
    written(WRITTEN.replace(", 17", ""))
    assert remove_from_doors("ada") == ["lab"] and "at lab" in command("camera", "disallow", "bo").out
    assert "No door allows 'ada'" in command("camera", "disallow", "ada", fails=True).err
    assert list_cameras()[0].allow == () and "ada" not in config_path().read_text()
    assert "# Upstairs" in config_path().read_text()


def test_an_id_that_is_given_up_leaves_the_doors(written, command):
    written()
    for person in ("ada", "bo"):
        command("person", "add", person)
    command("forget", "ada", "--yes")
    command("person", "set", "bo", "--id", "cy")
    assert list_cameras()[0].allow == ("17",)


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text('aA1 ."\\[]#=/+王', min_size=1, max_size=8).filter(lambda name: name == name.strip()))
def test_any_name_comes_back_and_has_a_safe_slug(written, name):
    written()
    add_camera(camera := parse_camera(ROAD | {"name": name}))
    assert list_cameras()[-1] == camera and set(camera.slug) <= set("abcdef0123456789-")
    remove_camera(name)
    assert config_path().read_text().strip() == WRITTEN.strip()


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("room = 101", "rom = 101", "cameras.hall.rom: unknown key; is it room?"),
        ("room = 101", "", "needs a room"),
        ("room = 101", "room = 1\nrelay_pin = 4", "relay_pin does not apply to a room camera"),
        ('allow = ["ada", "bo", 17]', "", "a door needs allow"),
        ('["ada", "bo", 17]', '"ada"', "must be a list"),
        ("17]", "17]\nunlock_s = 3600", "unlock_s"),
        ("17]", "17]\nunlock_s = nan", "unlock_s"),
        ("17]", "17]\nrelay_pin = true", "relay_pin"),
        ("17]", '17]\nrelay_pin = 4\n[cameras.b]\nrole = "door"\nsource = "1"\nallow = []\nsensor_pin = 4', "pin 4"),
        ('"usb:0"', '"rtsp://me:SECRET/1@cam.test/"', "unclear where the password"),
        ('"usb:0"', "rtsp://me:SECRET@cam.test/", "not valid TOML"),
        ("[cameras.lab]", '[webhook]\nurl = "http://hook.test/"\nsecret = "SECRET"\n[cameras.lab]', "webhook.secret"),
        ("[cameras.lab]", "[cameras]", "[cameras.gate]"),
    ],
)
def test_each_complaint_names_its_cause_and_no_password(written, old, new, complaint):
    written(WRITTEN.replace(old, new))
    with pytest.raises(TallycamError) as raised:
        add_camera(parse_camera(ROAD))
    assert complaint in raised.value.message and "SECRET" not in raised.value.message + str(raised.value)
    assert config_path().read_text() == WRITTEN.replace(old, new)


def test_the_commands(command):
    command("camera", "add", "Main gate", ROAD["source"], "--role", "traffic", "--line", "0,0,9,9")
    assert "already" in command("camera", "add", "Main gate", "0", "--role", "room", "--room", "A", fails=True).err
    listed = command("camera", "list").out
    assert "rtsp://cam.test/a" in listed and "stopped" in listed and "SECRET" not in listed
    command("camera", "remove", "Main gate")
    assert "lists no camera" in command("watch", fails=True).err


@pytest.mark.slow
def test_a_cameras_certificate_is_found_from_the_file_and_checked_when_added(written, site, command):
    written('health.port = 0\n[cameras.a]\nrole="room"\nroom="A"\nsource="rtsps://cam.test/a"\ncertificate="tls.pem"')
    assert list_cameras()[0].shown_source == "rtsps://cam.test/a"
    assert "tls.pem: cannot be read" in command("watch", fails=True).err
    ensure_certificate(site, ["cam.test"])
    assert list_cameras()[0].address().certificate == site / "tls.pem"
    adding = ("camera", "add", "b", "rtsps://cam.test/b", "--role", "room", "--room", "B", "--certificate")
    assert "not a PEM certificate" in command(*adding, config_path(), fails=True).err
