"""Running the server. By default it listens on loopback, and on any other address it uses TLS."""

import ipaddress
import socket
import ssl
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import uvicorn

from tallycam.admin.accounts import issue_first_admin_link
from tallycam.attendance.policy import read_settings
from tallycam.errors import FileError, TallycamError
from tallycam.messages import Hint, Message
from tallycam.store.site import Site, SiteFolder
from tallycam.web.app import create_app
from tallycam.web.certificate import ensure_certificate
from tallycam.web.middleware import LOOPBACK_NAMES

_SHUTDOWN_TIMEOUT_S = 3


def serve(
    host: str = "127.0.0.1",
    port: int = 8000,
    *,
    names: Sequence[str] = (),
    tls: bool | None = None,
    certificate: Path | None = None,
    key: Path | None = None,
    site: SiteFolder = None,
    notify: Callable[[str], None] = print,
) -> None:
    """Run the web app until it is interrupted. Port 0 takes any free one."""
    if (key and not certificate) or (certificate and tls is False):
        raise TallycamError(
            Message(
                "A key goes with a certificate, and a certificate needs TLS.",
                Hint(cli="--key goes with --cert, and --cert cannot go with --no-tls."),
            )
        )
    open_site = Site(Site.open(site).folder.absolute())
    if public_name := urlsplit(read_settings(site=open_site).public_address).hostname:
        names = list(dict.fromkeys([*names, public_name]))
    with _open_listener(host, port) as listener, suppress(KeyboardInterrupt):
        bound_host, port = listener.getsockname()[:2]
        bound_address = ipaddress.ip_address(bound_host)
        host_name = socket.gethostname().lower()
        own_names = [host_name, f"{host_name}.local"] if bound_address.is_unspecified else [host]
        if not certificate and (tls or (tls is None and not bound_address.is_loopback)):
            certificate, fingerprint = ensure_certificate(open_site.folder, [*LOOPBACK_NAMES, *own_names, *names])
            notify(
                f"Browsers will ask once whether to trust this site's own certificate. Its SHA-256 is {fingerprint}."
            )
        config = uvicorn.Config(
            create_app(open_site, [*own_names, *names]),
            ssl_certfile=certificate,
            ssl_keyfile=key,
            access_log=False,  # Addresses hold students' ids and one-time links.
            log_level="warning",
            server_header=False,
            proxy_headers=bool(names),  # and then only from a proxy on this machine
            timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_S,
        )
        try:
            config.load()
        except (OSError, ssl.SSLError) as error:
            raise FileError(
                Path(str(certificate)), f"is not a PEM certificate with its key: {error.strerror}"
            ) from None
        url_host = "localhost" if bound_address.is_unspecified else f"[{host}]" if ":" in host else host
        scheme = "https" if certificate else "http"
        notify(f"Tallycam is at {scheme}://{url_host}:{port}/")
        if bound_address.is_unspecified:
            notify(
                f"From other devices: {scheme}://{(names or own_names[1:])[0]}:{port}/, or this machine's IP address."
            )
        if link := issue_first_admin_link(open_site):
            notify(f"To make the first admin, open this link. It works once: {scheme}://{url_host}:{port}{link}")
        uvicorn.Server(config).run([listener])


def _open_listener(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise TallycamError(
            Message(
                f"Cannot listen at {host}, port {port}: {error.strerror}.", Hint(cli="Choose another --port or --host.")
            )
        ) from None
    # Otherwise an answer's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
