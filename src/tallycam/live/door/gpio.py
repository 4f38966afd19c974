"""A door's GPIO devices: the relay that unlocks it and the sensor that wakes it."""

import importlib.util
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from tallycam.errors import TallycamError
from tallycam.live.config import ConfigFile, list_cameras
from tallycam.live.config_schema import Camera
from tallycam.messages import Hint, Message
from tallycam.store.site import SiteFolder

_LOCKING_TRIES = 3
_driver_errors: list[str] = []  # gpiozero warns only once about why it skipped each driver.


@contextmanager
def _gpio(pin: int) -> Iterator[Any]:
    import gpiozero

    try:
        with warnings.catch_warnings(record=True, action="always") as caught_warnings:
            try:
                yield gpiozero
            finally:
                if skipped_drivers := [
                    str(warning.message)
                    for warning in caught_warnings
                    if warning.category is gpiozero.PinFactoryFallback
                ]:
                    _driver_errors[:] = skipped_drivers
    except gpiozero.BadPinFactory:
        raise TallycamError(Message("This machine has no GPIO pins that can be used.", _explain_lgpio())) from None
    except Exception as error:  # Each driver has errors of its own.
        raise TallycamError(Message(f"GPIO pin {pin} cannot be used: {error}.", _explain_lgpio())) from error


def _explain_lgpio() -> Hint:
    """Explain why lgpio, the only driver that works on every Raspberry Pi, is not in use, and how to fix that."""
    reasons = [
        driver_error.partition(": ")[2] for driver_error in _driver_errors if "lgpio" in driver_error.partition(":")[0]
    ]
    if not reasons:
        return Hint()
    if "lgpio" not in sys.modules and importlib.util.find_spec("lgpio") is None:
        return Hint(
            cli="On a Raspberry Pi, run `sudo apt install python3-lgpio`, and make Tallycam's virtual environment "
            "with --system-site-packages.",
            web="On a Raspberry Pi, whoever runs the server must install the driver lgpio.",
        )
    return Hint(
        cli=f"The driver lgpio failed: {reasons[0]}. It needs a user in the group gpio, and a working directory that "
        "can be written; a unit from `tallycam camera service` has one.",
        web=f"The driver lgpio failed: {reasons[0]}. Ask whoever runs the server to check its permissions.",
    )


class Relay:
    """A relay that starts locked. A timer thread ends each pulse, so a job that hangs or fails cannot prolong it."""

    def __init__(self, pin: int, active_low: bool) -> None:
        with _gpio(pin) as gpiozero:
            self._device = gpiozero.OutputDevice(pin, active_high=not active_low, initial_value=False)
        self._pin, self._mutex = pin, threading.RLock()
        self._timer: threading.Timer | None = None

    @property
    def is_closed(self) -> bool:
        return bool(self._device.closed)

    def pulse(self, seconds: float) -> None:
        with self._mutex, _gpio(self._pin):
            if self._timer:
                self._timer.cancel()
            self._timer = threading.Timer(seconds, self._lock)
            self._timer.start()  # The timer starts first, so that the door never unlocks without a way to lock again.
            try:
                self._device.on()
            except BaseException:
                self._timer.cancel()
                self._lock()
                raise

    def close(self) -> None:
        with self._mutex:
            if self._timer:
                self._timer.cancel()
            self._lock()
            self._device.close()

    def _lock(self) -> None:
        with self._mutex:
            for _ in range(_LOCKING_TRIES):
                with suppress(Exception):
                    self._device.off()
                    return
            self._device.close()  # A released pin does not drive the relay.


class Sensor:
    def __init__(self, pin: int) -> None:
        self._triggered = threading.Event()
        with _gpio(pin) as gpiozero:
            self._device = gpiozero.DigitalInputDevice(pin)
            self._device.when_activated = self._triggered.set

    def was_triggered(self) -> bool:
        """Return whether the sensor is active now, or has been at any time since the last call."""
        is_triggered = self._triggered.is_set() or bool(self._device.is_active)
        self._triggered.clear()
        return is_triggered

    def close(self) -> None:
        self._device.close()


def lock_doors(file: ConfigFile = None, *, site: SiteFolder = None) -> list[Camera]:
    """Switch every door's relay off, as after `watch` was killed in the middle of a pulse. Returns those doors."""
    doors, errors = [camera for camera in list_cameras(file, site=site) if camera.relay_pin is not None], []
    for door in doors:
        try:
            Relay(door.relay_pin or 0, door.relay_active_low).close()
        except TallycamError as error:
            errors.append(Message(f"{door.name}: ", error.message))
    if errors:
        raise TallycamError("\n".join(errors))
    return doors
