"""Decoding and detecting on other threads while the caller works on earlier frames."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


def prefetch_map(
    work: Callable[[_Job], _Result], jobs: Iterable[_Job], depth: int, threads: int = 1
) -> Generator[_Result, None, None]:
    """Like `map(work, jobs)`, but other threads keep `depth` jobs ahead.

    Jobs are taken on the caller's thread, one for each result, so feedback through them arrives with a fixed lag and
    results never depend on timing.
    """
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[_Result]] = deque()
    try:
        for job in jobs:
            pending.append(pool.submit(work, job))
            if len(pending) > depth:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
