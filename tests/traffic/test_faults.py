"""A count that is killed, and a disk that fills."""

import shutil
import signal
import subprocess
import sys

import pytest

import tallycam
from tests.support.roads import STREET, STREET_LINE, totals

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.slow

# Runs a command, and is killed just before it gives a file that name.
KILLED = """
import os, sys
from tallycam.cli import main
name = sys.argv.pop(1)
sys.addaudithook(lambda event, facts: event == "os.rename" and str(facts[1]).endswith(name) and os.kill(os.getpid(), 9))
main()
"""


@pytest.fixture
def cramped():
    """Calls a function while no file can grow past a limit."""

    def run(limit_bytes, job, *arguments, **options):
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit_bytes, before[1]))
        try:
            return job(*arguments, **options)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    return run


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_count_that_is_killed_twice_comes_out_whole(count, street, site, tmp_path):
    study = tmp_path / "study"
    words = ["count", street, "--line", STREET_LINE, "--detector", "motion", "--study", study]
    for name in ("/0.segment", "/study/events.csv"):
        assert subprocess.run([sys.executable, "-c", KILLED, name, *words]).returncode == -signal.SIGKILL
        assert list(tmp_path.rglob(".draft*"))
    notices = []
    assert totals(count(street, study=study, notify=notices.append)) == [STREET]
    assert any("Used stored tracks" in line for line in notices)
    assert len((study / "events.csv").read_text().splitlines()) == 1 + sum(STREET)
    assert not list(study.glob(".draft*"))


def test_a_full_disk_stops_the_tracking_and_spoils_nothing(count, street, site, cramped):
    with pytest.raises(tallycam.FileError, match=r"0\.segment: cannot be written"):
        cramped(1000, count, street)
    assert [path.name for path in site.rglob("*") if path.is_file()] == ["video.json"]


def test_a_full_disk_leaves_a_study_as_it_was(count, street, tracked_site, site, cramped, tmp_path):
    study = tmp_path / "study"
    shutil.copytree(tracked_site, site)
    count(street, study=study)
    before, corrections = contents(study), tallycam.Corrections(study)
    with pytest.raises(tallycam.FileError, match=r"study/report\.html: cannot be written"):
        cramped(5000, count, street, lines=["180,230,460,220"], study=study)
    with pytest.raises(tallycam.FileError, match="cannot be written"):
        cramped(500, corrections.add, 5, "bus", direction="forward")
    assert contents(study) == before
    assert corrections.add(5, "bus", direction="forward").lines[0].forward["bus"] == 1
