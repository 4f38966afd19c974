"""Starting and finding Ray's nodes: with a token, and with nothing that reports or looks beyond the cluster."""

import os
import socket
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

from tallycam.errors import TallycamError
from tallycam.extras import Extra, require_extra
from tallycam.messages import Hint, Message

LOCAL = "local"
LOOPBACK = "127.0.0.1"

_PORT = 6379
_CONNECT_S = 3.0
_OBJECT_STORE_BYTES = 256 * 2**20  # Only tracks and pieces of files pass through it.
_MAX_FOLDER_LENGTH = 50  # Ray's sockets lie below it, and their paths may be 103 bytes long.
_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Else Ray finds its own address by routing to a public name server. It is always told its address instead.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}


def check_installed() -> None:
    require_extra(Extra.CLUSTER, "Counting on a cluster", "ray")


def host_and_port(address: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{address}")
        if parts.hostname and parts.netloc == address and parts.username is None:
            return parts.hostname, parts.port or _PORT
    except ValueError:
        pass
    raise TallycamError(f"{address!r} is not a cluster's address. Write HOST:PORT, such as 10.0.0.5:{_PORT}.")


def probe_head(address: str) -> tuple[str, str]:
    """Return the head's IP address and port, and this machine's address. Unlike Ray, this fails within seconds."""
    try:
        with socket.create_connection(host_and_port(address), _CONNECT_S) as connection:
            (host, port, *_), (own_address, *_) = connection.getpeername(), connection.getsockname()
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise TallycamError(
            Message(
                f"No cluster answers at {address} ({cause}).",
                Hint(cli="`tallycam node head` starts one.", python="`tallycam node head` starts one."),
            )
        ) from None
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}", own_address


def shorten_timeouts() -> None:
    """Call this before Ray is loaded to join a head. Otherwise Ray waits many minutes for a silent one."""
    os.environ.update(
        RAY_gcs_server_port_wait_time_s="1", RAY_nums_py_gcs_reconnect_retry="0", RAY_py_gcs_connect_timeout_s="10"
    )


def load_ray() -> Any:
    """Ray reads its settings once, as it is imported, and hands them to every process that it starts."""
    check_installed()
    os.environ.update(_SETTINGS)
    os.environ.setdefault("RAY_AUTH_MODE", "token")
    import ray

    return ray


@contextmanager
def start_node(ip: str, cores: int | None, *, port: int = 0, head: str | None = None) -> Iterator[Any]:
    """A head at `port`, or else a node that joins `head`. On the loopback address it listens nowhere else.

    The calling process must have no other children.
    """
    load_ray()
    import psutil  # type: ignore[import-untyped,import-not-found,unused-ignore]  # Ray's own copy
    from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    # With the dashboard and usage statistics both off, `ray start` and `ray.init` still start the dashboard's process,
    # which asks three clouds' metadata services where it is. Ray has no setting against that.
    assert hasattr(Node, "start_api_server")
    without_dashboard = type("Node", (Node,), {"start_api_server": lambda *_, **__: None})
    ensure_token_if_auth_enabled(create_token_if_missing=head is None)
    parent = tempfile.gettempdir() if len(tempfile.gettempdir()) < _MAX_FOLDER_LENGTH else "/tmp"
    with tempfile.TemporaryDirectory(prefix="tallycam-", dir=parent, ignore_cleanup_errors=True) as folder:
        settings = RayParams(
            node_ip_address=ip,
            gcs_address=head,
            gcs_server_port=None if head else port,
            session_name=None if head else "ray",
            num_cpus=cores,
            num_gpus=0,
            object_store_memory=_OBJECT_STORE_BYTES,
            temp_dir=folder,
            include_dashboard=False,
            include_log_monitor=False,  # type: ignore[arg-type]
            no_monitor=True,
        )
        node = without_dashboard(settings, head=head is None, shutdown_at_exit=False, spawn_reaper=True)
        try:
            yield node
        finally:
            started = psutil.Process().children(recursive=True)
            node.kill_all_processes(check_alive=False, wait=True)
            for process in started:  # A node's agents would take a minute to notice.
                with suppress(psutil.Error):
                    process.kill()


@contextmanager
def ray_errors(address: str) -> Iterator[None]:
    """Turn Ray's errors while connecting to a cluster into messages for the user."""
    ray = load_ray()
    try:
        yield
    except ray.exceptions.AuthenticationError:
        raise TallycamError(
            Message(
                f"This machine lacks the token of the cluster at {address}, or that cluster was started without one.",
                Hint(
                    cli="Copy ~/.ray/auth_token from the head to this machine, or set RAY_AUTH_TOKEN to its content.",
                    python="Copy ~/.ray/auth_token from the head to this machine, or set RAY_AUTH_TOKEN to what "
                    "it holds.",
                ),
            )
        ) from None
    except (ConnectionError, RuntimeError) as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        if "connect to GCS" in cause:
            raise TallycamError(f"What listens at {address} does not answer as a cluster's head does.") from None
        raise TallycamError(f"The cluster at {address} cannot be used. Ray says: {cause}") from None


def run_node(address: str, *, is_head: bool, cores: int | None, notify: Callable[[str], None]) -> None:
    """Be the head at `address`, or a worker of it, until stopped."""
    check_installed()
    if is_head:
        ip, port = _check_listen_address(address)
        node = start_node(ip, cores, port=port)
    else:
        head, ip = probe_head(address)
        shorten_timeouts()
        node = start_node(ip, cores, head=head)
    with ray_errors(address), node as started:
        cores = round(started.get_resource_and_label_spec().num_cpus)
        notify(f"Ready, with {cores} core(s) for the cluster at {started.address}. Ctrl-C stops this node.")
        while not started.dead_processes():
            time.sleep(1)
        raise TallycamError(f"This node has lost the cluster at {address}.")


def _check_listen_address(address: str) -> tuple[str, int]:
    try:
        family, *_, socket_address = socket.getaddrinfo(*host_and_port(address), type=socket.SOCK_STREAM)[0]
        if socket_address[0] in ("0.0.0.0", "::"):
            raise OSError("give the address by which the other machines reach this one")
        with socket.create_server(socket_address, family=family) as server:
            ip, port, *_ = server.getsockname()
    except (OSError, UnicodeError) as error:
        raise TallycamError(f"A head cannot listen at {address}: {getattr(error, 'strerror', None) or error}") from None
    return ip, port
