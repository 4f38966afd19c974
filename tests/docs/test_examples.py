"""The README's commands, and the Python page's program, run as they are written."""

import csv
import itertools
import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from datetime import datetime, timedelta
from pathlib import Path

import cv2
import httpx
import pytest
from PIL import ExifTags, Image

from tallycam.media.frame import Frame
from tallycam.media.video import Video
from tallycam.output.video import write_video
from tests.support import people

ROOT = Path(__file__).parents[2]


def examples(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL))


LINES = [words for line in examples("README.md", "sh").splitlines() if (words := shlex.split(line, comments=True))]


@pytest.fixture(scope="module")
def files(need, tmp_path_factory):
    """What the examples speak of: portraits, yesterday's photo of the class, and a road."""
    *_, clip, photo = need("yunet", "sface", "intel-2004", "yolox-nano", "london-clip", "crew-photo")
    folder = tmp_path_factory.mktemp("examples")
    (folder / "portraits").mkdir()
    for portrait in need("crew-portraits"):
        shutil.copy(portrait, folder / "portraits")
    tags, taken = Image.Exif(), datetime.now() - timedelta(days=1)
    tags.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"{taken:%Y:%m:%d %H:%M:%S}"
    Image.open(photo).save(folder / "room.jpg", exif=tags, quality=95)
    frames = itertools.islice(Video(clip).frames(), 0, 150, 2)
    write_video(
        (Frame(cv2.resize(frame.pixels, (960, 540)), frame.time_s) for frame in frames), folder / "road.mp4", 12.5
    )
    return folder


@pytest.fixture
def folder(files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    return Path.cwd()


def test_the_make_commands_exist_and_ci_runs_the_readmes_tests():
    assert {words[0] for words in LINES} == {"make", "tallycam"} and ["make", "test"] in LINES
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert {words[1] for words in LINES if words[0] == "make"} <= set(targets)
    assert "make test" in (ROOT / ".ci" / "run").read_text().splitlines()


@pytest.mark.slow
def test_the_readmes_commands(folder):
    *jobs, serve = (words for words in LINES if words[0] == "tallycam")
    for words in jobs:
        ended = subprocess.run(words, capture_output=True, text=True)
        assert ended.returncode == 0, ended.stderr
    with zipfile.ZipFile("moodle.zip") as lessons:
        (marks,) = (
            dict(csv.reader(lessons.read(name).decode("utf-8-sig").splitlines())) for name in lessons.namelist()
        )
    assert [person for person, mark in marks.items() if mark == "P"] == people.CREW_PRESENT
    assert Path("named.jpg").is_file() and ",car," in Path("results/events.csv").read_text("utf-8-sig")

    # The usual port may be taken on this machine.
    with subprocess.Popen(
        [*serve, "--port", "0"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as server:
        try:
            link = next(found[0] for line in server.stdout if (found := re.search(r"http://\S+:\d+/\S+", line)))
            assert "password" in httpx.get(link, timeout=60, trust_env=False, follow_redirects=True).text
        finally:
            server.terminate()


@pytest.mark.slow
def test_the_python_pages_program(folder, capsys):
    exec(examples("docs/developers/python.md", "python"), {})
    assert str(people.CREW_PRESENT) in capsys.readouterr().out
    assert ",bus," in Path("results/events.csv").read_text("utf-8-sig")
