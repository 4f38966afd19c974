"""An audit's result in words and as a table, the same in the report, on the page and in the terminal."""

from collections.abc import Iterator

from tallycam.output.tables import Share
from tallycam.traffic.audit.estimate import AuditResult, AuditState, ErrorEstimate, Verdict
from tallycam.traffic.audit.record import SampleSummary

HEADER = ("Measure", "By hand", "Automatic", "Errors", "Error", "95% from", "95% to", "Tolerance", "More periods")
TOTAL, VOLUME = "Total, by class", "Volume, any class"


def list_rows(audit: AuditResult) -> list[list[object]]:
    estimates = [(VOLUME, audit.volume), (TOTAL, audit.total), *audit.classes.items()]
    return [
        [
            *(name, row.manual, row.automatic, row.errors),
            *(None if rate is None else Share(rate) for rate in (row.error, row.low, row.high)),
            *(row.verdict.value, row.more_periods or None),
        ]
        for name, row in estimates
        if row
    ]


def list_rows_as_text(audit: AuditResult) -> list[list[object]]:
    """Rates are written with one decimal, which a `Share` lacks."""
    return [[f"{cell:.1%}" if isinstance(cell, Share) else cell for cell in row] for row in list_rows(audit)]


def describe_findings(audit: AuditResult) -> Iterator[str]:
    if audit.state is AuditState.OUTDATED:
        yield f"The audit no longer applies, so no accuracy is stated. {' '.join(audit.changes)}"
    elif audit.state is AuditState.COUNTING:
        yield (
            f"The audit is not finished. Its figures rest on the first {len(audit.periods)} of {audit.drawn} periods."
            if audit.periods
            else f"The audit is not finished: the first of its {audit.drawn} periods has not been counted."
        )
    elif audit.volume and audit.total:
        yield _describe_estimate("The error in volume", audit.volume, audit)
        if audit.volume.manual and len(audit.classes) > 1:
            yield _describe_estimate("With each wrong class also counted, the total error", audit.total, audit)


def describe_cautions(audit: AuditResult) -> Iterator[str]:
    """Describe all that a client should know in order to trust the figures."""
    yield from map(_describe_earlier, audit.earlier)
    if audit.omits:
        yield f"Not audited: {', '.join(audit.omits)}."
    if audit.changed_periods:
        yield (
            f"The automatic count was changed in {_periods(audit.changed_periods)} of the sample after the draw. "
            "For each, the version with more errors is used."
        )
    if audit.recounted_periods:
        first = audit.error_of_first_counts
        yield f"The manual count of {_periods(audit.recounted_periods)} was replaced by a later one." + (
            "" if first is None else f" With the first counts, the total error is {first:.1%}."
        )
    if audit.is_regrouped:
        yield "The groups of classes were changed after the sample was drawn."


def describe_method(audit: AuditResult) -> str:
    who = "Motor vehicles, cyclists and pedestrians" if audit.has_unmotorised else "Motor vehicles"
    return (
        f"{who} were counted by hand in {len(audit.periods)} of the study's {_periods(audit.population)} of "
        f"{audit.period_s:g} s, at: {', '.join(audit.covers)}. The periods were drawn at random, evenly over the "
        f"study's time, on {audit.drawn_at[:10]} (seed {audit.seed}). The error is the sum of the absolute differences "
        "in each period and each direction or movement, as a share of the manual count. The total also separates the "
        "classes, so a wrong class is two errors there. The interval allows for errors that come in bursts, and takes "
        "the manual count to be right."
    )


def _describe_estimate(subject: str, row: ErrorEstimate, audit: AuditResult) -> str:
    if row.error is None:
        return f"No traffic was counted by hand, so there is no error rate. The automatic count has {row.automatic}."
    if row.low is None or row.high is None:
        return f"{subject} is {row.error:.1%}. An interval needs {_periods(row.more_periods or 0)} more."
    tolerance = f"the tolerance of {100 * audit.tolerance:g}%"
    if row.verdict is not Verdict.UNDECIDED:
        verdict = f"This {'meets' if row.verdict is Verdict.MET else 'does not meet'} {tolerance}."
    elif row.more_periods:
        verdict = f"To show that it meets {tolerance} would take about {_periods(row.more_periods)} more."
    else:
        verdict = f"It has not been shown to meet {tolerance}, and more periods are unlikely to show that."
    if row.low == row.high:
        return f"{subject} is {row.error:.1%}, over the whole study. {verdict}"
    return f"{subject} is {row.error:.1%}, with a 95% interval from {row.low:.1%} to {row.high:.1%}. {verdict}"


def _describe_earlier(sample: SampleSummary) -> str:
    found = "" if sample.error is None else f", with a total error of {sample.error:.1%}"
    return (
        f"An earlier sample was drawn on {sample.drawn_at[:10]}. "
        f"Of its {_periods(sample.drawn)}, {sample.counted} had been counted{found}."
    )


def _periods(number: int) -> str:
    return f"{number:,} period{'s' * (number != 1)}"
