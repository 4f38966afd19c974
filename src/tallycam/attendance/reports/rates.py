"""How marks become a rate, and what the attendance reports share."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import date

from tallycam.attendance.marks.rules import describe_status
from tallycam.output.charts import (
    Chart,
    ChartAxis,
    ChartSeries,
    SeriesStyle,
    percent_axis,
)
from tallycam.output.tables import Share

MARKS_TEMPLATE = (__package__, "marks.html")
MAX_CHART_LINES = 8  # in one chart; it has as many colours
COUNT_HEADER = ("Present", "Late", "Absent", "Excused", "Rate")


def attendance_rate(attended: int, absent: int) -> Share | None:
    """Late counts as attended. Excused, in review and unmarked count neither way."""
    return Share(attended / (attended + absent)) if attended + absent else None


def count_statuses(statuses: Iterable[str]) -> tuple[int, int, int, int, Share | None]:
    """The cells under `COUNT_HEADER`."""
    counts = Counter(statuses)
    return (
        counts["present"],
        counts["late"],
        counts["absent"],
        counts["excused"],
        attendance_rate(counts["present"] + counts["late"], counts["absent"]),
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
    counts = Counter(statuses)
    undecided_counts = {"In review": counts["review"], "Still to be marked by hand": counts["by_hand"]}
    return [f"{label}: {count}. These count neither way." for label, count in undecided_counts.items() if count]


def chart_rates_by_day(
    description: str, rates: Mapping[str, Sequence[tuple[date, float | None]]], height_pt: float = 216
) -> Chart:
    """A chart with a line of rates for each name."""
    series = [
        ChartSeries(
            SeriesStyle.LINE_WITH_MARKERS,
            [day.toordinal() for day, rate in points if rate is not None],
            [rate for _, rate in points if rate is not None],
            name if len(rates) > 1 else "",
        )
        for name, points in rates.items()
    ]
    days = sorted({day for points in rates.values() for day, _ in points})
    ticks = days[:1]
    for day in days[1:]:  # Ticks are spaced by distance and not by count, because terms lie far apart.
        ticks += [day] if 10 * (day - ticks[-1]) >= days[-1] - days[0] else []
    year = "\n%Y" if days and days[0].year != days[-1].year else ""
    margin = max((days[-1] - days[0]).days / 20, 0.5) if days else 0
    limits = (days[0].toordinal() - margin, days[-1].toordinal() + margin) if days else None
    day_axis = ChartAxis(limits=limits, ticks={day.toordinal(): f"{day.day} {day:%b{year}}" for day in ticks})
    return Chart(description, series, day_axis, percent_axis(), size_pt=(648, height_pt))
