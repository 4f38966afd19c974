"""The report's two kinds of plot."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tallycam.evaluation.average_precision import RECALLS
from tallycam.evaluation.compare.results import Measurement

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_cost(rows: Sequence[Measurement], score: str, unit: str, axes: "Axes") -> None:
    for measurement, marker in zip(rows, itertools.cycle("osD^vPX"), strict=False):
        if measurement.accuracy:
            value, low, high = (100 * share for share in measurement.accuracy)
            reach = [[max(value - low, 0)], [max(high - value, 0)]]
            axes.errorbar(measurement.timing.ms, value, reach, fmt=marker, elinewidth=1, label=measurement.method)
    times = [row.timing.ms for row in rows]
    axes.set(xscale="log", xlim=(min(times) / 3.3, max(times) * 3.3), xlabel=f"ms a {unit}", ylabel=f"{score}, %")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.tick_params(which="minor", labelbottom=False)
    _add_legend(axes)


def plot_precision(rows: Sequence[Measurement], axes: "Axes") -> None:
    for row in rows:
        if row.precisions is not None:
            reached = row.precisions > 0
            axes.plot(100 * RECALLS[reached], 100 * row.precisions[reached], label=row.method)
    axes.set(xlim=(0, 100), ylim=(0, 102), xlabel="recall, %", ylabel="precision, %")
    _add_legend(axes)


def _add_legend(axes: "Axes") -> None:
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize="small", handlelength=1.2)
