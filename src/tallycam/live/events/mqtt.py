"""Delivering events by MQTT."""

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

# The broker retains the last event of each of these types. None of them names a person.
_RETAINED_TYPES = {"camera", "lesson", "attendance", "count"}
_TIMEOUT_S = 3.0
_NO_ANSWER = "does not answer"


class MqttReceiver:
    name = "mqtt"

    def __init__(self, settings: MqttConfig, folder: Path) -> None:
        self._settings, self._status_topic = settings, f"{settings.topic}/status"
        self._entities: dict[str, str] = {}
        self._connected, self._error = threading.Event(), _NO_ANSWER
        self._unacknowledged: tuple[str, MQTTMessageInfo] | None = None  # the event's id and its unacknowledged message
        # With a stable client id, the broker closes a dead connection before it accepts a new one. Otherwise the dead
        # connection's "offline" message would arrive last.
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
        """Publish the cameras' entities. An empty message removes the entity of a camera that is gone."""
        if self._settings.home_assistant:
            descriptions = (build_discovery_messages(camera, self._settings.topic).items() for camera in cameras)
            current = {topic: json.dumps(entity) for entities in descriptions for topic, entity in entities}
            self._entities = dict.fromkeys(self._entities, "") | current
            if self._connected.is_set():
                self._publish_discovery()

    def deliver(self, topic: str, body: EventBody) -> None:
        topic, is_door_event = f"{self._settings.topic}/{topic}", body["type"] == "door"
        if self._connected.wait(0 if is_door_event else 1):
            if is_door_event:  # Neither this client nor a broker stores a QoS 0 message for later.
                message = self._client.publish(topic, json.dumps(body), qos=0)
            elif self._unacknowledged and self._unacknowledged[0] == body["id"]:  # The client resends it by itself.
                message = self._unacknowledged[1]
            else:
                message = self._client.publish(topic, json.dumps(body), qos=1, retain=body["type"] in _RETAINED_TYPES)
                self._unacknowledged = None if message.rc else (body["id"], message)
            if _wait_until_published(message):
                return
        raise UndeliveredError(f"the broker {self._settings.host} {self._error}")

    def close(self) -> None:
        if self._connected.is_set():
            _wait_until_published(self._client.publish(self._status_topic, "offline", qos=1, retain=True))
        self._client.disconnect()
        # Stopping waits for the client's thread, which a name lookup or a full socket can block for a long time.
        thread = threading.Thread(target=self._stop_loop, daemon=True)
        thread.start()
        thread.join(_TIMEOUT_S)

    def _stop_loop(self) -> None:
        with suppress(AttributeError):  # The client raises this if its thread ends just as it is joined.
            self._client.loop_stop()

    def _on_connect_fail(self, _client: Client, _data: Any) -> None:
        """Record the cause. The client does not pass it, but calls this while it handles the exception."""
        error = sys.exception()
        cause = getattr(error, "verify_message", None) or getattr(error, "strerror", None)
        self._error = f"cannot be reached: {cause}" if cause else _NO_ANSWER

    def _on_connect(self, client: Client, _data: Any, _flags: Any, outcome: Any, _properties: Any) -> None:
        self._error = f"refused the connection: {outcome}" if outcome.is_failure else _NO_ANSWER
        if not outcome.is_failure:
            client.publish(self._status_topic, "online", qos=1, retain=True)
            self._connected.set()
            self._publish_discovery()

    def _publish_discovery(self) -> None:
        for topic, entity in self._entities.items():
            self._client.publish(topic, entity, qos=1, retain=True)


def _wait_until_published(message: MQTTMessageInfo) -> bool:
    with suppress(RuntimeError, ValueError):
        message.wait_for_publish(_TIMEOUT_S)
        return message.is_published()
    return False
