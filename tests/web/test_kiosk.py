import itertools

import pytest

import tallycam
from tallycam.attendance.face_models import FaceModels
from tallycam.attendance.people.courses import join_course
from tallycam.attendance.people.details import link_twins, set_person
from tallycam.faces.liveness.challenge import Challenge
from tallycam.media.photo import read_photo
from tests.support import people
from tests.support.web import jpeg, lesson_now, ok

pytestmark = pytest.mark.slow
JPEG = {"Content-Type": "image/jpeg"}
BLINK_AND_GAPE = [("normal", 6), ("sleepy", 1), ("normal", 1), ("sleepy", 1), ("normal", 4), ("surprised", 6)]


@pytest.fixture
def lesson(school, faces, data, need, monkeypatch):
    """Yale's third subject is y, on course C, whose lesson is on now in room A1."""
    need("face-mesh")
    set_person("y", add=True, name="Yan")
    join_course("C", ["y"])
    people.enroll(data / "yale/subject03.happy", person="y")
    monkeypatch.setattr(Challenge, "random", lambda: Challenge(["blink", "open-mouth"]))
    # A frame every tenth of a second, however busy this machine is.
    monkeypatch.setattr("tallycam.web.kiosks.monotonic", itertools.count(1, 0.1).__next__)
    school.start_workers()
    return lesson_now()


@pytest.fixture
def attempt(school, data):
    def run(looks=BLINK_AND_GAPE, claimed=None, **place):
        link = ok(school("admin").post("/api/kiosks", json={"label": "Door", "room": "A1"} | place))["secret"]
        kiosk = school(link.partition("#")[2])
        screens = [ok(kiosk.post("/api/kiosk/attempt", json={"id": claimed}))]
        frames = (jpeg(read_photo(data / f"yale/subject03.{look}").frame.pixels) for look, n in looks for _ in range(n))
        while screens[-1]["state"] == "challenge":
            screens.append(ok(kiosk.post("/api/kiosk/frame", content=next(frames), headers=JPEG)))
        return list(dict.fromkeys(screen["text"] for screen in screens))

    return run


def mark_of(lesson, person="y"):
    return tallycam.sheet(lesson.course, lesson.starts_at).marks[person]


def test_each_action_is_asked_in_turn_and_then_the_lesson_is_marked(lesson, attempt):
    assert attempt() == ["Look at the camera", "Blink twice", "Open your mouth wide", "Welcome, Yan"]
    assert (mark_of(lesson).status, mark_of(lesson, "a").status) == ("present", "by_hand")


def test_many_kiosks_at_once_share_two_sets_of_models(school, lesson, attempt, monkeypatch):
    made, make = [], FaceModels.load
    monkeypatch.setattr(FaceModels, "load", lambda *how: made.append(how) or make(*how))
    for _ in range(4):
        link = ok(school("admin").post("/api/kiosks", json={"label": "Waiting", "room": "A1"}))["secret"]
        assert ok(school(link.partition("#")[2]).post("/api/kiosk/attempt", json={}))["state"] == "challenge"
    assert attempt()[-1] == "Welcome, Yan" and len(made) == 2


def test_someone_marked_absent_is_told_so_and_the_teacher_is_asked(lesson, attempt):
    tallycam.mark(lesson.course, lesson.starts_at, "absent", "y")
    assert attempt()[-1] == "Yan, you are marked absent"
    assert (mark_of(lesson).status, mark_of(lesson).queued) == ("absent", True)


def test_a_still_picture_marks_nobody(lesson, attempt):
    assert attempt([("normal", 60)])[-2:] == ["Blink twice", "Please try again"]
    assert (mark_of(lesson).status, mark_of(lesson).turned_away) == ("by_hand", True)
    assert not mark_of(lesson, "a").turned_away


def test_with_an_id_the_face_must_be_that_persons(lesson, attempt):
    assert attempt(claimed="a", ask_id=True)[-1] == attempt(claimed="nobody", ask_id=True)[-1] == "Not recognised"
    assert mark_of(lesson).status == mark_of(lesson, "a").status == "by_hand"
    assert mark_of(lesson).turned_away
    assert attempt(claimed=" Y", ask_id=True)[-1] == "Welcome, Yan"


def test_someone_from_another_room_is_not_named(lesson, attempt, tmp_path):
    people.enroll_named(tmp_path, {"x": 5})
    lesson_now("D", "B2")
    assert attempt(room="B2")[-1] == "Not recognised"


def test_a_twin_is_left_to_the_teacher(school, lesson, attempt):
    with school.site.writing() as db:
        link_twins(db, ["y", "a"])
    assert attempt()[-1] == "Not recognised"


def test_a_kiosk_needs_a_lesson_real_frames_and_its_token(school):
    kiosk = school("kiosk")
    assert "no lesson" in kiosk.post("/api/kiosk/attempt", json={}).text
    assert "is a JPEG" in kiosk.post("/api/kiosk/frame", content=b"text", headers=JPEG).text
    assert "Start an attempt" in kiosk.post("/api/kiosk/frame", content=jpeg(people.scene(99, 99)), headers=JPEG).text
    ok(school("admin").delete(f"/api/kiosks/{ok(school('admin').get('/api/kiosks'))[0]['id']}"))
    assert kiosk.get("/api/kiosk").status_code == 401
