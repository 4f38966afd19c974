import hashlib
import json
import re
from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import pytest

import tallycam
from tallycam.errors import MissingAssetError
from tallycam.nets import assets, catalogue
from tallycam.nets.catalogue import Asset, PackageOrigin
from tests.support.loopback import serving

WEIGHTS = b"pretend weights" * 100
SHA256 = hashlib.sha256(WEIGHTS).hexdigest()


@pytest.fixture
def online(tmp_path, monkeypatch):
    """`online(address)` leaves one model in the catalogue, served from there, on a machine with nothing cached."""

    def go(address, sha256=SHA256):
        monkeypatch.setattr(catalogue, "CATALOGUE", (Asset("toy", "toy.onnx", "MIT", len(WEIGHTS), sha256, address),))
        monkeypatch.setattr(catalogue, "DEFAULTS", ("toy",))
        monkeypatch.setenv("TALLYCAM_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("TALLYCAM_ASSETS", str(tmp_path / "assets"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("TALLYCAM_OFFLINE")

    return go


@pytest.fixture(autouse=True)
def waits_s(monkeypatch):
    monkeypatch.setattr(assets, "time", SimpleNamespace(sleep=(waited := []).append))
    return waited


@pytest.mark.parametrize(("failures", "waited_s"), [([429], [5]), ([503, b"cut| short", 502], [5, 3, 9]), ([404], [])])
def test_a_download_is_tried_again_after_a_failure_that_may_pass(online, waits_s, failures, waited_s):
    with serving({"toy.onnx": [*failures, WEIGHTS]}, {"Retry-After": 5}) as (address, _):
        online(address)
        with nullcontext() if waited_s else pytest.raises(MissingAssetError, match="HTTP 404"):
            assert tallycam.pull()[0].read_bytes() == WEIGHTS
    assert waits_s == waited_s


@pytest.mark.parametrize("first_answer", [403, 429, b"a pointer in place of the file"])
def test_the_makers_second_address_is_tried_at_once(online, waits_s, first_answer):
    with serving({"toy.onnx": [first_answer]}) as (first, _), serving({"toy.onnx": WEIGHTS}) as (second, _):
        online(first)
        assert assets.fetch(replace(catalogue.CATALOGUE[0], mirror=second)).read_bytes() == WEIGHTS
    assert not waits_s


def files_below(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_a_download_is_kept_and_fetched_again_only_when_spoiled(online):
    with serving({"toy.onnx": WEIGHTS}) as (address, requests):
        online(address)
        (path,) = tallycam.pull()
        assert tallycam.pull() == [path] and len(requests) == 1
        path.write_bytes(b"spoiled")
        assert tallycam.pull()[0].read_bytes() == WEIGHTS


@pytest.mark.parametrize(
    ("files", "headers", "cause"),
    [
        ({}, {}, "HTTP 404"),
        ({"toy.onnx": b"<html>Blocked by the school</html>"}, {}, "wrong SHA-256"),
        ({"toy.onnx": WEIGHTS[:50]}, {"Content-Length": len(WEIGHTS)}, "connection failed"),
    ],
)
def test_a_bad_download_names_the_file_cause_and_cure_and_leaves_nothing(
    online, command, tmp_path, files, headers, cause
):
    with serving(files, headers) as (address, _):
        online(address)
        message = command("models", "pull", "toy", fails=True).err
    assert re.fullmatch(rf"Error: toy\.onnx .*{cause}.*models pull toy --to FOLDER.*\n", message)
    assert not files_below(tmp_path)


def test_nothing_is_asked_of_a_server_when_offline_or_without_a_hash(online, monkeypatch):
    with serving({"toy.onnx": WEIGHTS}) as (address, requests):
        online(address, sha256=None)
        with pytest.raises(MissingAssetError, match="no known hash"):
            tallycam.pull()
        monkeypatch.setenv("TALLYCAM_OFFLINE", "0")
        online(address)
        monkeypatch.setenv("TALLYCAM_OFFLINE", "1")
        with pytest.raises(MissingAssetError, match="TALLYCAM_OFFLINE"):
            tallycam.pull()
    assert not requests


def test_a_folder_pulled_on_one_machine_serves_another(online, command, tmp_path, monkeypatch):
    with serving({"toy.onnx": WEIGHTS}) as (address, _):
        online(address)
        assert re.search(r"toy .* MIT +not here", command("models").out)
        command("models", "pull", "--to", tmp_path / "stick")
    monkeypatch.setenv("TALLYCAM_OFFLINE", "1")
    monkeypatch.setenv("TALLYCAM_CACHE", str(tmp_path / "other-cache"))
    monkeypatch.setenv("TALLYCAM_ASSETS", str(tmp_path / "stick"))
    (listed,) = json.loads(command("models", "--json").out)
    assert (listed["path"], listed["bytes"], listed["licence"]) == (str(tmp_path / "stick/toy.onnx"), 1500, "MIT")


def test_the_users_own_file_is_used_and_its_hash_recorded(online, tmp_path):
    with serving({}) as (address, requests):
        online(address)
        (tmp_path / "assets").mkdir()
        (tmp_path / "assets/toy.onnx").write_bytes(b"mine")
        assert assets.model_hashes(assets.fetch_model_files("toy")) == {"toy.onnx": hashlib.sha256(b"mine").hexdigest()}
    assert not requests


@pytest.mark.parametrize(
    ("body", "failure", "is_mirror"),
    [(WEIGHTS, None, True), (b"other", "wrong SHA-256", False), (None, "HTTP 404", False)],
    ids=["good", "wrong", "missing"],
)
def test_a_download_from_the_model_hub(online, tmp_path, monkeypatch, body, failure, is_mirror):
    hub = catalogue.HubOrigin("makers/toy", "a" * 40)
    with serving({"toy.onnx": body}) as (address, requests):
        online(address)
        monkeypatch.setenv("HF_ENDPOINT", address)
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        asset = Asset("toy", "toy.onnx", "MIT", None, SHA256, *((f"{address}not-", hub) if is_mirror else (hub,)))
        with pytest.raises(MissingAssetError, match=failure) if failure else nullcontext():
            assert assets.fetch(asset).read_bytes() == WEIGHTS
    assert bool(assets.locate(asset)) == bool(files_below(tmp_path)) == (not failure)
    assert requests[is_mirror:] == [f"/makers/toy/resolve/{'a' * 40}/toy.onnx"]


def test_a_file_that_the_hubs_own_client_cached_is_found_offline(tmp_path, monkeypatch):
    repository = tmp_path / "hub/models--makers--toy"
    blob, link = repository / "blobs" / SHA256, repository / "snapshots" / ("a" * 40) / "toy.onnx"
    for path in (blob, link):
        path.parent.mkdir(parents=True)
    blob.write_bytes(WEIGHTS)
    link.symlink_to(blob)
    monkeypatch.delenv("HF_HUB_CACHE", raising=False)
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    monkeypatch.setenv("TALLYCAM_OFFLINE", "1")
    asset = Asset("toy", "toy.onnx", "MIT", None, SHA256, catalogue.HubOrigin("makers/toy", "a" * 40))
    assert assets.fetch(asset) == link


def test_an_unknown_name_lists_the_known_ones(command):
    assert "Choose from: yunet, mtcnn" in command("models", "pull", "yunett", fails=True).err


def test_every_download_is_pinned_and_no_default_is_copyleft():
    for asset in catalogue.CATALOGUE:
        if not isinstance(asset.origin, PackageOrigin) and asset.name != "yolov5s":
            assert asset.address.startswith("https://") and re.fullmatch("[0-9a-f]{64}", asset.sha256)
    assert not any("GPL" in asset.licence for name in catalogue.DEFAULTS for asset in assets.find_assets(name))


def test_the_pins_fit_the_real_files(need):
    names = ["yunet", "sface", "mobilefacenet", "minifasnet", "face-mesh", "crew-photo", "crew-portraits"]
    need(*names)
    for name in names:
        assert [file.sha256 for file in assets.fetch_model_files(name)] == [
            asset.sha256 for asset in assets.find_assets(name)
        ]
