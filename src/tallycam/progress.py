"""Reporting the progress of long jobs."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Self, TypeVar

Progress = Callable[[str, float, float | None], None]
"""Called with the task's name, the work done and the total, which is None when unknown."""

Notify = Callable[[str], None]
"""Called with each notice that should be read before the job ends."""

Item = TypeVar("Item")


class VideoTask(str):
    """The name of a task that reads one video, such as "Tracking a.mp4". It keeps its parts for programs to read."""

    action: str
    path: Path

    def __new__(cls, action: str, path: Path) -> Self:
        task = super().__new__(cls, f"{action} {path.name}")
        task.action, task.path = action, path
        return task

    def __getnewargs__(self) -> tuple[str, Path]:  # type: ignore[override]
        return self.action, self.path


def ignore_progress(task: str, done: float, total: float | None) -> None:
    """The default `Progress`, which does nothing."""


def ignore_notice(text: str) -> None:
    """The default `Notify`, which does nothing."""


def with_progress(items: Sequence[Item], task: str, progress: Progress) -> Iterator[Item]:
    for done, item in enumerate(items):
        progress(task, done, len(items))
        yield item
    progress(task, len(items), len(items))
