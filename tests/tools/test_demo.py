import json
import re

import pytest

from tallycam.errors import MissingAssetError
from tallycam.media.opening import open_media
from tallycam.tools import sample_class
from tests.support import people

pytestmark = pytest.mark.slow


def test_the_demo_on_the_real_samples(need, command, tmp_path, site):
    need("yunet", "sface", "intel-2004", "yolox-nano", "crew-photo", "crew-portraits", "london-clip")
    printed = command("demo", "--out", tmp_path / "out")
    assert f"Present (6): {', '.join(people.CREW_PRESENT)}" in printed.out and "Unknown faces: 1" in printed.out
    assert "car" in printed.out and "Going on with" not in printed.err and not site.exists()
    for name in ("roll.jpg", "count.mp4"):
        assert str(tmp_path / "out" / name) in printed.out and open_media(tmp_path / "out" / name).bounds.width > 300


def test_the_demo_with_only_what_packages_bring(need, command, tmp_path, monkeypatch):
    need("dlib-resnet", "orl-faces")
    people.hide_assets(tmp_path, monkeypatch)
    printed = command("demo", "--out", tmp_path / "out", "--json")
    assert all(re.search(f"Going on with .*{name}", printed.err) for name in ("ORL", "mtcnn", "dlib-resnet", "motion"))
    shown, room = json.loads(printed.out), sample_class.compose_class(tmp_path / "truth")
    called = [shown["roll"][key] for key in ("present", "absent", "unknown_faces")]
    assert called == [sorted(room.present), sorted(room.absent), room.strangers]
    (line,) = shown["count"]["lines"]
    assert sum(line["forward"].values()) > 0 < sum(line["backward"].values())


def test_a_plain_install_with_no_network_still_counts(command, tmp_path, monkeypatch):
    def no_package(folder):
        raise MissingAssetError("install Tallycam with its `offline` extra")

    people.hide_assets(tmp_path, monkeypatch)
    monkeypatch.setattr(sample_class, "compose_class", no_package)
    printed = command("demo", "--out", tmp_path / "out", fails=True)
    assert "The roll call cannot be shown: install" in printed.err and "a drawn street" in printed.out
