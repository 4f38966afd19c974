"""Events by MQTT."""

import hashlib
import json
import socket
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from paho.mqtt.client import Client, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion

from tallycam.errors import file_errors
from tallycam.live.config_schema import Camera, MqttConfig
from tallycam.live.events.event import EventBody, UndeliveredError
from tallycam.live.events.home_assistant import build_discovery_messages

_RETAINED_TYPES = {"camera", "lesson", "attendance", "count"}  # The broker keeps the last of each. None names a person.
_TIMEOUT_S = 3.0
_NO_ANSWER = "does not answer"


class MqttReceiver:
    name = "mqtt"

    def __init__(self, settings: MqttConfig, folder: Path) -> None:
        self._settings, self._status_topic = settings, f"{settings.topic}/status"
        self._entities: dict[str, str] = {}
        self._connected, self._fault = threading.Event(), _NO_ANSWER
        self._unanswered: tuple[str, MQTTMessageInfo] | None = None  # by its event's id
        # Under one name, a new connection ends a dead one first. Otherwise that one's "offline" would come last.
        origin = hashlib.sha256(repr((socket.gethostname(), folder.absolute(), settings.topic)).encode()).hexdigest()
        self._client = client = Client(CallbackAPIVersion.VERSION2, f"tallycam{origin[:15]}")
        if settings.username:
            client.username_pw_set(settings.username, settings.password)
        if tls := settings.tls or settings.ca_file:
            with file_errors(authority := folder / (settings.ca_file or ""), "read"):
                client.tls_set(str(authority) if settings.ca_file else None)
        client.will_set(self._status_topic, "offline", qos=1, retain=True)
        client.on_connect, client.on_disconnect = self._on_connect, lambda *_: self._connected.clear()
        client.on_connect_fail = self._on_connect_fail
        client.reconnect_delay_set(1, 30)
        client.connect_async(settings.host, settings.port or (8883 if tls else 1883), keepalive=15)

    def open(self) -> None:
        self._client.loop_start()

    def announce(self, cameras: Iterable[Camera]) -> None:
        """An empty message takes away the entity of a camera that has been removed."""
        if self._settings.home_assistant:
            described = (build_discovery_messages(camera, self._settings.topic).items() for camera in cameras)
            current = {topic: json.dumps(entity) for entities in described for topic, entity in entities}
            self._entities = dict.fromkeys(self._entities, "") | current
            if self._connected.is_set():
                self._publish_discovery()

    def deliver(self, topic: str, body: EventBody) -> None:
        topic, fleeting = f"{self._settings.topic}/{topic}", body["type"] == "door"
        if self._connected.wait(0 if fleeting else 1):
            if fleeting:  # Neither this client nor a broker stores a message of quality 0 for later.
                sent = self._client.publish(topic, json.dumps(body), qos=0)
            elif self._unanswered and self._unanswered[0] == body["id"]:  # The client sends that again by itself.
                sent = self._unanswered[1]
            else:
                sent = self._client.publish(topic, json.dumps(body), qos=1, retain=body["type"] in _RETAINED_TYPES)
                self._unanswered = None if sent.rc else (body["id"], sent)
            if _wait_until_published(sent):
                return
        raise UndeliveredError(f"the broker {self._settings.host} {self._fault}")

    def close(self) -> None:
        if self._connected.is_set():
            _wait_until_published(self._client.publish(self._status_topic, "offline", qos=1, retain=True))
        self._client.disconnect()
        # It waits for the client's thread, which a name lookup or a full socket can hold for a long time.
        stopping = threading.Thread(target=self._stop_loop, daemon=True)
        stopping.start()
        stopping.join(_TIMEOUT_S)

    def _stop_loop(self) -> None:
        with suppress(AttributeError):  # The client forgets a thread that ends just as it is joined.
            self._client.loop_stop()

    def _on_connect_fail(self, _client: Client, _data: Any) -> None:
        """The client passes no cause, but calls this while it handles one."""
        error = sys.exception()
        cause = getattr(error, "verify_message", None) or getattr(error, "strerror", None)
        self._fault = f"cannot be reached: {cause}" if cause else _NO_ANSWER

    def _on_connect(self, client: Client, _data: Any, _flags: Any, outcome: Any, _properties: Any) -> None:
        self._fault = f"refused the connection: {outcome}" if outcome.is_failure else _NO_ANSWER
        if not outcome.is_failure:
            client.publish(self._status_topic, "online", qos=1, retain=True)
            self._connected.set()
            self._publish_discovery()

    def _publish_discovery(self) -> None:
        for topic, entity in self._entities.items():
            self._client.publish(topic, entity, qos=1, retain=True)


def _wait_until_published(sent: MQTTMessageInfo) -> bool:
    with suppress(RuntimeError, ValueError):
        sent.wait_for_publish(_TIMEOUT_S)
        return sent.is_published()
    return False
