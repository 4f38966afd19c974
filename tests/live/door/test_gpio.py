import importlib.util
import re
import sys
from importlib.machinery import PathFinder

import pytest
from gpiozero import Device, OutputDevice

from tallycam import TallycamError
from tallycam.live.door.gpio import Relay, Sensor
from tests.support.cameras import configure, until


@pytest.mark.parametrize("active_low", [False, True])
def test_a_pulse_ends_locked(pins, active_low):
    relay, pin = Relay(17, active_low), pins.pin(17)
    assert pin.state == active_low
    pin.clear_states()
    relay.pulse(0.05)
    until(lambda: len(pin.states) == 3)
    assert [state.state for state in pin.states] == [active_low, not active_low, active_low]


def test_closing_cuts_a_pulse_short_and_allows_no_other(pins):
    relay = Relay(17, False)
    relay.pulse(30)
    relay.close()
    with pytest.raises(TallycamError):
        relay.pulse(0.01)
    assert not pins.pin(17).state


def test_a_driver_that_fails_while_unlocking(pins, monkeypatch):
    relay, switch_on = Relay(17, False), OutputDevice.on
    monkeypatch.setattr(OutputDevice, "on", lambda device: switch_on(device) or 1 / 0)
    with pytest.raises(TallycamError, match="pin 17"):
        relay.pulse(30)
    assert [state.state for state in pins.pin(17).states][-2:] == [True, False]


def test_a_driver_that_cannot_lock_is_let_go(pins, monkeypatch):
    relay = Relay(17, False)
    monkeypatch.setattr(OutputDevice, "off", lambda device: 1 / 0)
    relay.pulse(0.01)
    until(lambda: relay.is_closed)
    assert pins.pin(17).function == "input"


def test_the_command_locks_after_a_crash(pins, command):
    configure({"lab": {"role": "door", "source": "0", "allow": ["a"], "relay_pin": 17}})
    pins.pin(17).output_with_state(True)
    assert "lab is locked" in command("camera", "lock").out and not pins.pin(17).state


@pytest.mark.parametrize(("installed", "cause"), [(True, r"lgd-nfy0.*working directory"), (False, "apt install")])
def test_the_reason_why_lgpio_is_not_used_is_named(monkeypatch, tmp_path, installed, cause):
    if installed:  # As the real one does, it opens its pipe in the working directory when it is imported.
        (tmp_path / "lgpio.py").write_text("open('.lgd-nfy0', 'rb')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: PathFinder.find_spec(name, [str(tmp_path)]))
    for driver in ("rpigpio", "pigpio", "native", *["lgpio"] * (not installed)):  # No real pin is touched.
        monkeypatch.setitem(sys.modules, f"gpiozero.pins.{driver}", None)
    monkeypatch.setattr(Device, "pin_factory", None)
    monkeypatch.setattr("tallycam.live.door.gpio._driver_errors", [])
    with pytest.raises(TallycamError) as raised:
        Relay(17, False)
    assert re.search(cause, raised.value.message)


def test_the_sensor_remembers_a_brief_signal(pins):
    sensor = Sensor(4)
    assert not sensor.was_triggered()
    pins.pin(4).drive_high()
    pins.pin(4).drive_low()
    assert sensor.was_triggered() and not sensor.was_triggered()
