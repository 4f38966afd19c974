"""What a camera is there for, and what all the cameras' jobs share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from tallycam.live.config_schema import Camera
from tallycam.live.events.outbox import Outbox
from tallycam.live.models import CameraModels
from tallycam.live.register import CameraRegister
from tallycam.media.live_feed import LiveFeed
from tallycam.store.site import Site


@dataclass(frozen=True)
class WatchContext:
    site: Site  # for the cameras' own records: counts and outages
    register: CameraRegister
    folder: Path  # of the cameras' file
    models: CameraModels
    outbox: Outbox
    notify: Callable[[str], None]
    db_writer: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1, "clerk"))

    def write_later(self, chore: Callable[[], object]) -> Future[object]:
        """In order, on another thread: a camera must not wait for a database that someone else is writing to."""

        def report(done: Future[object]) -> None:
            if error := done.exception():
                self.notify(f"Not recorded: {error.message}")

        future = self.db_writer.submit(chore)
        future.add_done_callback(report)
        return future


class CameraJob(ABC):
    max_age_s = 0.3  # A frame that has waited longer is dropped. With the work on it, that keeps the lag under 1 s.

    def __init__(self, camera: Camera, context: WatchContext) -> None:
        self.camera, self.context = camera, context
        self.awake = False
        self.notice = ""  # what someone should see to, though the job goes on
        self.author = f"camera {camera.name}"  # in the log

    @abstractmethod
    def prepare(self) -> None:
        """Load and check whatever needs no picture. It is called before each `run`."""

    @abstractmethod
    def run(self, feed: LiveFeed) -> None:
        """Work until the camera goes down."""

    def close(self) -> None:  # noqa: B027 - Most jobs hold nothing.
        """Leave the world outside in a safe state."""

    def notify(self, text: str) -> None:
        self.context.notify(f"{self.camera.name}: {text}")
