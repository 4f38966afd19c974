"""Running every camera in the file, and following the file as it changes."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from tallycam.errors import FileError, TallycamError
from tallycam.live import outages, systemd
from tallycam.live.camera_worker import CameraWorker
from tallycam.live.campus.replica import RegisterReplica, open_register
from tallycam.live.campus.sync import CampusSync
from tallycam.live.config import ConfigFile, config_path, read_config
from tallycam.live.config_schema import Camera, CameraRole, WatchConfig
from tallycam.live.counter.counter import TrafficCounter
from tallycam.live.door.door import DoorJob
from tallycam.live.endpoints import serve_health, serve_status
from tallycam.live.events.mqtt import MqttReceiver
from tallycam.live.events.outbox import Outbox
from tallycam.live.events.webhook import WebhookReceiver
from tallycam.live.job import CameraJob, WatchContext
from tallycam.live.models import CameraModels
from tallycam.live.room import RoomJob
from tallycam.live.watch_lock import watch_lock
from tallycam.messages import Hint, Message
from tallycam.progress import Notify, ignore_notice
from tallycam.settings import DEFAULT_DEVICE
from tallycam.store.site import Site, SiteFolder

TICK_S = 1.0
_HEARTBEAT_S = 60.0
_JOBS: dict[CameraRole, Callable[[Camera, WatchContext], CameraJob]] = {
    "room": RoomJob,
    "door": DoorJob,
    "traffic": TrafficCounter,
}


def watch(
    file: ConfigFile = None,
    *,
    stop: threading.Event | None = None,
    device: str = DEFAULT_DEVICE,
    site: SiteFolder = None,
    notify: Notify = ignore_notice,
) -> None:
    """Run the cameras in `file`, by default the site's cameras.toml, until `stop` is set or it is interrupted."""
    path, config = config_path(file, site), read_config(file, site=site)
    if not config.cameras:
        raise FileError(
            path,
            Message(
                "lists no camera.", Hint(cli="Add one with `tallycam camera add`, or on the web app's Cameras page")
            ),
        )
    opened, stop = Site.open(site), stop or threading.Event()
    with ExitStack() as stack:
        stack.enter_context(watch_lock(opened.folder))
        register = open_register(opened)
        shared = WatchContext(
            opened,
            register,
            path.parent,
            CameraModels(register.site, opened.folder, device),
            Outbox(register.site, notify),
            notify,
        )
        fleet = _WorkerPool(shared, path)
        address = stack.enter_context(serve_health(config.health, lambda: fleet.workers, shared))
        stack.enter_context(serve_status(lambda: fleet.workers, shared))
        stack.callback(fleet.close)
        fleet.apply(config)
        notify(
            f"Watching {', '.join(config.cameras)}. Health is at {address}/healthz, and metrics at {address}/metrics."
        )
        systemd.notify("READY=1")
        stack.callback(systemd.notify, "STOPPING=1")
        while not stop.wait(TICK_S):
            fleet.poll()


class _WorkerPool:
    def __init__(self, shared: WatchContext, path: Path) -> None:
        self._shared, self._path = shared, path
        self.workers: dict[str, CameraWorker] = {}  # It is replaced and never changed, since other threads read it.
        self._config = WatchConfig()
        self._mqtt: MqttReceiver | None = None
        self._scene_stamps: dict[str, object] = {}
        self._stamp: object = None
        self._beat_s = time.monotonic()
        register = shared.register
        self._keeper = (
            CampusSync(shared.site, register, shared.notify) if isinstance(register, RegisterReplica) else None
        )

    def apply(self, config: WatchConfig) -> None:
        """Cameras that have not changed are not disturbed."""
        shared, before = self._shared, self._config
        addresses = {
            name: camera.address() for name, camera in config.cameras.items()
        }  # First, since it may be refused.
        shared.outbox.includes_names = config.events.names
        if (config.webhook, config.mqtt) != (before.webhook, before.mqtt):
            self._mqtt = MqttReceiver(config.mqtt, shared.folder) if config.mqtt else None
            webhook = WebhookReceiver(config.webhook) if config.webhook else None
            shared.outbox.set_receivers([receiver for receiver in (webhook, self._mqtt) if receiver])
        if self._mqtt:
            self._mqtt.announce(config.cameras.values())
        if self._keeper:
            self._keeper.set_cameras(list(config.cameras.values()))
        stamps = {name: self._scene_stamp(camera) for name, camera in config.cameras.items()}
        same = {name for name, stamp in stamps.items() if stamp == self._scene_stamps.get(name)}
        self._stop([n for n, worker in self.workers.items() if n not in same or worker.camera != config.cameras[n]])
        self._config, self._scene_stamps = config, stamps
        for name, camera in config.cameras.items():
            if name not in self.workers:
                self.workers = self.workers | {name: CameraWorker(_JOBS[camera.role](camera, shared), addresses[name])}

    def poll(self) -> None:
        stamp = _file_stamp(self._path), [self._scene_stamp(camera) for camera in self._config.cameras.values()]
        if stamp != self._stamp:
            self._stamp = stamp
            try:
                self.apply(read_config(self._path))
            except TallycamError as error:
                self._shared.notify(Message("The change was not taken up: ", error.message))
        if self._keeper:
            self._keeper.check_lease()
        if time.monotonic() - self._beat_s >= _HEARTBEAT_S:
            self._beat_s = time.monotonic()
            self._shared.write_later(self._write_heartbeats)
        if not any(station.is_hung for station in self.workers.values()):
            systemd.notify("WATCHDOG=1")

    def close(self) -> None:
        with ExitStack() as stack:  # Last first, and each whatever befalls another.
            if self._keeper:
                stack.callback(self._keeper.close)
            stack.callback(self._shared.outbox.set_receivers, [])
            stack.callback(self._shared.db_writer.shutdown)
            self._stop(list(self.workers))

    def _stop(self, names: list[str]) -> None:
        leaving = [self.workers[name] for name in names]
        self.workers = {name: worker for name, worker in self.workers.items() if name not in names}
        with ExitStack() as stack:  # Each is seen to, whatever befalls another.
            for station in leaving:
                station.stop()
                stack.callback(station.join)

    def _write_heartbeats(self) -> None:
        self._shared.register.site.purge_expired()  # On a board that runs nothing else, expired faces must still be erased.
        for station in self.workers.values():
            station.flush_outages()
        with self._shared.site.writing() as db:
            outages.write_heartbeats(db, self.workers.keys())

    def _scene_stamp(self, camera: Camera) -> object:
        return camera.scene and _file_stamp(self._shared.folder / camera.scene)


def _file_stamp(path: Path) -> object:
    with suppress(OSError, ValueError):
        facts = path.stat()
        return facts.st_mtime_ns, facts.st_size, facts.st_ino
    return None
