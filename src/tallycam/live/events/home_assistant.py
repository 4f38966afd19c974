"""The messages by which Home Assistant discovers each camera's entities."""

from tallycam.live.config_schema import Camera, CameraRole
from tallycam.live.events.event import EventBody, EventType


def _binary_sensor(name: str, key: str, **options: object) -> EventBody:
    return {"name": name, "value_template": f"{{{{ 'ON' if value_json.{key} else 'OFF' }}}}", **options}


def _numeric_sensor(name: str, key: str, state_class: str) -> EventBody:
    return {"name": name, "value_template": f"{{{{ value_json.{key} }}}}", "state_class": state_class}


_ONLINE = _binary_sensor("Camera", "online", device_class="connectivity", entity_category="diagnostic")
_ATTEMPT = {
    "name": "Attempt",
    "event_types": ["admitted", "refused", "locked_out"],
    "value_template": "{{ {'event_type': value_json.outcome, 'expires': value_json.expires} | to_json }}",
}
_ENTITIES: dict[CameraRole, dict[EventType, tuple[str, EventBody]]] = {
    "room": {
        "lesson": ("binary_sensor", _binary_sensor("Lesson", "running", device_class="running")),
        "attendance": ("sensor", _numeric_sensor("Present", "present", "measurement")),
    },
    "door": {"door": ("event", _ATTEMPT)},
    "traffic": {"count": ("sensor", _numeric_sensor("Counted today", "today", "total_increasing"))},
}


def build_discovery_messages(camera: Camera, topic: str) -> dict[str, EventBody]:
    """Return the description of each entity, keyed by its discovery topic."""
    node = f"{topic.replace('/', '_')}_{camera.slug}"
    messages = {}
    for event_type, (component, entity) in ({"camera": ("binary_sensor", _ONLINE)} | _ENTITIES[camera.role]).items():
        state_topic = f"{topic}/{camera.slug}/{event_type}"
        messages[f"homeassistant/{component}/{node}/{event_type}/config"] = {
            **entity,
            "unique_id": f"{node}_{event_type}",
            "state_topic": state_topic,
            "availability_topic": f"{topic}/status",
            "device": {"identifiers": [node], "name": camera.name, "manufacturer": "Tallycam", "model": camera.role},
        }
    return messages
