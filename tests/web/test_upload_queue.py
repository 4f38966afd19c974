import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tallycam import TallycamError
from tallycam.web import upload_queue
from tests.support.cameras import until
from tests.support.web import ok


@pytest.mark.slow
def test_uploads_wait_their_turn_while_pages_and_large_uploads_go_on(school, monkeypatch):
    """There are more of them than the server has threads."""
    go, started = threading.Event(), []

    def roll(paths, **_):
        started.append(paths[0].name)
        if paths[0].name != "clip.mp4":
            assert go.wait(60)
        raise TallycamError("Its turn came.")

    monkeypatch.setattr("tallycam.web.routes.roll_calls.roll", roll)
    monkeypatch.setattr(upload_queue, "_SMALL_BYTES", 1000)
    with school("teacher") as teacher, ThreadPoolExecutor(45) as teachers:
        try:
            photo = {"files": ("photo.jpg", b"x")}
            sent = [teachers.submit(teacher.post, "/api/lessons/1/roll", files=photo) for _ in range(45)]
            until(lambda: upload_queue._SMALL._work_queue.qsize() == 44)
            ok(teacher.get("/today"))
            assert "turn came" in teacher.post("/api/lessons/1/roll", files={"files": ("clip.mp4", bytes(2000))}).text
            assert started == ["photo.jpg", "clip.mp4"]
        finally:
            go.set()
        assert all("turn came" in upload.result().text for upload in sent)
