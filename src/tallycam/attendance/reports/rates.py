"""How marks become a rate, and what the attendance reports share."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import TYPE_CHECKING

from tallycam.attendance.marks.rules import describe_status
from tallycam.output.tables import Share

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MARKS_TEMPLATE = (__package__, "marks.html")
MAX_CHART_LINES = 8  # in one chart; it has as many colours
COUNT_HEADER = ("Present", "Late", "Absent", "Excused", "Rate")


def attendance_rate(attended: int, absent: int) -> Share | None:
    """Late counts as attended. Excused, in review and unmarked count neither way."""
    return Share(attended / (attended + absent)) if attended + absent else None


def count_statuses(statuses: Iterable[str]) -> tuple[int, int, int, int, Share | None]:
    """The cells under `COUNT_HEADER`."""
    of = Counter(statuses)
    return (
        of["present"],
        of["late"],
        of["absent"],
        of["excused"],
        attendance_rate(of["present"] + of["late"], of["absent"]),
    )


class MarkCell(str):
    """A cell that pages colour by its mark."""

    mark: str

    @classmethod
    def of(cls, mark: str, text: str | None = None) -> "MarkCell":
        cell = cls(text or describe_status(mark))
        cell.mark = mark
        return cell


def undecided_notices(statuses: Iterable[str]) -> list[str]:
    of = Counter(statuses)
    waiting = {"In review": of["review"], "Still to be marked by hand": of["by_hand"]}
    return [f"{what}: {count}. These count neither way." for what, count in waiting.items() if count]


def format_percent_axis(axes: "Axes", which: str = "y") -> None:
    axes.set(**{f"{which}lim": (-0.02, 1.04), f"{which}ticks": [0, 0.25, 0.5, 0.75, 1]})
    getattr(axes, f"{which}axis").set_major_formatter(lambda value, _: f"{value:.0%}")


def plot_by_day(axes: "Axes", series: Mapping[str, Sequence[tuple[date, float | None]]]) -> None:
    """A line of rates for each name."""
    days = sorted({day for points in series.values() for day, _ in points})
    lines = []
    for points in series.values():
        known = [(day.toordinal(), value) for day, value in points if value is not None]
        lines += axes.plot([day for day, _ in known], [value for _, value in known], marker="o", markersize=4)
    ticks = days[:1]
    for day in days[1:]:  # By distance, not by count: terms lie far apart.
        ticks += [day] if 10 * (day - ticks[-1]) >= days[-1] - days[0] else []
    year = "\n%Y" if days and days[0].year != days[-1].year else ""
    axes.set_xticks([day.toordinal() for day in ticks], [f"{day.day} {day:%b{year}}" for day in ticks])
    format_percent_axis(axes)
    if len(series) > 1:
        axes.legend(lines, list(series), loc="center left", bbox_to_anchor=(1, 0.5))
