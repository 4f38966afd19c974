"""A finished comparison, as JSON, as tables and as a page."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from tallycam.evaluation.compare import results
from tallycam.evaluation.compare.budget import Pipeline, Prices
from tallycam.evaluation.compare.confidence import Estimate
from tallycam.evaluation.compare.plots import chart_accuracy_against_time, chart_precision_against_recall
from tallycam.evaluation.compare.results import Measurement
from tallycam.output.charts import Chart
from tallycam.output.report import ReportTable

_HEADINGS = {
    results.FACE_DETECTION: ("Finding faces", "AP", "photo"),
    results.VERIFICATION: ("Verification", "accuracy", "face"),
    results.IDENTIFICATION: ("Identification", "share found", "face"),
    results.ROLL_CALL: ("Roll call", "share found", "face"),
    results.GENDER: ("Gender", "balanced accuracy", "face"),
    results.ROAD_DETECTION: ("Finding road users", "AP", "photo"),
    results.COUNTING: ("Counting", "100% less the count error", "frame"),
}
LEGEND = (
    "Scores are percentages, with 95% intervals in brackets: where two overlap, the sample cannot rank the methods. "
    "CPU-hours, kWh and cost are for 1,000 hours of video, with detectors at their usual rate and one face a second."
)


@dataclass(frozen=True)
class TaskSection:
    """One task's part of the report."""

    title: str
    notes: list[str]
    scores: ReportTable
    conditions_title: str
    conditions: ReportTable
    charts: list[Chart]


@dataclass(frozen=True)
class MethodComparison:
    measurements: Sequence[Measurement]  # by task, the most accurate first
    machine: str
    quick: bool
    prices: Prices
    budget: float | None
    pipelines: Sequence[Pipeline]
    notices: Sequence[str]

    def as_json(self) -> list[dict[str, object]]:
        return [self._row_json(measurement) for measurement in self.measurements]

    def _row_json(self, measurement: Measurement) -> dict[str, object]:
        names = {"task": measurement.task, "method": measurement.method}
        if not measurement.accuracy:
            return {**names, "accuracy": None, "ms": None, "reason": measurement.reason}
        is_chosen = any(
            measurement is stage for pipeline in self.pipelines if pipeline.meets_budget for stage in pipeline.stages
        )
        return {
            **names,
            "accuracy": round(measurement.accuracy.value, 4),
            "ms": _round_figure(measurement.timing.ms),
            "interval": _estimate_json(measurement.accuracy)["interval"],
            "sample": measurement.sample,
            "scores": {name: _estimate_json(score) for name, score in measurement.scores.items()},
            "conditions": {
                name: _estimate_json(score)
                | {
                    key: _estimate_json(estimate)
                    for key, estimate in measurement.condition_scores.get(name, {}).items()
                }
                for name, score in measurement.conditions.items()
            },
            "trained_on": measurement.trained_on or None,
            **{key: value for (key, _), value in self._list_costs(measurement).items()},
            **({"chosen": is_chosen} if self.budget else {}),
        }

    def _list_costs(self, measurement: Measurement) -> dict[tuple[str, str], float | None]:
        """The costs, keyed by their JSON key and their column heading."""
        costs = {
            ("training_s", "Training s"): measurement.training_s,
            ("peak_mb", "Peak MB"): measurement.peak_mb,
            ("model_mb", "Model MB"): measurement.model_mb,
            ("cpu_hours", "CPU-hours"): measurement.timing.cpu_hours,
            ("kwh", "kWh"): self.prices.kwh(measurement.timing),
            ("cost", "Cost"): self.prices.cost(measurement.timing),
        }
        return {names: value and _round_figure(value) for names, value in costs.items()}

    @property
    def advice(self) -> list[str]:
        return (
            [f"The most accurate at {self.budget:g} frames a second:", *map(str, self.pipelines)] if self.budget else []
        )

    @property
    def not_measured(self) -> ReportTable:
        tasks: dict[tuple[str, str], list[str]] = {}
        for measurement in self.measurements:
            if not measurement.accuracy:
                tasks.setdefault((measurement.method, measurement.reason), []).append(measurement.task)
        rows = [[method, ", ".join(names), reason] for (method, reason), names in tasks.items()]
        return ReportTable(["Method", "Task", "Why it was not measured"], rows)

    @property
    def sections(self) -> list[TaskSection]:
        by_task = {
            task: [
                measurement for measurement in self.measurements if measurement.task == task and measurement.accuracy
            ]
            for task in _HEADINGS
        }
        return [self._build_section(rows, *_HEADINGS[task]) for task, rows in by_task.items() if rows]

    def _build_section(self, rows: list[Measurement], title: str, score: str, unit: str) -> TaskSection:
        ((common_sample, _),) = Counter(row.sample for row in rows).most_common(1)
        notes = [
            f"Sample: {common_sample}.",
            *(f"For {row.method}: {row.sample}." for row in rows if row.sample != common_sample),
        ]
        for training_set in dict.fromkeys(row.trained_on for row in rows if row.trained_on):
            notes.append(
                f"Trained on {training_set}: {', '.join(row.method for row in rows if row.trained_on == training_set)}."
            )
        costs = [self._list_costs(row) for row in rows]
        cost_columns = [names for names in costs[0] if any(row_costs[names] is not None for row_costs in costs)]
        scores = ReportTable(
            ["Method", *map(_capitalise, rows[0].scores), f"ms a {unit}", *(heading for _, heading in cost_columns)],
            [
                [
                    measurement.method,
                    *map(_format_estimate, measurement.scores.values()),
                    _round_figure(measurement.timing.ms),
                    *(row_costs[name] for name in cost_columns),
                ]
                for measurement, row_costs in zip(rows, costs, strict=True)
            ],
        )
        conditions = ReportTable(
            ["Method", *map(_capitalise, rows[0].conditions)],
            [[row.method, *map(_format_estimate, row.conditions.values())] for row in rows if row.conditions],
        )
        charts = [chart_accuracy_against_time(rows, title, score, unit)]
        if rows[0].precisions is not None:
            charts.append(chart_precision_against_recall(rows, title))
        return TaskSection(
            title, notes, scores, f"{_capitalise(score)} in poor light and at a distance", conditions, charts
        )

    def as_html(self) -> str:
        from tallycam.output.chart_svg import render_chart
        from tallycam.output.pages import render_page

        return render_page(
            __package__,
            "comparison.html",
            title="Methods compared",
            subtitle=self.machine + (" · a quick run, on small samples" if self.quick else ""),
            comparison=self,
            legend=LEGEND,
            render_chart=render_chart,
        )


def _capitalise(text: str) -> str:
    return text[0].upper() + text[1:]


def _round_figure(value: float) -> float:
    """Three significant digits."""
    rounded = float(f"{value:.3g}")
    return round(rounded) if rounded >= 100 else round(rounded, 4)


def _format_estimate(score: Estimate) -> str:
    return f"{100 * score.value:.1f} ({100 * score.low:.0f}-{100 * score.high:.0f})"


def _estimate_json(score: Estimate) -> dict[str, object]:
    return {"value": round(score.value, 4), "interval": [round(score.low, 4), round(score.high, 4)]}
