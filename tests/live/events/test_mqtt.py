import json
from contextlib import contextmanager

import jinja2
import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from benchmarks.servers import free_port, mosquitto
from tallycam.live.config import Mqtt, parse_camera
from tallycam.live.events.event import event
from tallycam.live.events.mqtt import MqttReceiver
from tallycam.live.events.outbox import Outbox
from tests.cameras import needs, until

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
    receiver, log = MqttReceiver(Mqtt(host="127.0.0.1", port=port), tmp_path), []
    receiver.announce([DOOR, HALL])
    outbox = Outbox(opened, log.append)
    outbox.deliver_to([receiver])
    yield receiver, outbox, log
    outbox.deliver_to([])


def test_events_outlast_a_broker_that_is_down_but_a_doors_do_not(broker, port, tmp_path):
    _, outbox, log = broker
    outbox.flash(event(DOOR, "door", outcome="admitted"))
    outbox.send(lesson := event(HALL, "lesson", None, running=True))
    until(lambda: any("door event was dropped" in line for line in log))
    with mosquitto(tmp_path, port), listening(port) as heard:
        assert json.loads(until(lambda: heard.get(f"tallycam/{HALL.slug}/lesson"))) == lesson.body
        assert "tallycam/lab/door" not in heard and until(lambda: outbox.queued() == {"mqtt": 0})


def test_no_door_event_reaches_whoever_connects_later(broker, port, tmp_path):
    _, outbox, _ = broker
    session = {"client_id": "display", "clean_session": False}
    with mosquitto(tmp_path, port):
        with listening(port, **session) as heard:
            until(lambda: heard.get("tallycam/status") == "online")
        with listening(port) as heard:
            outbox.flash(event(DOOR, "door", outcome="admitted"))
            until(lambda: "tallycam/lab/door" in heard)
        outbox.deliver_to([])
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
        outbox.send(event(HALL, "lesson", None, running=True), event(HALL, "attendance", None, present=12))
        assert state(f"homeassistant/binary_sensor/tallycam_{HALL.slug}/lesson/config") == "ON"
        assert state(f"homeassistant/sensor/tallycam_{HALL.slug}/attendance/config") == "12"
        outbox.flash(event(DOOR, "door", outcome="refused"))
        door = "homeassistant/event/tallycam_lab/door/config"
        assert json.loads(state(door))["event_type"] == "refused"
        receiver.announce([HALL])
        until(lambda: heard[door] == "")
