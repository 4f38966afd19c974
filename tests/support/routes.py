"""Every route of the web app, and a request that fits any of them."""

import re

from tallycam.web.app import ROUTERS

ROUTES = [(method, route.path, area.roles) for area in ROUTERS for route in area.routes for method in route.methods]
ABOUT_C = {"course": "C", "person": "b", "id": "b", "at": "2026-03-02T09:00", "name": "admin", "day": "2026-03-02"}


def visit(client, method, path):
    values = {"which": "seen", "target": "moodle", "name": "grid"}
    url = re.sub(r"{(\w+)}", lambda part: values.get(part[1], "1"), path)
    return client.request(method, url, params=ABOUT_C, json=None if method == "GET" else {})
