"""Timing whole commands, and printing results as Markdown."""

import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass

# A child's peak memory starts at its parent's, so a small process in between starts the command and reports.
_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - started, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime)
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    processor_s: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def run_once(*arguments: object) -> Run:
    command = [sys.executable, "-c", _MEASURE, sys.executable, "-m", "tallycam", *map(str, arguments)]
    *output, figures = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    return Run(*map(float, figures.split()), "\n".join(output))


def run_command(*arguments: object, repeats: int = 5) -> Run:
    """The run of median length, after one that fills the cache of compiled models."""
    run_once(*arguments)
    return sorted((run_once(*arguments) for _ in range(repeats)), key=lambda run: run.seconds)[repeats // 2]


def print_rows(header: Sequence[object], *rows: Sequence[object]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print(flush=True)
