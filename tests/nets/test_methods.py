import os
import subprocess
import sys

import pytest

from tests.support import people
from tests.support.loopback import at_terminal


@pytest.fixture
def enrolling(tmp_path, bare_machine):
    return ["enroll", people.saved(people.portrait(0), tmp_path / "ada.png"), "--consent", "Public sample"]


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    people.hide_assets(tmp_path, monkeypatch)


@pytest.mark.parametrize(
    ("options", "missing", "offer"),
    [([], "yunet", "--detector mtcnn"), (["--detector", "mtcnn"], "sface", "--recogniser dlib-resnet")],
)
def test_a_missing_first_choice_names_the_cure_and_the_alternative(command, enrolling, options, missing, offer):
    message = command(*enrolling, *options, fails=True).err
    assert f"tallycam models pull {missing} --to FOLDER" in message and "TALLYCAM_ASSETS" in message
    assert offer in message


def test_an_unknown_method_or_device_lists_the_known_ones(command, enrolling):
    assert "Choose from: yunet, mtcnn" in command(*enrolling, "--detector", "yunett", fails=True).err
    assert "has: CPU" in command(*enrolling, "--detector", "mtcnn", "--device", "tpu", fails=True).err


@pytest.mark.slow
@pytest.mark.parametrize(("typed", "status"), [("y\ny\n", 0), ("n\n", 1)], ids=["accepted", "declined"])
def test_at_a_terminal_the_next_best_is_offered(need, enrolling, typed, status):
    need("dlib-resnet")
    ended, shown = at_terminal("-m", "tallycam", *enrolling, typed=typed)
    assert "Use the weaker detector mtcnn instead?" in shown and ended == status
    assert ("recogniser dlib-resnet instead?" in shown) == ("enrolled: 1" in shown) == (status == 0)


def test_long_work_gets_a_bar_with_the_time_left_at_a_terminal_only():
    script = """
import time
from tallycam.cli.terminal import run_job
from tallycam.progress import with_progress
run_job(lambda progress: [time.sleep(0.05) for _ in with_progress(range(20), "Enrolling", progress)])
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as piped:
        status, shown = at_terminal("-c", script)
        assert piped.stdout.read() == b""
    assert status == 0 and all(part in shown for part in ("Enrolling", "%", "0:00:0", "left"))


@pytest.mark.slow
def test_commands_open_no_connection_even_when_they_may_download(tmp_path):
    script = """
import os, sys

def refuse(event, details):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto", "os.fork"):
        print(event, details, flush=True)
        os._exit(1)

sys.addaudithook(refuse)
from tallycam.cli import app
photo, *methods = sys.argv[1:]
for command in (["enroll", photo, "--consent", "Public sample", *methods], ["roll", photo], ["models"]):
    app(command, standalone_mode=False)
"""
    methods = [f"--{option}={name}" for option, name in people.best_methods().items()]
    # OpenVINO's telemetry also stands down in CI, which would hide a fault.
    quieting = ("TALLYCAM_OFFLINE", "OPENVINO_TELEMETRY_OPTOUT", "HF_HUB_DISABLE_TELEMETRY", "CI")
    environment = {name: value for name, value in os.environ.items() if name not in quieting}
    command = [sys.executable, "-c", script, people.saved(people.portrait(0), tmp_path / "ada.png"), *methods]
    ran = subprocess.run(command, env=environment, text=True, capture_output=True)
    assert ran.returncode == 0 and "Present (1): ada" in ran.stdout, ran
