"""The web app over loopback while a count runs, on the larger site of `benchmarks.university`.

Run `python -m benchmarks.web [FOLDER]`. Given a folder, the university stays there for the next run.
"""

import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np

from benchmarks.scale_routes import line_at
from benchmarks.timing import print_rows
from benchmarks.university import FIRST_LESSON, university
from tallycam.admin import tokens
from tallycam.media.frame import rescale
from tallycam.media.photo import read_photo
from tallycam.store.site import Site
from tallycam.store.templates import encode_jpeg
from tests.support.datasets import classes, data_folder

ROUNDS = 30
UPLOAD_BYTES, PIECE_BYTES = 3 * 2**30, 16 * 2**20
# No recording does four random actions, so this server always asks for the one that two stills can show.
SERVER = """
from tallycam.cli import main
from tallycam.faces.liveness.challenge import Challenge
Challenge.random = lambda: Challenge(["open-mouth"])
main()
"""


@contextmanager
def serving(site: Site) -> Iterator[tuple[httpx.Client, int]]:
    with site.writing() as db:
        headers = {"Authorization": f"Bearer {tokens.issue(db, 'api', 1)}"}
    command = [sys.executable, "-c", SERVER, "serve", "--port", "0", "--site", str(site.folder)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address, hooks = server.stdout.readline().split()[-1], {"response": [httpx.Response.raise_for_status]}
            with httpx.Client(
                base_url=address, headers=headers, event_hooks=hooks, trust_env=False, timeout=300
            ) as web:
                yield web, server.pid
        finally:
            server.terminate()


def ms(job: Callable[[], object]) -> float:
    start_s = time.perf_counter()
    job()
    return 1000 * (time.perf_counter() - start_s)


def row(name: str, spent_ms: list[float]) -> list[str]:
    return [name, str(len(spent_ms)), *(f"{value:.0f} ms" for value in np.percentile(spent_ms, (50, 95)))]


def start_study(web: httpx.Client, copies: int) -> str:
    api = "/api" + web.post("/api/studies", json={"name": "Avenue"}).json()["location"]
    for number in range(copies):
        web.put(f"{api}/videos/{number}.mp4", content=(data_folder() / "traffic/avenue.mp4").read_bytes())
    web.post(f"{api}/count", json={"scene": line_at(300)})
    return api


def wait_for(web: httpx.Client, api: str, check: Callable[[dict], object]) -> None:
    while not check(study := web.get(api).json()):
        assert study["state"] != "failed", study["error"]
        time.sleep(0.2)


def pages(web: httpx.Client, study: str) -> list[list[str]]:
    paths = {
        "Today": f"/today?day={FIRST_LESSON.date()}",
        "A lesson of 100 students": "/lessons/9",
        "A course": "/course?course=C0001",
        "People, searched": "/people?q=family299",
        "A person": "/person?id=0000007",
        "A study": study.removeprefix("/api"),
    }
    others = ["/courses", "/people", "/reports/risk", "/studies", "/cameras", "/settings", "/enrol"]
    times_by_path = {path: list[float]() for path in [*paths.values(), *others]}
    for _ in range(ROUNDS):
        for path, times_ms in times_by_path.items():
            times_ms.append(ms(lambda path=path: web.get(path)))
    everything = [time_ms for times_ms in times_by_path.values() for time_ms in times_ms]
    slowest = max(times_by_path, key=lambda path: np.percentile(times_by_path[path], 95))
    print(f"The slowest page is {slowest}.\n")
    return [
        row(f"All {len(times_by_path)} pages", everything),
        *(row(name, times_by_path[path]) for name, path in paths.items()),
    ]


def kiosk(web: httpx.Client) -> list[list[str]]:
    """Frames of 640 x 486, paced as the page sends them."""
    link = web.post("/api/kiosks", json={"label": "Benchmark", "course": "SMALL"}).json()["secret"]
    token = {"Authorization": f"Bearer {link.partition('#')[2]}"}
    expressions = (
        read_photo(data_folder() / f"yale/subject03.{expression}").frame.pixels
        for expression in ("normal", "surprised")
    )
    shut, wide = (encode_jpeg(rescale(pixels, 2), 80) for pixels in expressions)
    frames_ms, greetings_ms = [], []

    def send(jpeg: bytes) -> str:
        start_s = time.perf_counter()
        state = web.post("/api/kiosk/frame", content=jpeg, headers=token | {"Content-Type": "image/jpeg"}).json()[
            "state"
        ]
        assert state != "refused"
        if state == "challenge":
            frames_ms.append(1000 * (time.perf_counter() - start_s))
            time.sleep(max(0, 0.045 - frames_ms[-1] / 1000))
        return state

    for _ in range(10):
        web.post("/api/kiosk/attempt", json={}, headers=token)
        for _ in range(6):
            send(shut)
        greetings_ms.append(ms(lambda: list(iter(lambda: send(wide), "welcome"))))
    return [row("Kiosk: a frame", frames_ms), row("Kiosk: from the last action to the greeting", greetings_ms)]


def upload(web: httpx.Client, pid: int) -> None:
    """The avenue's clip, made large by a box that players skip."""
    api = "/api" + web.post("/api/studies", json={"name": "Large"}).json()["location"]
    clip = (data_folder() / "traffic/avenue.mp4").read_bytes()
    first = (clip + (UPLOAD_BYTES - len(clip)).to_bytes(4) + b"free").ljust(PIECE_BYTES, b"\0")

    def resident_mb() -> float:
        return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024

    start_s, before_mb, peak_mb = time.perf_counter(), resident_mb(), 0.0
    for offset in range(0, UPLOAD_BYTES, PIECE_BYTES):
        web.put(
            f"{api}/videos/large.mp4?size={UPLOAD_BYTES}&offset={offset}",
            content=bytes(PIECE_BYTES) if offset else first,
        )
        peak_mb = max(peak_mb, resident_mb())
    print(f"3 GiB were uploaded in {time.perf_counter() - start_s:.1f} s; memory grew by {peak_mb - before_mb:.0f} MB.")
    web.delete(api)


def main(folder: Path, scratch: Path) -> None:
    with serving(Site(shutil.copytree(university(folder, 10) / "site", scratch / "site"))) as (web, pid):
        running = start_study(web, 20)
        wait_for(web, running, lambda study: study["progress"])
        rows, photo = pages(web, running), {"files": ("room.jpg", classes()[0].room.read_bytes())}
        rolls_ms = [
            ms(lambda: web.post("/api/course/roll?course=SMALL", files=photo, data={"at": "now"})) for _ in range(4)
        ]
        rows += [row("A class photo of 40 faces, to its marks", rolls_ms[1:]), *kiosk(web)]
        assert web.get(running).json()["state"] == "running"
        print_rows(("While a count runs", "Requests", "Median", "95th percentile"), *rows)
        web.delete(running)
        upload(web, pid)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch), Path(scratch))
