"""Uploads are queued, because a photo needs hundreds of megabytes while it is processed and many arrive at once."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any

from fastapi import Request
from starlette.concurrency import run_in_threadpool

_SMALL_BYTES = 32 * 2**20  # A few photos fit, and do not wait behind a long video or a whole school's portraits.
# Always the same thread, since each thread that has done such work keeps some of its memory.
_SMALL, _LARGE = (ThreadPoolExecutor(1, f"{size} uploads") for size in ("small", "large"))
_queue: ContextVar[ThreadPoolExecutor | None] = ContextVar("queue", default=None)


def choose_queue(request: Request) -> None:
    """Choose the queue for this request, if it has files."""
    has_files = request.headers.get("content-type", "").lower().startswith("multipart/")
    is_small = int(request.headers.get("content-length", _SMALL_BYTES)) < _SMALL_BYTES
    _queue.set((_SMALL if is_small else _LARGE) if has_files else None)


def with_upload_queue(endpoint: Callable[..., Any]) -> Callable[..., Awaitable[Any]]:
    """A request joins its queue once all its files have arrived, and while it waits it holds no thread."""

    @wraps(endpoint)
    async def run_queued(**arguments: Any) -> Any:
        if (queue := _queue.get()) is None:
            return await run_in_threadpool(endpoint, **arguments)
        return await asyncio.get_running_loop().run_in_executor(queue, partial(endpoint, **arguments))

    return run_queued
