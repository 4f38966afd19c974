"""The two HTTP servers of a running `watch`: health and metrics for monitoring, and status for the site's owner."""

import json
import secrets
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from tallycam.errors import TallycamError
from tallycam.files import write_private
from tallycam.live.camera_worker import CameraWorker
from tallycam.live.campus.replica import RegisterReplica
from tallycam.live.config_schema import HealthConfig
from tallycam.live.door.door import DoorJob
from tallycam.live.job import WatchContext
from tallycam.live.probe import encode_preview
from tallycam.live.status import ENDPOINT_FILE
from tallycam.messages import Hint, Interface, Message, render

GetWorkers = Callable[[], Mapping[str, CameraWorker]]
HttpResponse = tuple[int, str, bytes]  # the status, the content's type and the content
RequestHandler = Callable[[str, Mapping[str, str], str], HttpResponse]  # It takes the path, the query and the token.

_NOT_FOUND: HttpResponse = 404, "text/plain", b"Not found\n"
_CAMERA_METRICS = (
    (GaugeMetricFamily, "up", "healthy", "1 while the camera sends pictures and its job runs"),
    (GaugeMetricFamily, "frames_per_second", "fps", "Frames received, lately"),
    (GaugeMetricFamily, "lag_seconds", "lag_s", "Lately, the longest from a frame's arrival until it was dealt with"),
    (CounterMetricFamily, "dropped_frames", "dropped", "Frames passed over to keep up"),
    (CounterMetricFamily, "outages", "outages", "Times that the pictures stopped"),
)


@contextmanager
def serve_health(health: HealthConfig, get_workers: GetWorkers, context: WatchContext) -> Iterator[str]:
    """Serve health and metrics, and yield the address. No sign-in is needed, so only names and figures are shown."""
    registry = CollectorRegistry()
    registry.register(_MetricsCollector(get_workers, context))
    ProcessCollector(registry=registry)

    def answer(path: str, _query: Mapping[str, str], _token: str) -> HttpResponse:
        if path == "/healthz":
            statuses = [worker.status for worker in get_workers().values()]
            healthy = all(status.healthy for status in statuses)
            cameras = {status.name: status.state for status in statuses}
            return _json_response({"healthy": healthy, "cameras": cameras}, 200 if healthy else 503)
        return (200, CONTENT_TYPE_LATEST, generate_latest(registry)) if path == "/metrics" else _NOT_FOUND

    try:
        server = _EndpointServer(health.host, health.port, answer)
    except (OSError, UnicodeError) as error:
        hint = Hint(cli="Choose another host or port under [health] in the cameras' file.")
        raise TallycamError(
            Message(f"Health cannot be served at {health.host}:{health.port}: {error}.", hint)
        ) from None
    with server.running():
        yield f"http://{f'[{health.host}]' if ':' in health.host else health.host}:{server.server_address[1]}"


@contextmanager
def serve_status(get_workers: GetWorkers, context: WatchContext) -> Iterator[None]:
    """Serve the requests of `live.status` on loopback, to callers that have the token."""
    token, endpoint_file = secrets.token_urlsafe(32), context.site.folder / ENDPOINT_FILE

    def answer(path: str, query: Mapping[str, str], sent_token: str) -> HttpResponse:
        if not secrets.compare_digest(sent_token.encode(), token.encode()):
            return 401, "text/plain", b"Unauthorized\n"
        if path == "/status":
            interface = Interface(query.get("interface", Interface.CLI))
            statuses = (worker.status for worker in get_workers().values())
            return _json_response(
                [asdict(status) | {"detail": render(status.detail, interface)} for status in statuses]
            )
        worker, width = get_workers().get(query.get("camera", "")), query.get("width_px", "")
        if path == "/preview" and worker and (frame := worker.feed.latest) and width.isdecimal():
            return 200, "image/jpeg", encode_preview(frame, int(width[:6]))
        if path == "/door" and worker and isinstance(worker.job, DoorJob):
            return _json_response(asdict(worker.job.screen))
        return _NOT_FOUND

    server = _EndpointServer("127.0.0.1", 0, answer)
    with server.running():
        write_private(endpoint_file, json.dumps({"port": server.server_address[1], "token": token}).encode())
        try:
            yield
        finally:
            endpoint_file.unlink(missing_ok=True)


def _json_response(value: object, status: int = 200) -> HttpResponse:
    return status, "application/json", json.dumps(value).encode()


class _MetricsCollector(Collector):
    def __init__(self, get_workers: GetWorkers, context: WatchContext) -> None:
        self._get_workers, self._outbox, self._register = get_workers, context.outbox, context.register

    def collect(self) -> Iterator[Metric]:
        statuses = [worker.status for worker in self._get_workers().values()]
        for family, name, attribute, description in _CAMERA_METRICS:
            metric = family(f"tallycam_camera_{name}", description, labels=("camera", "role"))
            for status in statuses:
                metric.add_metric((status.name, status.role), float(getattr(status, attribute)))
            yield metric
        queued_metric = GaugeMetricFamily(
            "tallycam_events_queued", "Events that wait to be delivered", labels=("receiver",)
        )
        with suppress(TallycamError):
            for receiver, count in self._outbox.count_queued().items():
                queued_metric.add_metric((receiver,), count)
        yield queued_metric
        if isinstance(self._register, RegisterReplica):
            with suppress(TallycamError):
                link = self._register.status()
                ends_s = link.lease_ends_at.timestamp() if link.lease_ends_at else 0
                yield GaugeMetricFamily(
                    "tallycam_link_up", "1 if the register answered the last try", not link.link_fault
                )
                yield GaugeMetricFamily("tallycam_sightings_queued", "Those that the register lacks", link.queued)
                yield GaugeMetricFamily("tallycam_sightings_set_aside", "Those that it refuses", link.set_aside)
                yield GaugeMetricFamily("tallycam_lease_end_timestamp_seconds", "0 without a lease", ends_s)


class _EndpointServer(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 64

    def __init__(self, host: str, port: int, routes: RequestHandler) -> None:
        self.address_family, self.routes = socket.AF_INET6 if ":" in host else socket.AF_INET, routes
        super().__init__((host, port), _EndpointHandler)

    @contextmanager
    def running(self) -> Iterator[None]:
        with self:
            threading.Thread(target=self.serve_forever, args=(0.1,), name="endpoints", daemon=True).start()
            try:
                yield
            finally:
                self.shutdown()


class _EndpointHandler(BaseHTTPRequestHandler):
    server: _EndpointServer
    timeout = 5

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        status, content_type, content = self.server.routes(
            url.path, dict(parse_qsl(url.query)), self.headers["Authorization"] or ""
        )
        with suppress(OSError):  # The client has disconnected.
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, format: str, *arguments: object) -> None:
        """Log nothing, because a monitor's requests would fill the log."""
