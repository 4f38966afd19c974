"""The report's two kinds of chart."""

from collections.abc import Sequence

from tallycam.evaluation.average_precision import RECALLS
from tallycam.evaluation.compare.results import Measurement
from tallycam.output.charts import Chart, ChartAxis, ChartSeries, SeriesStyle

_SIZE_PT = (375, 240)


def chart_accuracy_against_time(rows: Sequence[Measurement], title: str, score: str, unit: str) -> Chart:
    series = [
        ChartSeries(
            SeriesStyle.MARKERS,
            [row.timing.ms],
            [100 * row.accuracy.value],
            row.method,
            y_intervals=[(100 * row.accuracy.low, 100 * row.accuracy.high)],
        )
        for row in rows
        if row.accuracy
    ]
    axes = ChartAxis(f"ms a {unit}", is_log=True), ChartAxis(f"{score}, %")
    return Chart(f"{title}: {score} against time", series, *axes, size_pt=_SIZE_PT)


def chart_precision_against_recall(rows: Sequence[Measurement], title: str) -> Chart:
    series = []
    for row in rows:
        if row.precisions is not None:
            recall, precision = (100 * values[row.precisions > 0] for values in (RECALLS, row.precisions))
            series.append(ChartSeries(SeriesStyle.LINE, recall.tolist(), precision.tolist(), row.method))
    axes = ChartAxis("recall, %", (0, 100)), ChartAxis("precision, %", (0, 102))
    return Chart(f"{title}: precision against recall", series, *axes, size_pt=_SIZE_PT)
