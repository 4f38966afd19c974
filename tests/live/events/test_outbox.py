import hmac
import itertools
import json
from contextlib import contextmanager

import pytest

import tallycam
from tallycam.attendance.people.details import set_person
from tallycam.live.config import parse_camera
from tallycam.live.config_schema import WebhookConfig
from tallycam.live.events.event import make_event
from tallycam.live.events.outbox import Outbox
from tallycam.live.events.webhook import WebhookReceiver
from tests.support.cameras import WEBHOOK_SECRET, until

HALL = parse_camera({"name": "hall", "role": "room", "room": "A", "source": "0"})


@pytest.fixture
def running(opened, hook, monkeypatch):
    monkeypatch.setattr("tallycam.live.events.outbox.backoff_delays", lambda *_: itertools.repeat(0.02))

    @contextmanager
    def run(names=False):
        outbox = Outbox(opened, print)
        outbox.includes_names = names
        outbox.set_receivers([WebhookReceiver(WebhookConfig(**hook.settings))])
        yield outbox
        outbox.set_receivers([])

    return run


def numbered(count):
    return [make_event(HALL, "attendance", None, present=number) for number in range(count)]


def test_each_event_is_signed_and_has_its_own_id(running, hook):
    with running() as outbox:
        outbox.send(*numbered(3))
    assert len({body["id"] for body in hook.taken}) == 3
    for headers, content in hook.requests:
        signed = f"{headers['Tallycam-Timestamp']}.".encode() + content
        assert (
            headers["Tallycam-Signature"] == f"sha256={hmac.new(WEBHOOK_SECRET.encode(), signed, 'sha256').hexdigest()}"
        )


@pytest.mark.parametrize("status", [503, 307])
def test_the_newest_wait_through_a_restart_and_keep_their_order_and_ids(running, hook, monkeypatch, status):
    monkeypatch.setattr("tallycam.live.events.outbox.MAX_QUEUED", 3)
    hook.status = status
    with running() as outbox:
        outbox.send(*numbered(5))
        until(lambda: len(hook.requests) > 1)
        assert outbox.count_queued() == {"webhook": 3}
    hook.status = 200
    with running() as outbox:
        until(lambda: outbox.count_queued() == {"webhook": 0})
    assert [body["present"] for body in hook.taken] == [2, 3, 4] and json.loads(hook.requests[0][1]) == hook.taken[0]


def test_an_event_that_is_refused_holds_up_no_other(running, hook):
    hook.status = 422
    with running() as outbox:
        outbox.send(*numbered(2))
    assert len(hook.requests) == 2 and not outbox.count_queued()


def test_a_door_event_is_tried_once_and_never_stored(running, hook, site):
    hook.status = 503
    with running() as outbox:
        outbox.send_now(knock := make_event(HALL, "door", outcome="admitted"))
        until(lambda: hook.requests)
        hook.status = 200
        outbox.send(*numbered(1))
    assert len(hook.requests) == 2 and not hook.of("door") and knock.body["expires"] > knock.body["time"]
    assert knock.body["id"].encode() not in (site / "tallycam.db").read_bytes()


def test_a_door_event_that_was_held_up_expires(running, hook, monkeypatch, capsys):
    monkeypatch.setattr("tallycam.live.events.outbox.DOOR_EVENT_TTL_S", -1)
    with running() as outbox:
        outbox.send_now(make_event(HALL, "door", outcome="admitted"))
        until(lambda: "expired" in capsys.readouterr().out)
    assert not hook.requests


@pytest.mark.parametrize(("queued_with", "sent_with"), list(itertools.product([False, True], repeat=2)))
def test_names_leave_only_while_that_is_on(running, hook, queued_with, sent_with):
    set_person("s1", name="Ada", add=True)
    hook.status = 503
    with running(queued_with) as outbox:
        outbox.send(make_event(HALL, "arrival", 1))
    hook.status = 200
    with running(sent_with):
        (body,) = until(lambda: hook.taken)
    assert body.get("person") == ({"id": "s1", "name": "Ada"} if queued_with and sent_with else None)


def test_waiting_events_go_with_whoever_is_forgotten(running, hook):
    set_person("s1", name="Ada", add=True)
    hook.status = 503
    with running(names=True) as outbox:
        outbox.send(make_event(HALL, "arrival", 1), *numbered(1))
        tallycam.forget("s1")
        assert outbox.count_queued() == {"webhook": 1}
