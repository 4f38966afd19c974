"""Spreading a long job over many transactions, so that other writers hardly wait."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from typing import TypeVar

from tallycam.progress import Progress
from tallycam.store.database import PAUSE_S, TURN_S

Item = TypeVar("Item")


def in_turns(items: Sequence[Item], task: str, progress: Progress) -> Iterator[Iterator[Item]]:
    """Yield one iterator for each transaction. It ends when its time is up, and a pause follows it."""
    waiting = deque(items)
    while waiting:
        yield _take_turn(waiting)
        progress(task, len(items) - len(waiting), len(items))
        if waiting:
            time.sleep(PAUSE_S)


def _take_turn(waiting: deque[Item]) -> Iterator[Item]:
    deadline_s = time.monotonic() + TURN_S
    while waiting:
        yield waiting.popleft()
        if time.monotonic() > deadline_s:
            return
