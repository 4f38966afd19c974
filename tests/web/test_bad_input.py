"""Every call in the schema, with the mistakes that people and programs make. None may crash the server."""

import json
from collections import defaultdict
from urllib.parse import quote

import pytest

from tests.support.routes import ROUTES
from tests.support.web import ok

RIGHT = {"course": "C", "id": "a", "person": "b", "which": "seen", "target": "canvas", "name": "log"}
MISTAKES = ["", "é\0'", "x" * 3000, "9999-12-31", 10**30, ["a"]]


def fields_of(schema, operation):
    content = operation.get("requestBody", {}).get("content", {})
    for kind, body in content.items():
        name = body.get("schema", {}).get("$ref", "").rpartition("/")[2]
        return kind, schema["components"]["schemas"].get(name, {}).get("properties", {})
    return None, {}


@pytest.mark.slow
@pytest.mark.parametrize("mistake", MISTAKES, ids=lambda value: repr(value)[:12])
def test_a_mistake_in_every_field_gets_a_message(school, mistake):
    make_mistakes(school("admin"), mistake)


@pytest.mark.slow
@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
@pytest.mark.parametrize("mistake", ["é\0'", 2**31 + 1], ids=repr)
def test_what_postgresql_cannot_hold_gets_a_message(either_school, mistake):
    make_mistakes(either_school("admin"), mistake)


def make_mistakes(admin, mistake):
    schema = ok(admin.get("/openapi.json"))
    ok(admin.post("/api/studies", json={"name": "Road"}))
    calls = [
        (method, path, operation) for path, methods in schema["paths"].items() for method, operation in methods.items()
    ]
    for method, path, operation in sorted(calls, key=lambda call: call[0] == "delete"):
        given = {"path": {}, "query": {}}
        for parameter in operation.get("parameters", ()):
            usual = (
                RIGHT.get(parameter["name"], 1) if parameter["required"] or parameter["name"] == "course" else mistake
            )
            given[parameter["in"]][parameter["name"]] = usual
        kind, fields = fields_of(schema, operation)
        body = {"content": json.dumps(dict.fromkeys(fields, mistake)), "headers": {"Content-Type": "application/json"}}
        if kind and "form" in kind:
            files = {name: ("odd.csv", b"\xff\0") for name in fields if name.startswith("file")}
            body = {"files": files, "data": {name: str(mistake) for name in fields if name not in files}}
        for query in (given["query"], dict.fromkeys(given["query"], mistake)):
            answer = admin.request(method, path.format(**given["path"]), params=query, **body)
            assert answer.status_code == 200 or (answer.status_code < 500 and answer.json()["detail"]), path
    for method, path, _ in ROUTES:
        if method == "GET" and not path.startswith("/api/"):
            values = defaultdict(lambda: 1, lesson_id=quote(str(mistake)) or 1, name="log")
            url = path.replace(":path}", "}").format_map(values)
            query = dict.fromkeys(("q", "day", "id", "course", "token", "name", "part", "last"), mistake)
            query |= dict.fromkeys(("person", "teacher", "campus", "first_day", "last_day"), mistake)
            assert admin.get(url, params=query).status_code < 500, path
    ok(admin.get("/api/me"))
