"""Cameras and receivers on loopback, and a `watch` to point at them."""

import base64
import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import av
import cv2
import numpy as np
import pytest
import tomli_w

from tallycam.live.config import config_path
from tallycam.live.status import read_camera_statuses
from tallycam.live.watch import watch
from tests.support.servers import program
from tests.support.web import jpeg

WEBHOOK_SECRET = "a secret of some length"
GREY = np.full((96, 128, 3), 120, np.uint8)


def until(holds, timeout_s=40):
    """The first true value. The timeout is for a machine that is very busy; it measures nothing."""
    deadline_s = time.monotonic() + timeout_s
    while not (value := holds()):
        assert time.monotonic() < deadline_s, "it never happened"
        time.sleep(0.03)
    return value


def needs(*programs):
    missing = [name for name in programs if not program(name)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {' and '.join(missing)}: run .ci/install-servers")


class _Quiet(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def _serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Webcam:
    """Sends `show()` as MJPEG. It hangs up on None, and while `silent` it accepts connections and sends nothing."""

    def __init__(self):
        self.show, self.silent, self.rate = lambda: GREY, False, 20
        self.visits, self.address = [], ""


@contextmanager
def webcam():
    camera, done = Webcam(), threading.Event()

    class Handler(_Quiet):
        def do_GET(self):
            camera.visits.append((time.monotonic(), self.headers["Authorization"]))
            if camera.silent:
                done.wait()
            with suppress(OSError):
                if not urlsplit(self.path).path.endswith("/video"):
                    self.send_error(401 if "private" in self.path else 200)
                    return
                self.send_response(200)
                self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
                self.end_headers()
                while not done.wait(1 / camera.rate) and (pixels := camera.show()) is not None:
                    jpeg = pixels if isinstance(pixels, bytes) else cv2.imencode(".jpg", pixels)[1].tobytes()
                    head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                    self.wfile.write(head.encode() + jpeg + b"\r\n")

    with _serving(Handler) as address:
        camera.address = f"{address}/video"
        try:
            yield camera
        finally:
            done.set()


class Hook:
    """Answers with `status`, and keeps each request's headers and content."""

    def __init__(self):
        self.status, self.requests, self.taken, self.settings = 200, [], [], {}

    def of(self, kind):
        return [body for body in self.taken if body["type"] == kind]


@contextmanager
def hook():
    receiver = Hook()

    class Handler(_Quiet):
        def do_POST(self):
            content, status = self.rfile.read(int(self.headers["Content-Length"])), receiver.status
            receiver.taken += [json.loads(content)] * (status == 200)
            receiver.requests.append((self.headers, content))
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    with _serving(Handler) as address:
        receiver.settings = {"url": f"{address}/events", "secret": WEBHOOK_SECRET}
        yield receiver


def filmed_live(pictures, path, rate):
    """H.264 as cameras send it, with a key frame every second."""
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate, {"preset": "ultrafast", "g": str(rate), "crf": "18"})
        stream.height, stream.width = pictures[0].shape[:2]
        for pixels in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "bgr24")))
        container.mux(stream.encode())


def configure(cameras, **tables):
    config_path().parent.mkdir(exist_ok=True)
    config_path().write_text(tomli_w.dumps({"cameras": cameras, "health": {"port": 0}, **tables}))


@contextmanager
def watching(cameras, **tables):
    """Yields the lines of its log."""
    configure(cameras, **tables)
    stop, log = threading.Event(), []
    watcher = threading.Thread(target=watch, kwargs={"stop": stop, "notify": log.append})
    watcher.start()
    try:
        until(lambda: any(line.startswith("Watching") for line in log) or not watcher.is_alive())
        yield log
    finally:
        stop.set()
        watcher.join()
        print(*log, sep="\n")


def status(name):
    return next(status for status in read_camera_statuses() if status.name == name)


SECRET = "camera-secret"


@contextmanager
def mjpeg_camera(pixels):
    """Yields the address of a camera on loopback, which wants the login `viewer` and `SECRET`."""

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            known = self.headers["Authorization"] == f"Basic {base64.b64encode(f'viewer:{SECRET}'.encode()).decode()}"
            self.send_response(200 if known else 401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            frame = jpeg(pixels)
            part = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(frame), frame)
            with suppress(OSError):
                while known:
                    self.wfile.write(part)
                    time.sleep(0.04)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}/video"
        finally:
            server.shutdown()
