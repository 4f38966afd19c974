"""A sighting that can never be delivered holds up no other."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import tallycam
from tallycam.live.campus import link, sync
from tallycam.live.campus.link import DatabaseLink, ServerLink, SightingRefusedError
from tallycam.live.campus.receive import receive_sighting
from tallycam.live.campus.sync import CampusSync
from tallycam.live.config import parse_camera
from tests.support.cameras import until
from tests.support.databases import only_sqlite

HALL = parse_camera({"name": "hall", "role": "room", "source": "0", "room": "A1"})


def keep(campus, monkeypatch, done):
    """Runs the link until `done` holds for its status. Returns what it reported."""
    monkeypatch.setattr(sync, "_QUEUE_EVERY_S", 0.01)
    monkeypatch.setattr(CampusSync, "_link", lambda _: DatabaseLink(campus.site, [HALL]))
    notices = []
    running = CampusSync(campus.site, campus.replica, notices.append)
    running.set_cameras([HALL])
    try:
        until(lambda: done(campus.replica.status()))
    finally:
        running.close()
    return " ".join(notices)


@only_sqlite
@pytest.mark.slow
def test_one_that_is_always_refused_is_set_aside_reported_and_offered_again(campus, monkeypatch, command):
    refused = campus.see(ada="present")
    campus.see(bo="present")
    with monkeypatch.context() as patch:
        patch.setattr(
            link,
            "receive_sighting",
            lambda site, sighting: 1 / 0 if sighting == refused else receive_sighting(site, sighting),
        )
        assert "is set aside" in keep(campus, monkeypatch, lambda status: not status.queued)
    assert tallycam.sheet("C", campus.lesson.starts_at).having("present") == ["bo"]
    assert "Set aside: 1 that the register refuses" in command("box", "status", "--site", campus.folder).out
    keep(campus, monkeypatch, lambda status: not status.set_aside)
    assert tallycam.sheet("C", campus.lesson.starts_at, site=campus.site).having("present") == ["ada", "bo"]


@only_sqlite
def test_a_damaged_one_holds_up_neither_the_queue_nor_the_end_of_the_lease(campus):
    campus.see(ada="present")
    campus.see(bo="present")
    with campus.replica.site.writing() as db:
        db.exec_driver_sql("UPDATE queued_sightings SET sealed = zeroblob(99) WHERE id = 1")
    campus.replica.end_lease("It has left.")
    campus.deliver()
    status = campus.replica.status()
    assert (status.people, status.queued, status.set_aside) == (0, 0, 1) and "damaged" in status.refusal


@only_sqlite
def test_only_an_answer_about_the_sighting_is_a_refusal(campus):
    statuses, sighting = [422, 500, 503, 429, 404], campus.see(ada="present")

    class Answer(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(statuses.pop(0))

    with HTTPServer(("127.0.0.1", 0), Answer) as server:
        for is_refusal in (True, True, False, False, False):
            threading.Thread(target=server.handle_request).start()
            with pytest.raises(tallycam.TallycamError) as failure:
                ServerLink(f"http://127.0.0.1:{server.server_port}", "token").send(sighting)
            assert isinstance(failure.value, SightingRefusedError) == is_refusal
