"""The report's two kinds of plot."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tallycam.lab.compare.matching import RECALLS
from tallycam.lab.compare.results import Measurement

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_cost(rows: Sequence[Measurement], score: str, unit: str, axes: "Axes") -> None:
    for one, marker in zip(rows, itertools.cycle("osD^vPX"), strict=False):
        if one.accuracy:
            value, low, high = (100 * share for share in one.accuracy)
            reach = [[max(value - low, 0)], [max(high - value, 0)]]
            axes.errorbar(one.effort.ms, value, reach, fmt=marker, elinewidth=1, label=one.method)
    times = [one.effort.ms for one in rows]
    axes.set(xscale="log", xlim=(min(times) / 3.3, max(times) * 3.3), xlabel=f"ms a {unit}", ylabel=f"{score}, %")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.tick_params(which="minor", labelbottom=False)
    _legend(axes)


def plot_precision(rows: Sequence[Measurement], axes: "Axes") -> None:
    for one in rows:
        if one.precisions is not None:
            reached = one.precisions > 0
            axes.plot(100 * RECALLS[reached], 100 * one.precisions[reached], label=one.method)
    axes.set(xlim=(0, 100), ylim=(0, 102), xlabel="recall, %", ylabel="precision, %")
    _legend(axes)


def _legend(axes: "Axes") -> None:
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize="small", handlelength=1.2)
