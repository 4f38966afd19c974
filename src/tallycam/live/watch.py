"""Running every camera in the cameras' file, and reloading the file when it changes."""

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
        context = WatchContext(
            opened,
            register,
            path.parent,
            CameraModels(register.site, opened.folder, device),
            Outbox(register.site, notify),
            notify,
        )
        pool = _WorkerPool(context, path)
        address = stack.enter_context(serve_health(config.health, lambda: pool.workers, context))
        stack.enter_context(serve_status(lambda: pool.workers, context))
        stack.callback(pool.close)
        pool.apply(config)
        notify(
            f"Watching {', '.join(config.cameras)}. Health is at {address}/healthz, and metrics at {address}/metrics."
        )
        systemd.notify("READY=1")
        stack.callback(systemd.notify, "STOPPING=1")
        while not stop.wait(TICK_S):
            pool.poll()


class _WorkerPool:
    def __init__(self, context: WatchContext, path: Path) -> None:
        self._context, self._path = context, path
        self.workers: dict[str, CameraWorker] = {}  # Other threads read this, so it is replaced and never edited.
        self._config = WatchConfig()
        self._mqtt: MqttReceiver | None = None
        self._scene_stamps: dict[str, object] = {}
        self._stamp: object = None
        self._heartbeat_s = time.monotonic()
        register = context.register
        self._sync = (
            CampusSync(context.site, register, context.notify) if isinstance(register, RegisterReplica) else None
        )

    def apply(self, config: WatchConfig) -> None:
        """Start, stop and restart workers to match `config`. Unchanged cameras keep running."""
        context, before = self._context, self._config
        # An address may be refused, so this comes before anything is changed.
        addresses = {name: camera.address() for name, camera in config.cameras.items()}
        context.outbox.includes_names = config.events.names
        if (config.webhook, config.mqtt) != (before.webhook, before.mqtt):
            self._mqtt = MqttReceiver(config.mqtt, context.folder) if config.mqtt else None
            webhook = WebhookReceiver(config.webhook) if config.webhook else None
            context.outbox.set_receivers([receiver for receiver in (webhook, self._mqtt) if receiver])
        if self._mqtt:
            self._mqtt.announce(config.cameras.values())
        if self._sync:
            self._sync.set_cameras(list(config.cameras.values()))
        stamps = {name: self._scene_stamp(camera) for name, camera in config.cameras.items()}
        unchanged_scenes = {name for name, stamp in stamps.items() if stamp == self._scene_stamps.get(name)}
        self._stop(
            [
                name
                for name, worker in self.workers.items()
                if name not in unchanged_scenes or worker.camera != config.cameras[name]
            ]
        )
        self._config, self._scene_stamps = config, stamps
        for name, camera in config.cameras.items():
            if name not in self.workers:
                self.workers = self.workers | {name: CameraWorker(_JOBS[camera.role](camera, context), addresses[name])}

    def poll(self) -> None:
        stamp = _file_stamp(self._path), [self._scene_stamp(camera) for camera in self._config.cameras.values()]
        if stamp != self._stamp:
            self._stamp = stamp
            try:
                self.apply(read_config(self._path))
            except TallycamError as error:
                self._context.notify(Message("The change was not applied: ", error.message))
        if self._sync:
            self._sync.check_lease()
        if time.monotonic() - self._heartbeat_s >= _HEARTBEAT_S:
            self._heartbeat_s = time.monotonic()
            self._context.write_later(self._write_heartbeats)
        if not any(worker.is_hung for worker in self.workers.values()):
            systemd.notify("WATCHDOG=1")

    def close(self) -> None:
        with ExitStack() as stack:  # The callbacks run in reverse order, and each runs even if another fails.
            if self._sync:
                stack.callback(self._sync.close)
            stack.callback(self._context.outbox.set_receivers, [])
            stack.callback(self._context.db_writer.shutdown)
            self._stop(list(self.workers))

    def _stop(self, names: list[str]) -> None:
        workers = [self.workers[name] for name in names]
        self.workers = {name: worker for name, worker in self.workers.items() if name not in names}
        with ExitStack() as stack:  # Every worker is joined, even if another fails.
            for worker in workers:
                worker.stop()
                stack.callback(worker.join)

    def _write_heartbeats(self) -> None:
        self._context.register.site.purge_expired()  # Expired faces must be erased even if nothing else opens the site.
        for worker in self.workers.values():
            worker.flush_outages()
        with self._context.site.writing() as db:
            outages.write_heartbeats(db, self.workers.keys())

    def _scene_stamp(self, camera: Camera) -> object:
        return camera.scene and _file_stamp(self._context.folder / camera.scene)


def _file_stamp(path: Path) -> object:
    with suppress(OSError, ValueError):
        stat = path.stat()
        return stat.st_mtime_ns, stat.st_size, stat.st_ino
    return None
