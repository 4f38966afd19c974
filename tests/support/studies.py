"""Uploading and counting a study through the web app."""

import tomllib
from collections import Counter

from tests.support.crossroads import scene_text
from tests.support.web import eventually, ok

MOVEMENTS = [("N", "S"), ("W", "N"), ("S", "E")]
SCENE = tomllib.loads(scene_text())


def uploaded(client, video):
    api = "/api" + ok(client.post("/api/studies", json={"name": "Crossroads"}))["location"]
    ok(client.put(f"{api}/videos/{video.name}", content=video.read_bytes()))
    return api


def finished(client, api):
    study = eventually(lambda: (now := ok(client.get(api)))["state"] in ("done", "failed") and now)
    assert study["error"] is None
    return ok(client.get(f"{api}/results"))


def movements(results):
    return +Counter({(movement["from"], movement["to"]): movement["total"] for movement in results["movements"]})
