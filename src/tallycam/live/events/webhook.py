"""Delivering signed events by HTTP."""

import hmac
import json
import time
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit, urlunsplit

from tallycam.live.config_schema import WebhookConfig
from tallycam.live.events.event import DOOR_EVENT_TTL_S, EventBody, UndeliveredError

_TIMEOUT_S = DOOR_EVENT_TTL_S / 2  # once for connecting and once for the response
_PERMANENT_FAILURES = {HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE, HTTPStatus.UNPROCESSABLE_ENTITY}


class WebhookReceiver:
    """Follows no redirect, so that events go only to the configured address."""

    name = "webhook"

    def __init__(self, settings: WebhookConfig) -> None:
        self._url, self._secret = urlsplit(settings.url), settings.secret.encode()

    def open(self) -> None:
        """Each event makes its own connection."""

    def deliver(self, topic: str, body: EventBody) -> None:
        content, sent_at = json.dumps(body).encode(), str(int(time.time()))
        signature = hmac.new(self._secret, f"{sent_at}.".encode() + content, "sha256").hexdigest()
        headers = {
            "Content-Type": "application/json",
            "Tallycam-Timestamp": sent_at,
            "Tallycam-Signature": f"sha256={signature}",
        }
        url, connect = self._url, HTTPSConnection if self._url.scheme == "https" else HTTPConnection
        try:
            with closing(connect(url.netloc, timeout=_TIMEOUT_S)) as connection:
                connection.request("POST", urlunsplit(("", "", url.path or "/", url.query, "")), content, headers)
                status = connection.getresponse().status
        except (OSError, HTTPException, UnicodeError) as error:
            raise UndeliveredError(
                f"{url.netloc}: {getattr(error, 'strerror', None) or type(error).__name__}"
            ) from None
        if not 200 <= status < 300:
            raise UndeliveredError(f"{url.netloc} answered {status}", is_permanent=status in _PERMANENT_FAILURES)

    def close(self) -> None:
        """No connection is kept."""
