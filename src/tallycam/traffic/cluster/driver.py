"""The process that talks to Ray. It reads a `ClusterRequest`, and writes notices, segments, and None or an error."""

import os
import pickle
import secrets
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.traffic.cluster.messages import ClusterRequest, NeedsFilesError
from tallycam.traffic.cluster.nodes import LOCAL, LOOPBACK, load_ray, ray_errors, shorten_timeouts, start_node

_ATTEMPTS = 4  # A video that crashes the decoder would otherwise be retried for ever.
_POLL_EVERY_S = 2.0
_SERVING_THREADS = 8

Send = Callable[[object], None]


def _run_on_worker(code: str, packed: bytes, first: int, files: Any) -> Iterator[tuple[int, bytes] | str]:
    """This runs on a worker. Ray sends its code, as it is in `__main__`, so it works where Tallycam is missing."""
    import socket

    try:
        from tallycam.traffic.cluster.worker import run_job
        from tallycam.traffic.tracks.cache import code_hash

        fault = "has another version of Tallycam" if code_hash() != code else None
    except ImportError as error:
        fault = f"lacks Tallycam, or has another version ({error})"
    if fault:
        yield f"The worker {socket.gethostname()} {fault}. Install the same one on every machine, and restart its node."
    else:
        yield from run_job(packed, first, files)


class _FileServer:
    """Serves the count's videos and models, and no other file, to workers that lack them."""

    def __init__(self, paths: set[str]) -> None:
        self._paths = paths

    def read(self, path: str, offset: int, size: int) -> bytes:
        if path not in self._paths:
            raise PermissionError(path)
        with Path(path).open("rb") as file:
            file.seek(offset)
            return file.read(size)


class _JobScheduler:
    """Keeps every core busy, and retries failed jobs. Ray's own retries would start again at the first segment."""

    def __init__(self, request: ClusterRequest, send: Send) -> None:
        self._request, self._send, self._ray = request, send, load_ray()
        self._task = self._ray.remote(num_cpus=1, max_retries=0)(_run_on_worker)
        self._waiting = deque(range(len(request.jobs)))
        self._running: dict[Any, int] = {}
        self._files: Any = None

    def run(self) -> None:
        cores, polled_s = None, -_POLL_EVERY_S
        while self._waiting or self._running:
            if time.monotonic() > polled_s + _POLL_EVERY_S:
                before, cores, polled_s = cores, round(self._ray.cluster_resources().get("CPU", 0)), time.monotonic()
                if cores != before and self._request.cluster != LOCAL:
                    self._send(f"The cluster has {cores} core(s)." + " Waiting for a worker to join." * (not cores))
            while self._waiting and len(self._running) <= 2 * (cores or 0):
                job = self._request.jobs[index := self._waiting.popleft()]
                self._running[self._task.remote(self._request.code_hash, job.packed, job.first, self._files)] = index
            for stream in self._ray.wait(list(self._running), timeout=_POLL_EVERY_S)[0]:
                self._receive(stream)

    def _receive(self, stream: Any) -> None:
        errors, index = self._ray.exceptions, self._running.pop(stream)
        job = self._request.jobs[index]
        try:
            message = self._ray.get(next(stream))
        except StopIteration:
            return
        except errors.RayError as error:
            cause = error.cause if isinstance(error, errors.RayTaskError) else None
            if isinstance(cause, NeedsFilesError):
                self._serve_files()
            else:
                job.failures += 1
                reason = (repr(cause) if cause else str(error)).strip().partition("\n")[0][:300]
                if job.failures == _ATTEMPTS:
                    raise TallycamError(
                        f"{_ATTEMPTS} workers in a row failed on {job.name}. The last: {reason}"
                    ) from None
                self._send(f"A worker was lost on {job.name}; another takes over.")
            self._waiting.appendleft(index)
            return
        if isinstance(message, str):
            raise TallycamError(message)
        self._send((index, *message))
        self._running[stream], job.first, job.failures = index, message[0] + 1, 0

    def _serve_files(self) -> None:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        if self._files is None:
            self._send("A worker lacks a video or a model, so this machine sends what is needed.")
            here = NodeAffinitySchedulingStrategy(self._ray.get_runtime_context().get_node_id(), soft=False)
            options = {"num_cpus": 0, "max_concurrency": _SERVING_THREADS, "max_restarts": -1, "max_task_retries": 3}
            self._files = self._ray.remote(scheduling_strategy=here, **options)(_FileServer).remote(self._request.files)


def _connect(cluster: str, job_count: int, stack: ExitStack) -> None:
    if cluster == LOCAL:  # with a token that only this count knows
        os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
    else:
        shorten_timeouts()
        os.environ.update(RAY_gcs_server_request_timeout_seconds="10")  # spent in seeking a node on this machine
    ray, address = load_ray(), cluster
    with ray_errors(cluster):
        if cluster == LOCAL:
            address = stack.enter_context(
                start_node(LOOPBACK, min(job_count, ray._private.utils.get_num_cpus()))
            ).address
        try:
            ray.init(address, log_to_driver=False)
        except ConnectionError as error:
            if "No node info" not in str(error.__cause__):
                raise
            raise TallycamError(
                Message(
                    f"This machine is not a node of the cluster at {cluster}.",
                    Hint(cli=f"Count on a node, or first run `tallycam node join {cluster} --cores 0` here."),
                )
            ) from None
    stack.callback(ray.shutdown)


def _exit_with_parent(finished: threading.Event) -> None:
    def stop(*_: object) -> None:
        if not finished.is_set():  # Cleaning up is never cut short.
            finished.set()
            raise KeyboardInterrupt

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        signal.raise_signal(signal.SIGINT)

    signal.signal(signal.SIGINT, stop)
    threading.Thread(target=watch, daemon=True).start()


def main() -> None:
    request, finished = pickle.load(sys.stdin.buffer), threading.Event()
    channel = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    _exit_with_parent(finished)

    def send(message: object) -> None:
        pickle.dump(message, channel)
        channel.flush()

    with suppress(KeyboardInterrupt, BrokenPipeError), ExitStack() as stack:
        outcome = None
        try:
            _connect(request.cluster, len(request.jobs), stack)
            _JobScheduler(request, send).run()
        except TallycamError as error:
            outcome = error
        finally:
            finished.set()
        send(outcome)


if __name__ == "__main__":
    main()
