"""`tallycam serve` itself, as a process."""

import re
import ssl
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager

import httpx
import pytest

from tests.support.studies import MOVEMENTS, SCENE, finished, movements, uploaded
from tests.support.web import PASSWORD, eventually, ok

pytestmark = pytest.mark.slow


@contextmanager
def serving(*options):
    command = [sys.executable, "-m", "tallycam", "serve", "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server, next(found[1] for line in server.stdout if (found := re.search(r"is at (\S+)/", line)))
        finally:
            server.terminate()


def test_the_first_start_prints_a_link_and_serves_tls(site, command):
    with serving("--tls") as (server, address):
        assert address.startswith("https://127.0.0.1:")
        link = server.stdout.readline().split()[-1]
        trust = ssl.create_default_context(cafile=site / "tls.pem")
        with httpx.Client(base_url=address, verify=trust, trust_env=False, timeout=60) as client:
            assert client.get("/api/me").status_code == 401
            made = client.post("/welcome", json={"token": link.partition("=")[2], "name": "a", "password": PASSWORD})
            assert "Secure" in made.headers["set-cookie"] and ok(client.get("/api/me"))["role"] == "admin"
        assert "Choose another --port" in command("serve", "--port", address.rpartition(":")[2], fails=True).err
    assert server.returncode == 0 and (site / "tls.pem").stat().st_mode & 0o077 == 0
    assert "not a PEM certificate" in command("serve", "--port", 0, "--cert", site / "key", fails=True).err


def test_a_count_survives_the_server_being_killed(school, crossroads):
    def client_at(address):
        headers = {"Authorization": f"Bearer {school.secrets['analyst']}"}
        return httpx.Client(base_url=address, headers=headers, trust_env=False, timeout=60)

    with serving() as (server, address), client_at(address) as client:
        api = uploaded(client, crossroads)
        ok(client.post(f"{api}/count", json={"scene": SCENE, "options": {"detector": "motion"}}))
        eventually(lambda: ok(client.get(api))["progress"])
        server.kill()
    assert ok(school("analyst").get(api))["state"] == "running"
    with serving() as (_, address), client_at(address) as client:
        assert movements(finished(client, api)) == Counter(MOVEMENTS)
