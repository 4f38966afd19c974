import json
from contextlib import contextmanager

import jinja2
import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tallycam.live.config import parse_camera
from tallycam.live.config_schema import MqttConfig
from tallycam.live.events.event import UndeliveredError, make_event
from tallycam.live.events.mqtt import MqttReceiver
from tallycam.live.events.outbox import Outbox
from tests.support.cameras import needs, until
from tests.support.servers import free_port, mosquitto
from tests.support.wire import Wire

pytestmark = [pytest.mark.slow, needs("mosquitto")]
DOOR = parse_camera({"name": "lab", "role": "door", "allow": ["a"], "source": "0"})
HALL = parse_camera({"name": "Hall #1", "role": "room", "room": "A", "source": "1"})


@contextmanager
def listening(port, **session):
    """Yields the last payload on each topic."""
    client, heard, subscribed = Client(CallbackAPIVersion.VERSION2, **session), {}, []
    client.on_message = lambda _client, _data, message: heard.update({message.topic: message.payload.decode()})
    client.on_subscribe = lambda *_: subscribed.append(True)
    client.connect("127.0.0.1", port)
    client.subscribe("#", qos=1)
    client.loop_start()
    until(lambda: subscribed)
    yield heard
    client.disconnect()
    client.loop_stop()


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def broker(opened, port, tmp_path):
    receiver, log = MqttReceiver(MqttConfig(host="127.0.0.1", port=port), tmp_path), []
    receiver.announce([DOOR, HALL])
    outbox = Outbox(opened, log.append)
    outbox.set_receivers([receiver])
    yield receiver, outbox, log
    outbox.set_receivers([])


def test_events_outlast_a_broker_that_is_down_but_a_doors_do_not(broker, port, tmp_path):
    _, outbox, log = broker
    outbox.send_now(make_event(DOOR, "door", outcome="admitted"))
    outbox.send(lesson := make_event(HALL, "lesson", None, running=True))
    until(lambda: any("door event was dropped" in line for line in log))
    with mosquitto(tmp_path, port), listening(port) as heard:
        assert json.loads(until(lambda: heard.get(f"tallycam/{HALL.slug}/lesson"))) == lesson.body
        assert "tallycam/lab/door" not in heard and until(lambda: outbox.count_queued() == {"mqtt": 0})


def test_no_door_event_reaches_whoever_connects_later(broker, port, tmp_path):
    _, outbox, _ = broker
    session = {"client_id": "display", "clean_session": False}
    with mosquitto(tmp_path, port):
        with listening(port, **session) as heard:
            until(lambda: heard.get("tallycam/status") == "online")
        with listening(port) as heard:
            outbox.send_now(make_event(DOOR, "door", outcome="admitted"))
            until(lambda: "tallycam/lab/door" in heard)
        outbox.set_receivers([])
        with listening(port, **session) as heard:
            until(lambda: heard.get("tallycam/status") == "offline")
            assert "tallycam/lab/door" not in heard


def test_home_assistant_can_read_each_entity_and_is_told_of_removals(broker, port, tmp_path):
    receiver, outbox, _ = broker
    templates = jinja2.Environment(undefined=jinja2.StrictUndefined)
    templates.filters["to_json"] = json.dumps

    def state(topic):
        entity = json.loads(until(lambda: heard.get(topic)))
        body = json.loads(until(lambda: heard.get(entity["state_topic"])))
        assert heard[entity["availability_topic"]] == "online"
        return templates.from_string(entity["value_template"]).render(value_json=body)

    with mosquitto(tmp_path, port), listening(port) as heard:
        outbox.send(make_event(HALL, "lesson", None, running=True), make_event(HALL, "attendance", None, present=12))
        assert state(f"homeassistant/binary_sensor/tallycam_{HALL.slug}/lesson/config") == "ON"
        assert state(f"homeassistant/sensor/tallycam_{HALL.slug}/attendance/config") == "12"
        outbox.send_now(make_event(DOOR, "door", outcome="refused"))
        door = "homeassistant/event/tallycam_lab/door/config"
        assert json.loads(state(door))["event_type"] == "refused"
        receiver.announce([HALL])
        until(lambda: heard[door] == "")


def test_a_dead_connections_offline_does_not_come_after_the_new_ones_online(port, tmp_path):
    with mosquitto(tmp_path, port), listening(port) as heard, Wire(port) as wire:
        dead, new = (
            MqttReceiver(MqttConfig(host="127.0.0.1", port=broker_port), tmp_path) for broker_port in (wire.port, port)
        )
        dead.open()
        until(lambda: heard.pop("tallycam/status", None) == "online")
        wire.answers = False
        new.open()
        until(lambda: heard.get("tallycam/status") == "online")
        wire.cut()
        until(lambda: not wire.connections)
        new.deliver("hall/lesson", make_event(HALL, "lesson").body)
        until(lambda: "tallycam/hall/lesson" in heard)
        assert heard["tallycam/status"] == "online"
        dead.close()
        new.close()


def test_an_event_that_is_not_acknowledged_is_not_published_again(port, tmp_path, monkeypatch):
    monkeypatch.setattr("tallycam.live.events.mqtt._TIMEOUT_S", 0.2)
    with mosquitto(tmp_path, port), Wire(port) as wire:
        receiver, body = (
            MqttReceiver(MqttConfig(host="127.0.0.1", port=wire.port), tmp_path),
            make_event(HALL, "lesson").body,
        )
        receiver.open()
        until(receiver._connected.is_set)
        wire.answers = False
        for _ in range(3):
            with pytest.raises(UndeliveredError, match="does not answer"):
                receiver.deliver("hall/lesson", body)
        assert until(lambda: wire.sent.count(body["id"].encode())) == 1
        receiver.close()


def test_the_log_says_why_the_broker_cannot_be_reached(broker):
    _, outbox, log = broker
    outbox.send(make_event(HALL, "lesson"))
    assert "Connection refused" in until(lambda: "".join(log))
