"""Every command of the register and every route of the web app, on the usual site and on one ten times its size.

Run `python -m benchmarks.scale [FOLDER [PART...]]`, on Linux. The parts are commands, routes, studies and moodle.
Given a folder, the universities stay there for the next run. Each job runs once in this process, after a round that
loads the libraries. Its time is processor time, workers included, and its memory is how far this process's peak rose.
"""

import ctypes
import gc
import multiprocessing
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks import scale_commands, scale_moodle, scale_routes
from benchmarks.timing import print_rows
from benchmarks.university import university

PARTS = {
    "routes": scale_routes.register,
    "studies": scale_routes.studies,
    "commands": scale_commands.run,
    "moodle": scale_moodle.run,
}
_NOISE_MS, _NOISE_MB = 15, 10  # A job first uses up the memory that Python has to spare.
_MAX_GROWTH = {False: 1.5, True: 14}  # by whether the job itself grows tenfold


@dataclass(frozen=True)
class Cost:
    grows: bool
    ms: float
    mb: float


def _memory_mb(name: str) -> float:
    return int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def _processor_s() -> float:
    ended, ticks = os.times(), 0
    for worker in multiprocessing.active_children():
        ticks += sum(map(int, Path(f"/proc/{worker.pid}/stat").read_text().rpartition(")")[2].split()[11:13]))
    return time.process_time() + ended.children_user + ended.children_system + ticks / os.sysconf("SC_CLK_TCK")


def measure(part: Callable[..., None], source: Path, times: int) -> dict[str, Cost]:
    costs = {}

    @contextmanager
    def timing(job: str, grows: bool) -> Iterator[None]:
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # The peak starts afresh.
        before_mb, started_s = _memory_mb("VmRSS"), _processor_s()
        yield
        costs[job] = Cost(grows, 1000 * (_processor_s() - started_s), _memory_mb("VmHWM") - before_mb)

    with tempfile.TemporaryDirectory(dir=source.parent) as scratch:
        folder = shutil.copytree(source, Path(scratch, "university"))
        os.environ["TALLYCAM_SITE"] = str(folder / "site")
        gc.freeze()
        part(folder, times, timing)
    return costs


def _row(job: str, usual: Cost, large: Cost) -> list[str]:
    max_growth = _MAX_GROWTH[usual.grows]
    gap = large.ms > max_growth * usual.ms + _NOISE_MS or large.mb > max_growth * (usual.mb + _NOISE_MB)
    times, memory = ([f"{getattr(cost, unit):,.0f}" for cost in (usual, large)] for unit in ("ms", "mb"))
    ratios = (f"{large.ms / usual.ms:.1f}", f"{max(large.mb, 1) / max(usual.mb, 1):.1f}")
    return [job, "x10" if usual.grows else "same", *times, ratios[0], *memory, ratios[1], "GAP" * gap]


def main(folder: Path, parts: list[str]) -> None:
    sources = {times: university(folder, times) for times in (1, 10)}
    for name in parts or PARTS:
        _, usual, large = (measure(PARTS[name], sources[times], times) for times in (1, 1, 10))
        header = [name.capitalize(), "The job", "ms", "ms at x10", "Ratio", "MB", "MB at x10", "Ratio", ""]
        print_rows(header, *(_row(job, cost, large[job]) for job, cost in usual.items()))
    if not parts and (untimed := [*scale_commands.list_untimed(), *scale_routes.list_untimed()]):
        sys.exit(f"Not timed: {', '.join(untimed)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch).absolute(), sys.argv[2:])
