"""Running every camera in the file, and following the file as it changes."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from tallycam.errors import FileError, TallycamError
from tallycam.live import outages, systemd
from tallycam.live.campus.copy import Copy, register_of
from tallycam.live.campus.keeper import Keeper
from tallycam.live.config import File, config_path, read_config
from tallycam.live.config_schema import Camera, Config, Role
from tallycam.live.counter.counter import TrafficCounter
from tallycam.live.door.door import Door
from tallycam.live.endpoints import serving_health, serving_owner
from tallycam.live.events.mqtt import MqttReceiver
from tallycam.live.events.outbox import Outbox
from tallycam.live.events.webhook import WebhookReceiver
from tallycam.live.job import Job, Shared
from tallycam.live.models import Models
from tallycam.live.room import Room
from tallycam.live.station import Station
from tallycam.live.watch_lock import watch_lock
from tallycam.settings import DEFAULT_DEVICE
from tallycam.store.site import Site, SiteFolder
from tallycam.traffic.counting import Tell, quiet

TICK_S = 1.0
_HEARTBEAT_S = 60.0
_JOBS: dict[Role, Callable[[Camera, Shared], Job]] = {"room": Room, "door": Door, "traffic": TrafficCounter}


def watch(
    file: File = None,
    *,
    stop: threading.Event | None = None,
    device: str = DEFAULT_DEVICE,
    site: SiteFolder = None,
    tell: Tell = quiet,
) -> None:
    """Run the cameras in `file`, by default the site's cameras.toml, until `stop` is set or it is interrupted."""
    path, config = config_path(file, site), read_config(file, site=site)
    if not config.cameras:
        raise FileError(path, "lists no camera. Add one with `tallycam camera add`, or on the web app's Cameras page")
    opened, stop = Site.of(site), stop or threading.Event()
    with ExitStack() as stack:
        stack.enter_context(watch_lock(opened.folder))
        register = register_of(opened)
        shared = Shared(
            opened,
            register,
            path.parent,
            Models(register.site, opened.folder, device),
            Outbox(register.site, tell),
            tell,
        )
        fleet = _Fleet(shared, path)
        address = stack.enter_context(serving_health(config.health, lambda: fleet.stations, shared))
        stack.enter_context(serving_owner(lambda: fleet.stations, shared))
        stack.callback(fleet.close)
        fleet.apply(config)
        tell(f"Watching {', '.join(config.cameras)}. Health is at {address}/healthz, and metrics at {address}/metrics.")
        systemd.notify("READY=1")
        stack.callback(systemd.notify, "STOPPING=1")
        while not stop.wait(TICK_S):
            fleet.tend()


class _Fleet:
    def __init__(self, shared: Shared, path: Path) -> None:
        self._shared, self._path = shared, path
        self.stations: dict[str, Station] = {}  # It is replaced and never changed, since other threads read it.
        self._config = Config()
        self._mqtt: MqttReceiver | None = None
        self._scene_stamps: dict[str, object] = {}
        self._stamp: object = None
        self._beat_s = time.monotonic()
        register = shared.register
        self._keeper = Keeper(shared.site, register, shared.tell) if isinstance(register, Copy) else None

    def apply(self, config: Config) -> None:
        """Cameras that have not changed are not disturbed."""
        shared, before = self._shared, self._config
        addresses = {name: one.address() for name, one in config.cameras.items()}  # First, since it may be refused.
        shared.outbox.names = config.events.names
        if (config.webhook, config.mqtt) != (before.webhook, before.mqtt):
            self._mqtt = MqttReceiver(config.mqtt, shared.folder) if config.mqtt else None
            webhook = WebhookReceiver(config.webhook) if config.webhook else None
            shared.outbox.deliver_to([one for one in (webhook, self._mqtt) if one])
        if self._mqtt:
            self._mqtt.announce(config.cameras.values())
        if self._keeper:
            self._keeper.follow(list(config.cameras.values()))
        stamps = {name: self._scene_stamp(camera) for name, camera in config.cameras.items()}
        same = {name for name, stamp in stamps.items() if stamp == self._scene_stamps.get(name)}
        self._stop([n for n, one in self.stations.items() if n not in same or one.camera != config.cameras[n]])
        self._config, self._scene_stamps = config, stamps
        for name, camera in config.cameras.items():
            if name not in self.stations:
                self.stations = self.stations | {name: Station(_JOBS[camera.role](camera, shared), addresses[name])}

    def tend(self) -> None:
        stamp = _stamp(self._path), [self._scene_stamp(camera) for camera in self._config.cameras.values()]
        if stamp != self._stamp:
            self._stamp = stamp
            try:
                self.apply(read_config(self._path))
            except TallycamError as error:
                self._shared.tell(f"The change was not taken up: {error}")
        if self._keeper:
            self._keeper.tend()
        if time.monotonic() - self._beat_s >= _HEARTBEAT_S:
            self._beat_s = time.monotonic()
            self._shared.later(self._beat)
        if not any(station.is_hung for station in self.stations.values()):
            systemd.notify("WATCHDOG=1")

    def close(self) -> None:
        with ExitStack() as stack:  # Last first, and each whatever befalls another.
            if self._keeper:
                stack.callback(self._keeper.close)
            stack.callback(self._shared.outbox.deliver_to, [])
            stack.callback(self._shared.clerk.shutdown)
            self._stop(list(self.stations))

    def _stop(self, names: list[str]) -> None:
        leaving = [self.stations[name] for name in names]
        self.stations = {name: one for name, one in self.stations.items() if name not in names}
        with ExitStack() as stack:  # Each is seen to, whatever befalls another.
            for station in leaving:
                station.stop()
                stack.callback(station.join)

    def _beat(self) -> None:
        self._shared.register.site.tidy()  # On a board that runs nothing else, expired faces must still be erased.
        for station in self.stations.values():
            station.catch_up()
        with self._shared.site.writing() as db:
            outages.beat(db, self.stations.keys())

    def _scene_stamp(self, camera: Camera) -> object:
        return camera.scene and _stamp(self._shared.folder / camera.scene)


def _stamp(path: Path) -> object:
    with suppress(OSError, ValueError):
        facts = path.stat()
        return facts.st_mtime_ns, facts.st_size, facts.st_ino
    return None
