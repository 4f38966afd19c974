"""Events by MQTT."""

import json
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tallycam.errors import blaming
from tallycam.live.config import Camera, Mqtt
from tallycam.live.events.event import Body, UndeliveredError
from tallycam.live.events.home_assistant import discovery

_STATES = {"camera", "lesson", "attendance", "count"}  # The broker keeps the last of each. None names a person.
_TIMEOUT_S = 3.0


class MqttReceiver:
    name = "mqtt"

    def __init__(self, settings: Mqtt, folder: Path) -> None:
        self._settings, self._status_topic = settings, f"{settings.topic}/status"
        self._entities: dict[str, str] = {}
        self._connected, self._fault = threading.Event(), "cannot be reached"
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        if settings.username:
            client.username_pw_set(settings.username, settings.password)
        if tls := settings.tls or settings.ca_file:
            with blaming(authority := folder / (settings.ca_file or ""), "read"):
                client.tls_set(str(authority) if settings.ca_file else None)
        client.will_set(self._status_topic, "offline", qos=1, retain=True)
        client.on_connect, client.on_disconnect = self._greet, lambda *_: self._connected.clear()
        client.reconnect_delay_set(1, 30)
        client.connect_async(settings.host, settings.port or (8883 if tls else 1883), keepalive=15)

    def open(self) -> None:
        self._client.loop_start()

    def announce(self, cameras: Iterable[Camera]) -> None:
        """An empty message takes away the entity of a camera that has been removed."""
        if self._settings.home_assistant:
            described = (discovery(camera, self._settings.topic).items() for camera in cameras)
            current = {topic: json.dumps(entity) for entities in described for topic, entity in entities}
            self._entities = dict.fromkeys(self._entities, "") | current
            if self._connected.is_set():
                self._describe()

    def deliver(self, topic: str, body: Body) -> None:
        # Neither this client nor a broker stores a message of quality 0 for later.
        fleeting = body["type"] == "door"
        if self._connected.wait(0 if fleeting else 1):
            topic, retain = f"{self._settings.topic}/{topic}", body["type"] in _STATES
            if self._published(topic, json.dumps(body), 0 if fleeting else 1, retain):
                return
        raise UndeliveredError(f"the broker {self._settings.host} {self._fault}")

    def close(self) -> None:
        if self._connected.is_set():
            self._published(self._status_topic, "offline", 1, True)
        self._client.disconnect()
        self._client.loop_stop()

    def _published(self, topic: str, payload: str, qos: int, retain: bool) -> bool:
        with suppress(RuntimeError, ValueError):
            sent = self._client.publish(topic, payload, qos, retain)
            sent.wait_for_publish(_TIMEOUT_S)
            return sent.is_published()
        return False

    def _greet(self, client: Client, _data: Any, _flags: Any, outcome: Any, _properties: Any) -> None:
        self._fault = f"refused the connection: {outcome}" if outcome.is_failure else "cannot be reached"
        if not outcome.is_failure:
            client.publish(self._status_topic, "online", qos=1, retain=True)
            self._connected.set()
            self._describe()

    def _describe(self) -> None:
        for topic, entity in self._entities.items():
            self._client.publish(topic, entity, qos=1, retain=True)
