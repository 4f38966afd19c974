"""Real processes, and a link that is cut."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from io import StringIO

import pytest
import tomli_w

import tallycam
from tallycam.attendance.schedule.lessons import add_lesson
from tallycam.live import room
from tallycam.live.campus.box import read_link_status
from tallycam.live.status import read_camera_statuses
from tallycam.store.rows import now
from tallycam.store.site import Site
from tests.support import people
from tests.support.cameras import status, until, watching
from tests.support.wire import Wire

pytestmark = pytest.mark.slow

_BRISK = """
from datetime import timedelta
from tallycam.cli import main
from tallycam.live import room
from tallycam.live.campus import sync
room.SCAN_S, room.TIMETABLE_EVERY_S, room.PAUSES, sync.RENEW_EVERY_S = 0.3, 0.3, (timedelta(),) * 2, 1
main()
"""


@contextmanager
def running(*arguments):
    """It ends by being killed."""
    with subprocess.Popen(
        [sys.executable, "-c", _BRISK, *map(str, arguments)], stdout=subprocess.PIPE, text=True
    ) as child:
        try:
            yield child
        finally:
            child.kill()


def port_of(server):
    return next(int(found[1]) for line in server.stdout if (found := re.search(r"is at \S+:(\d+)/", line)))


@pytest.fixture
def lesson(database, tmp_path, webcam):
    people.enroll_named(tmp_path, {"ada": 0, "bo": 1, "cy": 2, "di": 3, "ed": 4}, course="C")
    webcam.rate = 10
    return add_lesson("C", now(), room="A1")


def marks(lesson):
    return {code: mark.status for code, mark in tallycam.sheet("C", lesson.starts_at).marks.items()}


@pytest.fixture
def join(command, monkeypatch, tmp_path, site):
    """Adds a box to the default site, and joins it from the folder `box`."""

    def run(*arguments, fails=False):
        run.token = getattr(run, "token", None) or command("box", "add", "north", "--room", "A1").out
        with monkeypatch.context() as patch:
            patch.setattr("sys.stdin", StringIO(run.token))
            patch.setenv("TALLYCAM_SITE", str(tmp_path / "box"))
            patch.delenv("TALLYCAM_DATABASE_URL", raising=False)
            return command("box", "join", *arguments, fails=fails)

    return run


def test_a_box_marks_without_its_link_and_each_mark_arrives_once(
    lesson, database, join, webcam, tmp_path, command, monkeypatch
):
    box = tmp_path / "box"
    monkeypatch.delenv("TALLYCAM_DATABASE_URL", raising=False)
    with running("serve", "--port", 0) as server, Wire(port_of(server)) as wire:
        assert "0 people's faces, for A1" in join(f"http://127.0.0.1:{wire.port}").out
        hall = {"role": "room", "source": webcam.address, "room": "A1"}
        (box / "cameras.toml").write_text(tomli_w.dumps({"cameras": {"hall": hall}, "health": {"port": 0}}))
        assert "5 people's faces, for A1" in join(f"http://127.0.0.1:{wire.port}").out
        wire.cut()
        webcam.show = people.row(0, 1, 3).copy
        with running("watch", "--site", box):
            until(lambda: (link := read_link_status(site=box)).queued and "cannot be reached" in link.link_fault)
        tallycam.mark("C", lesson.starts_at, "excused", "bo")
        tallycam.forget("di")
        webcam.show = people.row(0, 1, 3, 2).copy
        with running("watch", "--site", box):
            until(lambda: read_link_status(site=box).queued == 2)
            seen_by = now()
            assert marks(lesson)["ada"] == "by_hand"
            wire.loses_answer_to, wire.is_up = b"/api/box/sightings", True
            until(lambda: b"received" in wire.lost)
        assert marks(lesson)["ada"] == "present" and read_link_status(site=box).queued == 2
        wire.mend()
        webcam.show = people.row(7).copy
        with running("watch", "--site", box):
            until(lambda: (link := read_link_status(site=box)).people == 4 and not link.queued and not link.link_fault)
            assert json.loads(command("box", "list", "--json").out)[0]["renewed_at"]
            command("box", "remove", "north")
            until(lambda: "no longer knows this box" in read_camera_statuses(site=box)[0].detail)
    assert marks(lesson) == {"ada": "present", "bo": "excused", "cy": "present", "ed": "absent"}
    assert (
        tallycam.sheet("C", lesson.starts_at).marks["cy"].seen_at < seen_by and read_link_status(site=box).people == 0
    )
    assert wire.sent.count(b"/api/box/sightings") == 3 and len(database.run("SELECT * FROM receipts")) == 2
    assert database.run("SELECT taken_by FROM roll_calls") == [("camera hall at north",)]


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_box_tells_its_token_only_to_the_right_server_over_tls(campus, join, command):
    assert "`tallycam serve` prints it" in join("http://register.example", fails=True).err
    with running("serve", "--port", 0, "--tls") as server:
        fingerprint, url = server.stdout.readline().split()[-1], f"https://127.0.0.1:{port_of(server)}"
        assert "not trusted" in join(url, fails=True).err
        assert "another fingerprint" in join(url, "--fingerprint", "AB:CD", fails=True).err
        (campus.folder / "cameras.toml").write_text('[cameras.hall]\nrole = "room"\nsource = "0"\nroom = "a1"')
        assert "4 people's faces" in join(url, "--fingerprint", fingerprint).out
    campus.see(ada="present")
    assert "still queued" in command("box", "leave", "--site", campus.folder, fails=True).err
    campus.deliver()
    campus.see(bo="present")
    campus.replica.queue.set_aside(number := campus.replica.queue.first()[0], "It is refused.")
    assert "1 set aside. It is refused." in command("box", "leave", "--site", campus.folder, fails=True).err
    assert read_link_status(site=campus.folder).people == 4
    shutil.copytree(campus.folder, other := campus.folder.with_name("other"))
    command("box", "leave", "--site", other, "--discard")
    assert read_link_status(site=other) is None
    campus.replica.queue.remove(number)
    command("box", "leave", "--site", campus.folder)
    assert read_link_status() is None


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_straight_on_a_database_that_stops_it_loses_no_mark(lesson, database, webcam, monkeypatch):
    monkeypatch.setattr("tallycam.live.campus.sync.RENEW_EVERY_S", 1)
    for name, value in {"SCAN_S": 0.3, "TIMETABLE_EVERY_S": 0.3, "PAUSES": (room.timedelta(),) * 2}.items():
        monkeypatch.setattr(room, name, value)
    webcam.show = (people.row(0, 1) * 0 + 128).copy  # A stream keeps its first frame's size.
    with watching({"hall": {"role": "room", "source": webcam.address, "room": "A1"}}):
        until(lambda: status("hall").state == "watching")
        database.server.stop()
        try:
            webcam.show = people.row(0, 1).copy
            until(lambda: (link := read_link_status()).queued and link.link_fault)
            assert status("hall").healthy
        finally:
            database.server.start()
        until(lambda: not read_link_status().queued)
    assert tallycam.sheet("C", lesson.starts_at, site=Site()).having("present") == ["ada", "bo"]
    assert read_link_status().people == 0
