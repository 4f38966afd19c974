import hashlib
import itertools
import time
from datetime import timedelta

import numpy as np
import pytest

import tallycam
from tallycam.attendance.people.merge import merge_people
from tallycam.attendance.schedule.lessons import add_lesson
from tallycam.faces.liveness.challenge import Challenge
from tallycam.live.config import add_camera, parse_camera
from tallycam.live.door import door
from tallycam.live.door.admission import identify_at_door
from tallycam.live.door.approval import describe_exclusions, load_approved_gallery, update_approvals
from tallycam.live.status import fetch_door_screen
from tallycam.media.photo import read_photo
from tallycam.store.rows import now
from tallycam.store.tables import people as people_table
from tests.support import people
from tests.support.cameras import status, until, watching

AGREED = tallycam.Consent("Public sample", purpose="both")
WALL = people.scene(320, 243)
_DOING = {
    "Blink twice": ["normal"] * 8 + ["sleepy"] * 3 + ["normal"] * 3 + ["sleepy"] * 3 + ["normal"] * 6,
    "Open your mouth wide": ["normal"] * 4 + ["surprised"] * 8,
}


class Visitor:
    """A real face that does as the door's screen says, or with `obeys` off, a photo of it."""

    def __init__(self, data, obeys=True):
        looks = ("normal", "sleepy", "surprised")
        self._looks = {look: read_photo(data / f"yale/subject03.{look}").frame.pixels for look in looks}
        self._doing = {prompt: itertools.cycle(steps) for prompt, steps in _DOING.items()} if obeys else {}
        self.screens = []

    def __call__(self):
        self.screens.append(screen := fetch_door_screen("lab"))
        if screen.state == "admitted" or any(screen.state == "admitted" for screen in self.screens):
            return WALL
        return self._looks[next(self._doing[screen.text]) if screen.text in self._doing else "normal"]


@pytest.fixture
def lab(need, data, opened, webcam, monkeypatch, tmp_path):
    """A door's settings, on a site where ada (the visitor) and bo are enrolled."""
    need("yunet", "sface", "face-mesh")
    for name, file in {"ada": "subject03.happy", "bo": "subject05.normal"}.items():
        portrait = people.saved(read_photo(data / "yale" / file).frame.pixels, tmp_path / f"{name}.png")
        people.enroll(portrait, course="C", consent=AGREED)
    monkeypatch.setattr(Challenge, "random", lambda: Challenge(["blink", "open-mouth"]))
    monkeypatch.setattr(door, "VERDICT_S", 0.5)
    webcam.show = lambda: WALL
    relay = {"relay_pin": 17, "unlock_s": 0.2}
    # On a busy machine, an honest visitor may need several attempts.
    return {"role": "door", "source": webcam.address, "allow": ["ada"], "max_failures": 20, **relay}


def unlocked(pins):
    return sum(state.state for state in pins.pin(17).states)


@pytest.mark.slow
def test_motion_wakes_it_and_whoever_is_allowed_comes_in_and_is_marked(lab, data, webcam, hook, pins, command):
    lesson = add_lesson("C", now() - timedelta(minutes=1), room="A1")
    with watching({"lab": lab | {"room": "A1"}}, webhook=hook.settings, events={"names": True}):
        until(lambda: fetch_door_screen("lab").state == "asleep")
        time.sleep(0.5)
        assert status("lab").state == "asleep"
        webcam.show = visitor = Visitor(data)
        until(lambda: any(body["outcome"] == "admitted" for body in hook.of("door")))
        until(lambda: unlocked(pins) == 1 and not pins.pin(17).state)
    assert hook.of("door")[-1]["person"]["id"] == "ada"
    assert {(screen.text, screen.step) for screen in visitor.screens} >= {
        ("Blink twice", 1),
        ("Open your mouth wide", 2),
    }
    assert tallycam.sheet("C", lesson.starts_at).having("present") == ["ada"]
    assert "lab: admitted" in command("log", "--id", "ada").out
    tallycam.forget("ada")
    assert "admitted" not in command("log").out


@pytest.mark.slow
def test_someone_who_is_enrolled_but_not_allowed_stays_out(lab, data, webcam, hook, pins):
    with watching({"lab": lab | {"allow": ["bo"], "sensor_pin": 4}}, webhook=hook.settings) as log:
        until(lambda: fetch_door_screen("lab").state == "asleep")
        webcam.show = Visitor(data)
        time.sleep(1)
        assert fetch_door_screen("lab").state == "asleep"  # With a sensor, movement alone does not wake it.
        pins.pin(4).drive_high()
        until(lambda: any("not recognised as anyone allowed" in line for line in log))
    assert not unlocked(pins) and hook.of("door")[0]["outcome"] == "refused"


@pytest.mark.slow
def test_a_photo_ends_in_a_lockout_that_a_restart_does_not_lift(lab, data, webcam, hook, pins, monkeypatch):
    monkeypatch.setattr("tallycam.faces.liveness.challenge.STEP_LIMIT_S", 0.5)
    cameras = {"lab": lab | {"max_failures": 2}}
    with watching(cameras, webhook=hook.settings):
        until(lambda: fetch_door_screen("lab").state == "asleep")
        time.sleep(0.5)
        webcam.show = Visitor(data, obeys=False)
        until(lambda: fetch_door_screen("lab").state == "locked out")
    assert [body["outcome"] for body in hook.of("door")] == ["refused", "locked_out"]
    with watching(cameras):
        assert until(lambda: fetch_door_screen("lab").state == "locked out") and not unlocked(pins)


@pytest.mark.slow
def test_only_a_sure_face_of_an_allowed_person_with_consent_is_admitted(opened, need, tmp_path):
    need("yunet", "sface")
    people.enroll_named(tmp_path, {"ada": 0, "bo": 1, "cy": 2, "di": 3, "ed": 4}, consent=AGREED)

    lab = parse_camera({"name": "lab", "role": "door", "source": "0", "allow": ["ada", "cy", "di", "ed"]})

    def admitted(person):
        with opened.writing() as db:
            update_approvals(db, opened.vault, lab)
            gallery = load_approved_gallery(db, opened.vault, lab)[0]
            templates = people.recogniser().templates(np.array([people.crop(person)]))
            found = identify_at_door(db, gallery, people.recogniser(), templates)
        return found and found.person.code

    assert list(map(admitted, range(6))) == ["ada", None, "cy", "di", "ed", None]
    tallycam.withdraw_consent("cy")
    with opened.writing() as db:
        db.execute(people_table.update().filter_by(code="di").values(twins="pair"))
        db.execute(people_table.update().filter_by(code="ed").values(by_hand="asked to be"))
    assert list(map(admitted, range(6))) == ["ada", None, None, None, None, None]


@pytest.mark.slow
def test_a_face_enrolled_under_an_allowed_id_opens_nothing_until_it_is_approved(opened, need, tmp_path, command):
    need("yunet", "sface")
    people.enroll_named(tmp_path, {"ada": 0, "eve": 2}, consent=AGREED)
    lab = parse_camera({"name": "lab", "role": "door", "source": "0", "allow": ["ada", "bo"]})
    add_camera(lab)

    def admitted():
        with opened.writing() as db:
            update_approvals(db, opened.vault, lab)
            gallery, waiting = load_approved_gallery(db, opened.vault, lab)
            faces = (people.recogniser().templates(np.array([people.crop(person)])) for person in range(4))
            return [bool(identify_at_door(db, gallery, people.recogniser(), face)) for face in faces], waiting

    assert admitted() == ([True, False, False, False], [])
    people.enroll_named(tmp_path, {"bo": 1}, consent=AGREED)
    merge_people("eve", "ada")
    assert admitted() == ([True, False, False, False], ["ada", "bo"])
    people.enroll_named(tmp_path, {"ada": 3}, replace=True)
    command("camera", "approve", "lab", "bo")
    assert admitted() == ([False, True, False, False], ["ada"])
    assert "not on the list" in command("camera", "approve", "lab", "eve", fails=True).err


@pytest.mark.slow
def test_it_recognises_only_those_who_agreed_to_doors_and_names_the_rest(opened, need, tmp_path, command):
    need("yunet", "sface")
    for face, (name, purpose) in enumerate({"ada": None, "bo": "doors", "cy": "both", "di": "Attendance"}.items()):
        people.enroll_named(tmp_path, {name: face}, consent=tallycam.Consent("Form", purpose=purpose))
    add_camera(lab := parse_camera({"name": "lab", "role": "door", "source": "0", "allow": ["ada", "bo", "cy", "di"]}))

    def review():
        with opened.writing() as db:
            update_approvals(db, opened.vault, lab)
            return load_approved_gallery(db, opened.vault, lab)[0].people, describe_exclusions(db, opened.vault, lab)

    trusted, notice = review()
    assert trusted == ["bo", "cy"] and "cover doors: ada, di." in notice and "consent give ID --purpose both" in notice
    assert "does not cover doors" in command("camera", "approve", "lab", "ada", fails=True).err
    command("consent", "give", "ada", "di", "--purpose", "both", "--note", "New form")
    assert review() == (["ada", "bo", "cy", "di"], "")
    command("consent", "give", "cy", "--purpose", "attendance", "--note", "Changed their mind")
    assert review()[0] == ["ada", "bo", "di"]
    tallycam.forget("ada")
    assert hashlib.sha256(b"ada").hexdigest().encode() not in (opened.folder / "tallycam.db").read_bytes()
