"""Spreading a long job over many transactions, so that other writers hardly wait."""

import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

from tallycam.progress import Progress
from tallycam.store.database import PAUSE_S, TURN_S

Item = TypeVar("Item")


def in_turns(items: Sequence[Item], task: str, progress: Progress) -> Iterator[Iterator[Item]]:
    """Yield one iterator for each transaction. It ends when its time is up, and a pause follows it."""
    done = 0

    def turn() -> Iterator[Item]:
        nonlocal done
        deadline_s = time.monotonic() + TURN_S
        while done < len(items):
            done += 1
            yield items[done - 1]
            if time.monotonic() > deadline_s:
                return

    while done < len(items):
        yield turn()
        progress(task, done, len(items))
        if done < len(items):
            time.sleep(PAUSE_S)
