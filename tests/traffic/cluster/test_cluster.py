"""A real head and real workers, all on the loopback address."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

import tallycam
from tallycam.traffic.tracks.cache import TrackCache
from tests.support.cameras import until
from tests.support.roads import STREET_LINE, around_minutes, street_clip

ray = pytest.importorskip("ray", reason="needs the `cluster` extra")
psutil = pytest.importorskip("psutil")  # Ray brings it.

TALLYCAM = [sys.executable, "-m", "tallycam"]
TOKEN = "0123456789abcdef" * 4


@pytest.fixture(scope="module")
def minutes(tmp_path_factory):
    return street_clip(tmp_path_factory.mktemp("head") / "minutes.mp4", retime=around_minutes(4))


def stored_segments(count):
    files = [path for video in count.footage.videos.values() for path in video.ends_s]
    return [path.read_bytes() for path in files]


@contextmanager
def nodes(folder):
    """Starts nodes, each in a process group of its own."""
    started = []

    def start(*words, cwd, **variables):
        quick = {"RAY_health_check_initial_delay_ms": "0", "RAY_health_check_period_ms": "300"}
        env = os.environ | quick | {"RAY_AUTH_TOKEN": TOKEN, "TMPDIR": str(folder)} | variables
        command = [*TALLYCAM, "node", *words]
        started.append(subprocess.Popen(command, cwd=cwd, env=env, stderr=subprocess.PIPE, start_new_session=True))
        return started[-1]

    try:
        yield start
    finally:
        for node in started:
            with suppress(ProcessLookupError), node:
                os.killpg(node.pid, signal.SIGKILL)


def runs(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def ready(node):
    line = next(line for line in node.stderr if line.startswith((b"Ready", b"Error"))).decode()
    return line.partition("cluster at ")[2].partition(". ")[0]


@pytest.fixture(scope="module")
def cluster(minutes, tmp_path_factory):
    """A head that tracks nothing, and two workers with no models, which work in another folder."""
    folder = tmp_path_factory.mktemp("n")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = f"127.0.0.1:{spare.getsockname()[1]}"
    with nodes(folder) as start:
        assert ready(start("head", address, "--cores", "0", cwd=minutes.parent)) == address
        bare = {"TALLYCAM_ASSETS": "", "TALLYCAM_CACHE": str(folder / "cache")}
        workers = [start("join", address, "--cores", "1", cwd=folder, **bare) for _ in range(2)]
        assert [ready(worker) for worker in workers] == [address] * 2
        yield address, workers


@pytest.mark.slow
def test_a_killed_worker_costs_nothing_that_had_arrived(cluster, count, minutes, monkeypatch):
    (address, workers), arrived, store = cluster, [], TrackCache.store
    alone = stored_segments(one_pass := count(minutes))

    def kill_at_the_first(cache, number, content):
        if not arrived:
            os.killpg(workers[0].pid, signal.SIGKILL)
        arrived.append(number)
        store(cache, number, content)

    monkeypatch.setenv("RAY_AUTH_TOKEN", TOKEN)
    monkeypatch.setattr(TrackCache, "store", kill_at_the_first)
    spread = count(minutes, cluster=address, chunk="2m", fresh=True)
    assert sorted(arrived) == [0, 1, 2, 3, 4]
    assert spread.events and spread.events == one_pass.events and stored_segments(spread) == alone


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_worker_is_sent_the_video_and_the_model_that_it_lacks(cluster, count, minutes, need, data, monkeypatch):
    need("intel-2004", "yolox-nano")
    shutil.copy(data / "traffic" / "unlabelled" / "cyclist.mp4", minutes.parent)
    monkeypatch.chdir(minutes.parent)
    monkeypatch.setenv("RAY_AUTH_TOKEN", TOKEN)
    video, notices = Path("/proc/self/cwd/cyclist.mp4"), []  # which only the head's machine has, as it were
    on_cluster = count(video, detector=None, whole=True, cluster=cluster[0], notify=notices.append)
    spread = stored_segments(on_cluster)
    assert list(on_cluster.footage.tracks())
    assert any("lacks a video or a model" in line for line in notices)
    assert spread == stored_segments(count(video, detector=None, whole=True, fresh=True))


@pytest.mark.slow
def test_a_wrong_token_is_refused(cluster, count, street, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", "wrong")
    with pytest.raises(tallycam.TallycamError, match="lacks the token"):
        count(street, cluster=cluster[0])


@pytest.mark.slow
def test_a_local_cluster_keeps_to_loopback_and_leaves_nothing_when_killed(count, minutes, site):
    options = ["--line", STREET_LINE, "--detector", "motion", "--cluster", "local", "--chunk", "10s", "--json"]
    with ExitStack() as stack:
        first = stack.enter_context(subprocess.Popen([*TALLYCAM, "count", minutes, *options]))
        stack.callback(first.kill)
        until(lambda: list(site.rglob("[0-9].segment")), timeout_s=120)
        first.send_signal(signal.SIGSTOP)
        processes = psutil.Process(first.pid).children(recursive=True)
        commands, hosts = " ".join(word for process in processes for word in process.cmdline()), set()
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                hosts |= {end.ip for link in process.net_connections() for end in (link.laddr, link.raddr) if end}
    assert hosts and hosts <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert "raylet" in commands and "dashboard.py" not in commands
    folder = Path(commands.partition("--temp_dir=")[2].split()[0])
    until(lambda: not any(map(runs, processes)))
    assert not folder.exists()

    again = subprocess.run([*TALLYCAM, "count", minutes, *options], capture_output=True, text=True, check=True)
    assert "Used stored tracks" in again.stderr
    assert json.loads(again.stdout)["lines"] == json.loads(json.dumps(count(minutes, fresh=True).as_json()))["lines"]


def test_mistakes_get_one_message(command, street, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert "No cluster answers at" in command("count", street, "--cluster", address, fails=True).err
        assert "cannot listen" in command("node", "head", address, fails=True).err
    assert "HOST:PORT" in command("count", street, "--cluster", "ray://127.0.0.1:1", fails=True).err
    monkeypatch.setitem(sys.modules, "ray", None)
    assert "“cluster” extra" in command("count", street, "--cluster", "local", fails=True).err
