"""Output and questions at the terminal. Results go to standard output, and everything else to standard error."""

import json
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import typer

from tallycam.errors import MissingMethodError
from tallycam.progress import Progress

if TYPE_CHECKING:
    from rich import progress as bars

    from tallycam.output.report import Report

Result = TypeVar("Result")
_BAR_DELAY_S = 0.5  # Shorter work gets no bar.
_LOG_INTERVAL_S = 30


def _replace_control_characters(text: str) -> str:
    """A file name or an id must not send escape sequences to the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", text)


def print_line(text: str) -> None:
    print(_replace_control_characters(text))


def print_notice(*lines: object) -> None:
    for line in lines:
        print(_replace_control_characters(str(line)), file=sys.stderr)


def print_json(value: object) -> None:
    print(json.dumps(value))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Plain aligned columns that are never cut off, with numbers to the right."""
    from rich.cells import cell_len

    from tallycam.output.tables import format_cell

    values = [header, *rows]
    numeric = [any(isinstance(cell, int | float) for cell in column) for column in zip(*values, strict=True)]
    table = [list(map(format_cell, row)) for row in values]
    widths = [max(map(cell_len, set(column))) for column in zip(*table, strict=True)]
    for row in table:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        cells = (
            f"{gap}{cell}" if right else f"{cell}{gap}" for cell, gap, right in zip(row, gaps, numeric, strict=True)
        )
        print_line("  ".join(cells).rstrip())


def print_report(report: "Report", out: Path | None = None, json: bool = False) -> None:
    """Print a report, or write it to `out`."""
    from tallycam.output.tables import format_cell

    print_notice(*report.notices)
    if out:
        report.write(out)
    if json:
        print_json(report.as_json())
    elif out:
        print_line(f"Wrote {out}.")
    else:
        if report.figures:
            print_line("\n".join(filter(None, (report.title, report.subtitle))))
            print_line(
                ", ".join(f"{name}: {format_cell(value) or 'none'}" for name, value in report.figures.items()) + "\n"
            )
        for number, table in enumerate(report.tables.values()):
            header, *more = table.narrow_header or [table.header]
            if number:
                print_line("")
            print_table(header, [*more, *table.rows])


def confirm(question: str) -> bool:
    """Without a terminal, the answer is no."""
    return is_interactive() and typer.confirm(_replace_control_characters(question), err=True)


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def run_job(job: Callable[..., Result], **methods: str | None) -> Result:
    """Call `job(progress=..., **methods)`. At a terminal, offer the next best method when a model is missing."""
    while True:
        try:
            with _show_progress() as progress:
                return job(progress=progress, **methods)
        except MissingMethodError as error:
            if not (is_interactive() and error.alternatives and error.option in methods):
                raise
            print_notice(error.cause)
            if not typer.confirm(f"Use the weaker {error.option} {error.alternatives[0]} instead?", err=True):
                raise typer.Exit(1) from None
            methods[error.option] = error.alternatives[0]


@contextmanager
def _show_progress() -> Iterator[Progress]:
    with ExitStack() as stack:
        yield _ProgressBars(stack) if sys.stderr.isatty() else _ProgressLog()


class _ProgressLog:
    """Prints a line at intervals, where no bar can be drawn."""

    def __init__(self) -> None:
        self._started: dict[str, float] = {}
        self._last = time.monotonic()

    def __call__(self, task: str, done: float, total: float | None) -> None:
        now = time.monotonic()
        spent_s = now - self._started.setdefault(task, now)
        if now - self._last >= _LOG_INTERVAL_S and total and 0 < done < total:
            self._last = now
            print_notice(f"{task}: {done / total:.0%}, about {spent_s * (total - done) / done:.0f} s left")


class _ProgressBars:
    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._started = time.monotonic()
        self._display: bars.Progress | None = None
        self._tasks: dict[str, bars.TaskID] = {}

    def __call__(self, task: str, done: float, total: float | None) -> None:
        if time.monotonic() - self._started < _BAR_DELAY_S:
            return
        if self._display is None:
            self._display = self._stack.enter_context(_new_display())
        if task not in self._tasks:
            self._tasks[task] = self._display.add_task(_replace_control_characters(task), total=total)
        self._display.update(self._tasks[task], completed=done, total=total)
        if done == total:
            self._display.remove_task(self._tasks.pop(task))


def _new_display() -> "bars.Progress":
    from rich import progress as bars
    from rich.console import Console

    name = bars.TextColumn("{task.description}", markup=False)
    columns = (name, bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeRemainingColumn(), bars.TextColumn("left"))
    return bars.Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4)
