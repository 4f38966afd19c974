"""An audit's result: the count's error in total and by class, and whether it meets the tolerance."""

import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from tallycam.traffic.audit.compare import Difference, PeriodComparison
from tallycam.traffic.audit.confidence import MIN_PERIODS, ErrorSample
from tallycam.traffic.audit.flows import (
    AuditedCount,
    AuditFlow,
    find_changes,
    list_flows,
    list_left_out_flows,
    tally_events,
)
from tallycam.traffic.audit.record import AuditPeriod, AuditRecord, ManualCount, SampleSummary, Tally
from tallycam.traffic.scene.scene import UNMOTORISED

CellOf = Callable[[Tally], Hashable | None]


class AuditState(StrEnum):
    COUNTING = "counting"
    FINISHED = "finished"
    OUTDATED = "outdated"


class Verdict(StrEnum):
    MET = "met"
    NOT_MET = "not met"
    UNDECIDED = "undecided"


@dataclass(frozen=True)
class ErrorEstimate:
    """The rates are shares of the manual count. They are None where that is 0, and the limits with too few periods."""

    manual: int
    automatic: int
    errors: int
    error: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: Verdict = Verdict.UNDECIDED
    more_periods: int | None = None  # that the tolerance needs; None if more are unlikely to meet it


class PeriodResult(NamedTuple):
    number: int
    start_s: float
    end_s: float
    by: str
    difference: Difference


@dataclass(frozen=True)
class AuditResult:
    state: AuditState
    tolerance: float
    drawn_at: str
    seed: str
    period_s: float
    population: int
    drawn: int
    earlier: Sequence[SampleSummary]
    changes: Sequence[str] = ()  # that make it outdated
    covers: Sequence[str] = ()  # the audited lines and legs
    omits: Sequence[str] = ()  # the other ones
    has_unmotorised: bool = False
    total: ErrorEstimate | None = None  # by period, flow and class
    volume: ErrorEstimate | None = None  # by period and flow, whatever the class
    classes: dict[str, ErrorEstimate] = field(default_factory=dict)
    periods: Sequence[PeriodResult] = ()  # that the estimate rests on
    changed_periods: int = 0  # in which the automatic count has changed since they were drawn
    recounted_periods: int = 0
    error_of_first_counts: float | None = None  # if any period was counted again by hand
    is_regrouped: bool = False

    @property
    def more_periods(self) -> int | None:
        """For the total or, if that is met or out of reach, for the volume."""
        return next((row.more_periods for row in (self.total, self.volume) if row and row.more_periods), None)

    @property
    def can_be_replaced(self) -> bool:
        """Only a changed count deserves a new sample."""
        return self.state is AuditState.OUTDATED or bool(self.changed_periods)

    def as_json(self) -> dict[str, Any]:
        periods = [period._asdict() | period.difference._asdict() for period in self.periods]
        for period in periods:
            del period["difference"]
        return asdict(self) | {"periods": periods, "counted": len(periods), "more_periods": self.more_periods}


def estimate_audit(count: AuditedCount, record: AuditRecord) -> AuditResult:
    facts: dict[str, Any] = {
        name: getattr(record, name) for name in ("tolerance", "drawn_at", "seed", "population", "earlier")
    }
    facts |= {"period_s": record.length_s, "drawn": len(record.periods)}
    if changes := find_changes(count, record):
        return AuditResult(AuditState.OUTDATED, changes=changes, **facts)
    # Only an unbroken run is a random sample. Otherwise the hard periods could be left for last, and never counted.
    periods = list(itertools.takewhile(lambda period: period.manual_counts, record.periods))
    is_finished = len(periods) == len(record.periods)
    estimator = _Estimator(count, record, periods, is_finished)
    comparisons = estimator.compare(lambda counts: counts[-1])
    totals = _measure(comparisons, _by_flow_and_class)
    audited_ids = {gate.id for gate in record.gates}
    gates = {shape.id: f"{'leg' if shape.is_leg else 'line'} {shape.name}" for shape in count.shapes if shape.is_drawn}
    recounted = sum(len(period.manual_counts) > 1 for period in periods)
    firsts = (
        estimator.estimate(_measure(estimator.compare(lambda counts: counts[0]), _by_flow_and_class))
        if recounted
        else None
    )
    return AuditResult(
        AuditState.FINISHED if is_finished else AuditState.COUNTING,
        **facts,
        covers=[name for shape_id, name in gates.items() if shape_id in audited_ids],
        omits=[name for shape_id, name in gates.items() if shape_id not in audited_ids],
        has_unmotorised=estimator.has_unmotorised,
        total=estimator.estimate(totals) if periods else None,
        volume=estimator.estimate(_measure(comparisons, lambda tally: tally.flow)) if periods else None,
        classes=dict(estimator.estimate_classes(comparisons)),
        periods=[
            PeriodResult(period.number, period.start_s, period.end_s, period.manual_counts[-1].by, difference)
            for period, difference in zip(periods, totals, strict=True)
        ],
        changed_periods=sum(len(versions) > 1 for versions in comparisons),
        recounted_periods=recounted,
        error_of_first_counts=firsts.error if firsts else None,
        is_regrouped=record.groups != dict(count.scene.groups),
    )


def estimate_error(differences: Sequence[Difference], population: int, tolerance: float) -> ErrorEstimate:
    manual, automatic, errors, possible_errors = np.array(differences, float).reshape(-1, 4).T
    sums = int(manual.sum()), int(automatic.sum()), int(errors.sum())
    if not manual.any():
        return ErrorEstimate(*sums)
    sample = ErrorSample.measure(errors, possible_errors, manual, automatic, population)
    if len(differences) < min(MIN_PERIODS, population):
        return ErrorEstimate(*sums, sample.rate, more_periods=min(MIN_PERIODS, population) - len(differences))
    low, high = sample.interval()
    verdict = Verdict.MET if high <= tolerance else Verdict.NOT_MET if low > tolerance else Verdict.UNDECIDED
    return ErrorEstimate(*sums, sample.rate, low, high, verdict, sample.count_periods_needed(tolerance))


class _Estimator:
    """Compares in the classes that the report has, and only what was audited."""

    def __init__(self, count: AuditedCount, record: AuditRecord, periods: Sequence[AuditPeriod], is_finished: bool):
        self._count, self._record, self._periods, self._is_finished = count, record, periods, is_finished
        self._flows: list[AuditFlow] = list_flows(count, record.gates)
        self.has_unmotorised = any(name in UNMOTORISED for name in record.class_names)
        self._is_unclassified = "car" not in record.class_names
        self._classes = dict.fromkeys(map(self._report_class, record.class_names))

    def compare(self, choose: Callable[[list[ManualCount]], ManualCount]) -> list[list[PeriodComparison]]:
        """For each period, compare with the count as it was when drawn and, if that differs, as it is now."""
        comparisons = []
        for period in self._periods:
            period_s, manual = (period.start_s, period.end_s), choose(period.manual_counts)
            left_out = list_left_out_flows(self._record, period_s)
            manual = replace(manual, tallies=self._select(manual.tallies, left_out))
            versions = period.counted_when_drawn, tally_events(self._count.events, self._flows, period.played_s)
            distinct = dict.fromkeys(self._select(version, left_out) for version in versions)
            comparisons.append([PeriodComparison(period_s, version, manual) for version in distinct])
        return comparisons

    def estimate(self, differences: Sequence[Difference]) -> ErrorEstimate:
        estimate = estimate_error(differences, self._record.population, self._record.tolerance)
        if self._is_finished:
            return estimate
        # A verdict after every period would let the auditor stop at a lucky moment.
        return replace(estimate, verdict=Verdict.UNDECIDED, more_periods=None)

    def estimate_classes(self, comparisons: list[list[PeriodComparison]]) -> Iterator[tuple[str, ErrorEstimate]]:
        for name in self._classes:
            differences = _measure(comparisons, _by_flow_within(name))
            if any(map(any, differences)):
                yield name, self.estimate(differences)

    def _select(self, tallies: Sequence[Tally], left_out: set[str]) -> tuple[Tally, ...]:
        selected = tuple(
            tally._replace(class_name=self._report_class(tally.class_name))
            for tally in tallies
            if tally.flow not in left_out and (self.has_unmotorised or tally.class_name not in UNMOTORISED)
        )
        self._classes |= dict.fromkeys(tally.class_name for tally in selected)
        return selected

    def _report_class(self, class_name: str) -> str:
        """A count that tells no classes apart is not faulted for that."""
        if self._is_unclassified and class_name not in self._record.class_names:
            class_name = "vehicle"
        return self._count.scene.group(class_name)


def _by_flow_and_class(tally: Tally) -> Hashable:
    return tally.flow, tally.class_name


def _by_flow_within(class_name: str) -> CellOf:
    return lambda tally: tally.flow if tally.class_name == class_name else None


def _measure(comparisons: list[list[PeriodComparison]], cell_of: CellOf) -> list[Difference]:
    """The worse version counts. A correction in a drawn period says nothing about the other periods."""
    return [
        max((version.measure(cell_of) for version in versions), key=lambda difference: difference[2:])
        for versions in comparisons
    ]
