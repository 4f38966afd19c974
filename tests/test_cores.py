import os

import pytest

from tallycam import cores


@pytest.mark.parametrize(
    ("membership", "files", "usable"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/a.slice/b.service", {"a.slice/cpu.max": "300000 100000", "a.slice/b.service/cpu.max": "max 100000"}, 3),
        ("3:cpu,cpuacct:/docker/1", {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_a_quota_limits_the_threads(tmp_path, monkeypatch, membership, files, usable):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(cores, "_GROUPS", tmp_path)
    monkeypatch.setattr(cores, "_MEMBERSHIPS", tmp_path / "membership")
    monkeypatch.setattr(cores, "visible_cores", lambda: 64)
    monkeypatch.setattr(cores, "usable_cores", cores.usable_cores.__wrapped__)
    monkeypatch.setattr(os, "environ", {})
    cores.limit_library_threads()
    assert cores.usable_cores() == usable
    assert set(os.environ.values()) == ({str(usable)} if usable < 64 else set())
