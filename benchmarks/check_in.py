"""A lecture of 300 checks in by code, over HTTP to a real server, on a site of 3,000 students.

Run `python -m benchmarks.check_in [FOLDER]`, on Linux. Given a folder, the university stays there for the next run.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

import tallycam
from benchmarks.timing import print_rows
from benchmarks.university import PASSWORD, university
from tallycam.attendance.schedule.lessons import add_lesson
from tallycam.store.rows import now

_STUDENTS = 300


def _processor_s(process_id: int) -> float:
    ticks = Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()[11:13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def measure(source: Path, spread_s: float) -> list[str]:
    """The students send their codes evenly over `spread_s`."""
    with tempfile.TemporaryDirectory(dir=source.parent) as scratch:
        site = shutil.copytree(source / "site", Path(scratch, "site"))
        api = f"/api/lessons/{add_lesson('HUGE', now(), site=site).id}/check-in"
        links = tallycam.issue_student_links(course="HUGE", address="http://localhost", site=site).links[:_STUDENTS]
        command = [sys.executable, "-u", "-m", "tallycam", "serve", "--port", "0", "--site", str(site)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
            try:
                assert server.stdout
                address = next(line for line in server.stdout if "is at" in line).split()[-1]
                return _check_in(address, api, [link.url.partition("#")[2] for link in links], spread_s, server.pid)
            finally:
                server.terminate()


def _check_in(address: str, api: str, link_secrets: list[str], spread_s: float, server_id: int) -> list[str]:
    teacher, phones = (
        httpx.Client(base_url=address, timeout=120, limits=httpx.Limits(max_keepalive_connections=0)) for _ in range(2)
    )
    teacher.post("/sign-in", json={"name": "admin", "password": PASSWORD}).raise_for_status()
    teacher.post(api).raise_for_status()
    sessions = []
    for secret in link_secrets:
        sessions.append(phones.post("/my/link", json={"secret": secret}).cookies["tallycam-student"])
        phones.cookies.clear()
    screen = teacher.get(api).json()
    started_s, processor_before_s = time.monotonic(), _processor_s(server_id)

    def send(number: int) -> tuple[bool, float]:
        time.sleep(max(0, started_s + spread_s * number / len(sessions) - time.monotonic()))
        cookie, code, sent_s = {"Cookie": f"tallycam-student={sessions[number]}"}, screen["code"], time.monotonic()
        phones.get("/my/check-in", headers=cookie)
        response = phones.post("/api/my/check-in", json={"code": code}, headers=cookie)
        return response.is_success, time.monotonic() - sent_s

    with ThreadPoolExecutor(len(sessions)) as pool:
        sending = [pool.submit(send, number) for number in range(len(sessions))]
        while not all(future.done() for future in sending):
            time.sleep(min(2, screen["changes_in_s"]))
            screen = teacher.get(api).json()
    accepted, waits_s = zip(*(future.result() for future in sending), strict=True)
    processor_ms = 1000 * (_processor_s(server_id) - processor_before_s) / len(sessions)
    waits = (f"{wait_s:.2f}" for wait_s in (statistics.median(waits_s), max(waits_s)))
    return [f"{spread_s:.0f}", f"{sum(accepted)} of {len(sessions)}", *waits, f"{processor_ms:.0f}"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        source = university(Path(sys.argv[1] if sys.argv[1:] else folder).absolute(), 1)
        header = ["Within s", "Accepted", "Median wait s", "Longest wait s", "Server's ms each"]
        print_rows(header, *(measure(source, spread_s) for spread_s in (60, 5)))
