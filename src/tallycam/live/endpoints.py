"""A running watch's two small servers: health and metrics for monitors, and pictures for the site's owner alone."""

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
from tallycam.live.campus.copy import Copy
from tallycam.live.config_schema import Health
from tallycam.live.door.door import Door
from tallycam.live.job import Shared
from tallycam.live.probe import snapshot
from tallycam.live.station import Station
from tallycam.live.status import CONTACT_FILE

Stations = Callable[[], Mapping[str, Station]]
Answer = tuple[int, str, bytes]  # the status, the content's type and the content
Routes = Callable[[str, Mapping[str, str], str], Answer]  # given the path, the query and the token

_NOT_FOUND: Answer = 404, "text/plain", b"Not found\n"
_FIGURES = (
    (GaugeMetricFamily, "up", "healthy", "1 while the camera sends pictures and its job runs"),
    (GaugeMetricFamily, "frames_per_second", "fps", "Frames received, lately"),
    (GaugeMetricFamily, "lag_seconds", "lag_s", "Lately, the longest from a frame's arrival until it was dealt with"),
    (CounterMetricFamily, "dropped_frames", "dropped", "Frames passed over to keep up"),
    (CounterMetricFamily, "outages", "outages", "Times that the pictures stopped"),
)


@contextmanager
def serving_health(health: Health, stations: Stations, shared: Shared) -> Iterator[str]:
    """Yields its address. It asks for no sign-in, so it tells nothing but the cameras' names and figures."""
    registry = CollectorRegistry()
    registry.register(_Metrics(stations, shared))
    ProcessCollector(registry=registry)

    def answer(path: str, _query: Mapping[str, str], _token: str) -> Answer:
        if path == "/healthz":
            statuses = [station.status for station in stations().values()]
            healthy = all(one.healthy for one in statuses)
            cameras = {one.name: one.state for one in statuses}
            return _json({"healthy": healthy, "cameras": cameras}, 200 if healthy else 503)
        return (200, CONTENT_TYPE_LATEST, generate_latest(registry)) if path == "/metrics" else _NOT_FOUND

    try:
        server = _Server(health.host, health.port, answer)
    except (OSError, UnicodeError) as error:
        cure = "Choose another host or port under [health] in the cameras' file."
        raise TallycamError(f"Health cannot be served at {health.host}:{health.port}: {error}. {cure}") from None
    with server.running():
        yield f"http://{f'[{health.host}]' if ':' in health.host else health.host}:{server.server_address[1]}"


@contextmanager
def serving_owner(stations: Stations, shared: Shared) -> Iterator[None]:
    """What `live.status` asks for."""
    token, contact = secrets.token_urlsafe(32), shared.site.folder / CONTACT_FILE

    def answer(path: str, query: Mapping[str, str], shown: str) -> Answer:
        if not secrets.compare_digest(shown.encode(), token.encode()):
            return 401, "text/plain", b"Unauthorized\n"
        if path == "/status":
            return _json([asdict(station.status) for station in stations().values()])
        station, width = stations().get(query.get("camera", "")), query.get("width_px", "")
        if path == "/preview" and station and (frame := station.feed.latest) and width.isdecimal():
            return 200, "image/jpeg", snapshot(frame, int(width[:6]))
        if path == "/door" and station and isinstance(station.job, Door):
            return _json(asdict(station.job.screen))
        return _NOT_FOUND

    server = _Server("127.0.0.1", 0, answer)
    with server.running():
        write_private(contact, json.dumps({"port": server.server_address[1], "token": token}).encode())
        try:
            yield
        finally:
            contact.unlink(missing_ok=True)


def _json(value: object, status: int = 200) -> Answer:
    return status, "application/json", json.dumps(value).encode()


class _Metrics(Collector):
    def __init__(self, stations: Stations, shared: Shared) -> None:
        self._stations, self._outbox, self._register = stations, shared.outbox, shared.register

    def collect(self) -> Iterator[Metric]:
        statuses = [station.status for station in self._stations().values()]
        for family, name, figure, about in _FIGURES:
            metric = family(f"tallycam_camera_{name}", about, labels=("camera", "role"))
            for one in statuses:
                metric.add_metric((one.name, one.role), float(getattr(one, figure)))
            yield metric
        waiting = GaugeMetricFamily("tallycam_events_queued", "Events that wait to be delivered", labels=("receiver",))
        with suppress(TallycamError):
            for receiver, count in self._outbox.queued().items():
                waiting.add_metric((receiver,), count)
        yield waiting
        if isinstance(self._register, Copy):
            with suppress(TallycamError):
                link = self._register.status()
                ends_s = link.lease_ends_at.timestamp() if link.lease_ends_at else 0
                yield GaugeMetricFamily(
                    "tallycam_link_up", "1 if the register answered the last try", not link.link_fault
                )
                yield GaugeMetricFamily("tallycam_sightings_queued", "Those that the register lacks", link.queued)
                yield GaugeMetricFamily("tallycam_sightings_set_aside", "Those that it refuses", link.set_aside)
                yield GaugeMetricFamily("tallycam_lease_end_timestamp_seconds", "0 without a lease", ends_s)


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 64

    def __init__(self, host: str, port: int, routes: Routes) -> None:
        self.address_family, self.routes = socket.AF_INET6 if ":" in host else socket.AF_INET, routes
        super().__init__((host, port), _Handler)

    @contextmanager
    def running(self) -> Iterator[None]:
        with self:
            threading.Thread(target=self.serve_forever, args=(0.1,), name="endpoints", daemon=True).start()
            try:
                yield
            finally:
                self.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 5

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        status, kind, content = self.server.routes(
            url.path, dict(parse_qsl(url.query)), self.headers["Authorization"] or ""
        )
        with suppress(OSError):  # Whoever asked has gone.
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, format: str, *arguments: object) -> None:
        """A monitor's visits would fill the log."""
