"""The base class of a camera's job, and the context that all jobs share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from tallycam.errors import TallycamError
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
    folder: Path  # the folder of the cameras' file
    models: CameraModels
    outbox: Outbox
    notify: Callable[[str], None]
    db_writer: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1, "database writer"))

    def write_later(self, write: Callable[[], object]) -> Future[object]:
        """Run writes in order on another thread, so that a camera never waits for a locked database."""

        def report(finished: Future[object]) -> None:
            if error := finished.exception():
                self.notify(f"Not recorded: {error.message if isinstance(error, TallycamError) else error}")

        future = self.db_writer.submit(write)
        future.add_done_callback(report)
        return future


class CameraJob(ABC):
    max_age_s = 0.3  # A frame that has waited longer is dropped, which keeps the total lag under 1 s.

    def __init__(self, camera: Camera, context: WatchContext) -> None:
        self.camera, self.context = camera, context
        self.awake = False
        self.notice = ""  # a problem that needs attention but does not stop the job
        self.author = f"camera {camera.name}"  # the actor in the audit log

    @abstractmethod
    def prepare(self) -> None:
        """Load and check whatever needs no picture. It is called before each `run`."""

    @abstractmethod
    def run(self, feed: LiveFeed) -> None:
        """Work until the camera goes down."""

    def close(self) -> None:  # noqa: B027 - Most jobs hold nothing.
        """Leave any hardware in a safe state."""

    def notify(self, text: str) -> None:
        self.context.notify(f"{self.camera.name}: {text}")
