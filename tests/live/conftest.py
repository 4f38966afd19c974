import shutil

import pytest
from gpiozero import Device
from gpiozero.pins.mock import MockFactory

from tallycam.attendance.policy import change_setting
from tallycam.store.site import Site
from tests.support import cameras


@pytest.fixture(scope="session")
def _empty_site(tmp_path_factory):
    folder = Site(tmp_path_factory.mktemp("empty") / "site").folder
    change_setting("time-zone", "UTC", site=folder)
    return folder


@pytest.fixture
def opened(_empty_site, site):
    """The test's site, on UTC."""
    shutil.copytree(_empty_site, site)
    return Site()


@pytest.fixture(autouse=True)
def pins(monkeypatch):
    """No test touches a real pin."""
    monkeypatch.setattr(Device, "pin_factory", factory := MockFactory())
    yield factory
    factory.reset()


@pytest.fixture(autouse=True)
def _brisk(monkeypatch):
    monkeypatch.setattr("tallycam.live.watch.TICK_S", 0.05)


@pytest.fixture
def webcam():
    with cameras.webcam() as camera:
        yield camera


@pytest.fixture
def hook():
    with cameras.hook() as receiver:
        yield receiver
