"""Fetching models from the browser. Every model comes from a stand-in on loopback."""

import hashlib
import os
import resource
import socket
import threading
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tallycam.admin.samples.files import SampleFile, draw_sample_file
from tallycam.errors import FileError
from tallycam.messages import Interface, render
from tallycam.nets import assets, catalogue
from tallycam.nets.download_progress import announce_download, list_downloads
from tests.support.browser import choose_files, look_at
from tests.support.loopback import serving
from tests.support.web import eventually, ok

WEIGHTS = b"pretend weights" * 200_000


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """`stand_in(address)` makes the face detector a missing file that comes from there. No other can be fetched."""

    def go(address, weights=WEIGHTS):
        (yunet,) = assets.find_assets("yunet")
        facts = {"size_bytes": len(weights), "sha256": hashlib.sha256(weights).hexdigest()}
        others = [replace(asset, origin=address, mirror=None) for asset in assets.find_assets("sface")]
        others += assets.find_assets("mtcnn")  # It comes with its package.
        models = (replace(yunet, file="toy.onnx", origin=address, **facts), *others)
        monkeypatch.setattr(catalogue, "CATALOGUE", models)
        monkeypatch.setattr(catalogue, "MODELS", models)
        monkeypatch.setattr(assets, "time", SimpleNamespace(sleep=lambda _: None))
        monkeypatch.setenv("TALLYCAM_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("TALLYCAM_OFFLINE")
        return models[0]

    return go


@contextmanager
def serving_in_halves(content):
    """Yield an address, and the event on which it sends the second half."""
    go_on = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[: len(content) // 2])
            go_on.wait(90)
            self.wfile.write(content[len(content) // 2 :])

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/", go_on
        finally:
            go_on.set()
            server.shutdown()


@contextmanager
def full_disk():
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(WEIGHTS) // 2, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def fetch_from_list(school):
    ok(school("analyst").post("/api/models/downloads", json={"names": ["yunet"]}))
    eventually(lambda: not school.app.state.model_task.is_running)
    return ok(school("analyst").get("/models")).text


def test_a_fetch_from_the_list_shows_how_far_it_is(school, stand_in):
    admin = school("admin")
    with serving_in_halves(WEIGHTS) as (address, go_on):
        toy = stand_in(address)
        ok(admin.post("/api/models/downloads", json={"names": ["yunet"]}))
        eventually(lambda: any(download.received_bytes > 1e6 for download in list_downloads()))
        (shown,) = ok(school("teacher").get("/api/models/downloads"))
        assert shown["received_bytes"] <= shown["size_bytes"] / 2
        assert admin.post("/api/models/downloads", json={"names": ["yunet"]}).status_code == 409
        go_on.set()
        eventually(lambda: 'id="fetching"' not in admin.get("/models").text)
    assert assets.locate(toy) and not list_downloads()


def test_the_download_of_a_killed_process_is_not_shown_for_ever(stand_in, tmp_path):
    (partial := tmp_path / "partial").write_bytes(b"half")
    announce_download(stand_in("http://127.0.0.1/"), str(partial))
    assert list_downloads()
    os.utime(partial, (0, 0))
    assert not list_downloads()


def test_each_failure_says_what_to_do(school, stand_in, monkeypatch):
    with serving({"toy.onnx": [b"<html>Blocked</html>", WEIGHTS]}) as (address, requests):
        toy = stand_in(address)
        assert "web filter" in fetch_from_list(school)
        with full_disk():
            assert "disk is full" in fetch_from_list(school)
        monkeypatch.setenv("TALLYCAM_OFFLINE", "1")
        assert "download nothing. An admin can upload" in fetch_from_list(school)
    assert len(requests) == 2 and not assets.locate(toy)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        stand_in(f"http://127.0.0.1:{deaf.getsockname()[1]}/")
        assert "internet connection" in fetch_from_list(school)


def test_an_upload_is_known_by_its_hash(school, stand_in, tmp_path):
    toy, admin = stand_in("http://127.0.0.1/"), school("admin")
    refused = admin.post("/api/models/files", files={"files": ("toy.onnx", WEIGHTS[:-1])})
    assert refused.json()["detail"].startswith("toy.onnx: has the SHA-256 hash of no model")
    (saved := tmp_path / "toy (1).onnx").write_bytes(WEIGHTS)
    with full_disk(), pytest.raises(FileError) as failure:
        assets.install(saved)
    assert "disk is full" in render(failure.value.message, Interface.WEB) and not assets.locate(toy)
    assert ok(admin.post("/api/models/files", files={"files": (saved.name, WEIGHTS)}))["message"] == "Added toy.onnx."
    assert assets.locate(toy).read_bytes() == WEIGHTS


@pytest.mark.slow
def test_first_need_shows_progress_and_a_failure_leads_to_the_upload(browse, stand_in, need, tmp_path, monkeypatch):
    yunet, _ = need("yunet", "sface")
    portrait = draw_sample_file(SampleFile.PORTRAITS, tmp_path).parent / "portraits/sample-01.jpg"
    page = browse("registrar")
    page.goto("/enrol?person=a")
    page.get_by_label("How was consent given?").fill("A drawing")
    with serving_in_halves(yunet.read_bytes()[:-1]) as (address, go_on):
        stand_in(address, yunet.read_bytes())
        choose_files(page, "Choose photos", portrait)
        expect(page.locator("#downloads")).to_contain_text("Fetching the model toy.onnx: 0.1 of 0.2 MB")
        look_at(page, "model-download")
        go_on.set()
        expect(page.locator("#outcome")).to_contain_text("wrong SHA-256")
    monkeypatch.setenv("TALLYCAM_OFFLINE", "1")
    look_at(page, "model-failure")
    page.goto(page.get_by_role("link", name="Open Models").get_attribute("href"))
    look_at(page, "models")
    choose_files(page, "Choose model files", [portrait, yunet])
    expect(page.get_by_role("alert")).to_contain_text("sample-01.jpg: has the SHA-256 hash of no model")
    expect(page.get_by_role("region", name="Attendance")).to_contain_text("ready")
    page.goto("/enrol?person=a")
    page.get_by_label("How was consent given?").fill("A drawing")
    choose_files(page, "Choose photos", portrait)
    expect(page.locator("#outcome")).to_contain_text("Enrolled a")
