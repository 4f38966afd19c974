from datetime import timedelta

import pytest

from tallycam.live.config import find_camera
from tallycam.live.door import lockout
from tallycam.store.rows import now
from tests.support.cameras import configure


@pytest.fixture
def fail(opened, monkeypatch):
    """Fail so many times, so many seconds after the last. Returns the length of the lock-out."""
    configure({"lab": {"role": "door", "source": "0", "allow": ["a"], "max_failures": 3, "lockout_s": 100}})
    door, clock = find_camera("lab"), [now()]
    monkeypatch.setattr(lockout, "now", lambda: clock[0])

    def run(times, after_s=0):
        clock[0] += timedelta(seconds=after_s)
        with opened.writing() as db:
            for _ in range(times):
                lockout.count_failure(db, door)
            return ((lockout.locked_until(db, door) or clock[0]) - clock[0]).total_seconds()

    return run


def test_lockouts_grow_and_end(fail):
    assert [fail(2), fail(1), fail(0, 99), fail(0, 2)] == [0, 100, 1, 0]
    assert [fail(3, 900) for _ in range(4)] == [200, 400, 800, 800]


def test_old_failures_are_forgiven(fail):
    assert [fail(2), fail(2, 4000), fail(1)] == [0, 0, 100]


def test_a_pardon(fail, command):
    fail(3)
    command("camera", "pardon", "lab")
    assert fail(0) == 0 and "lock-out lifted" in command("log").out
