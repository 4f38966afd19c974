"""Auditing a study: draw a sample of periods, store their manual counts, and estimate the count's error."""

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from os import PathLike
from pathlib import Path

from tallycam import settings
from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.output.report import Report, ReportTable
from tallycam.progress import Progress, ignore_progress
from tallycam.tabular.table import Reading
from tallycam.traffic.audit import draw, sheet
from tallycam.traffic.audit.estimate import AuditResult, estimate_audit
from tallycam.traffic.audit.extension import choose_extension
from tallycam.traffic.audit.flows import find_changes, list_flows
from tallycam.traffic.audit.record import (
    AuditPeriod,
    AuditRecord,
    ManualCount,
    SampleSummary,
    Tally,
    read_record,
    read_summaries,
    write_record,
    write_summaries,
)
from tallycam.traffic.correct import Corrections
from tallycam.traffic.results.count import VideoCount
from tallycam.traffic.steps.reopen import load_study
from tallycam.traffic.study.folder import Study

DEFAULT_PERIODS, DEFAULT_TOLERANCE = 30, 0.05
MAX_TALLIES = 3000

_NO_SAMPLE = Message(
    "No sample has been drawn for this study.",
    Hint(cli="`tallycam audit draw FOLDER` draws one.", web="Choose “Draw the sample”.", python="Call `draw` first."),
)
_DRAW_AGAIN = Hint(
    cli="Undo that change, or draw a new sample with `tallycam audit draw FOLDER`.",
    web="Undo that change, or choose “Draw a new sample”.",
    python="Undo that change, or call `draw` again.",
)


@dataclass(frozen=True)
class _OpenAudit:
    count: VideoCount
    record: AuditRecord


class Audit:
    """The audit of the study in `folder`. Each change writes the study's files again, unless `export_each` is off.

    If the study's tracks are no longer stored, its videos are tracked again, or with `stored_only` an error is raised.
    """

    def __init__(
        self,
        folder: str | PathLike[str],
        *,
        by: str | None = None,
        site: str | PathLike[str] | None = None,
        progress: Progress = ignore_progress,
        stored_only: bool = False,
        export_each: bool = True,
    ) -> None:
        self._study, self._by, self._site = Study(Path(folder)), by or settings.login_name(), site
        self._progress, self._stored_only, self._export_each = progress, stored_only, export_each

    def draw(
        self,
        periods: int = DEFAULT_PERIODS,
        *,
        tolerance: float = DEFAULT_TOLERANCE,
        places: Collection[str] = (),
        unmotorised: bool | None = None,
    ) -> AuditResult:
        """Draw the sample, for all lines and the junction or for the named `places`. `tolerance` is a share of 1.

        A sample can be replaced only after the count has changed, and the report then lists it.
        """
        _check_tolerance(tolerance)
        with self._study.lock():
            count = self._load_count()
            earlier = {sample.id: sample for sample in read_summaries(self._summaries_path(draw.make_seed(count)))}
            if old := count.audit_record:
                if not estimate_audit(count, old).can_be_replaced:
                    hint = Hint(cli="`tallycam audit extend FOLDER` adds periods.", python="Call `extend` for more.")
                    raise TallycamError(Message("The study has a sample already, and it still applies.", hint))
                earlier |= {sample.id: sample for sample in (*old.earlier, old.summary)}
            names = [places] if isinstance(places, str) else places
            record = draw.start_record(count, names, unmotorised, tolerance, list(earlier.values()), self._by, _now())
            draw.add_periods(count, record, periods)
            self._save(count, record)
        return self._finish()

    def extend(self, periods: int | None = None) -> AuditResult:
        """Draw more periods: by default, as many as the tolerance is expected to need."""
        with self._change() as audit:
            periods = choose_extension(estimate_audit(audit.count, audit.record), periods)
            draw.add_periods(audit.count, audit.record, periods)
        return self._finish()

    def set_tolerance(self, tolerance: float) -> AuditResult:
        with self._change() as audit:
            audit.record.tolerance = _check_tolerance(tolerance)
        return self._finish()

    def periods(self) -> Report:
        """List the drawn periods, and who counted each."""
        with self._open() as audit:
            rows = [
                [*sheet.describe_period(period, audit.count.footage.timeline), _last_auditor(period)]
                for period in audit.record.periods
            ]
        return Report("Audit periods", {"periods": ReportTable([*sheet.PERIOD_COLUMNS, "Counted by"], rows)})

    def blank_sheet(self) -> Report:
        """Return the sheet to fill in for `import_counts`. Its `write` saves it as CSV or XLSX."""
        with self._open() as audit:
            flows = list_flows(audit.count, audit.record.gates)
            table = sheet.build_blank_sheet(audit.record, flows, audit.count.footage.timeline)
        advice = (
            "Count each road user as the bottom of its outline passes the line, or the leg by which it enters. "
            "In a period that has any figure, a blank is 0."
        )
        return Report("Manual counts", {"Counts": table}, notices=[advice])

    def import_counts(self, file: str | PathLike[str], reading: Reading | None = None) -> AuditResult:
        """Read manual counts from a spreadsheet. If any line is wrong, nothing is stored."""
        with self._change() as audit:
            record, flows = audit.record, list_flows(audit.count, audit.record.gates)
            counts = sheet.read_sheet(Path(file), reading or Reading(), record, flows, audit.count.scene.groups)
            for number, tallies in counts.items():
                self._add_count(record.periods[number - 1], tallies, has_margins=False)
        return self._finish()

    def save_draft(self, number: int, tallies: Sequence[Tally], watched_s: float) -> None:
        """Keep an unfinished count of a period, so that it can be resumed. No result depends on it."""
        with self._study.lock():
            if (record := read_record(self._study.folder)) is None:
                raise TallycamError(_NO_SAMPLE)
            period = _check_tallies(record, number, tallies)
            if not math.isfinite(watched_s):
                raise TallycamError("The time that was watched must be a number.")
            period.draft, period.watched_s = list(tallies), watched_s
            write_record(self._study.folder, record)

    def finish_period(self, number: int, tallies: Sequence[Tally]) -> AuditResult:
        """Store a count that has a time for each road user, and covers all of the period's `played_s`."""
        with self._change() as audit:
            self._add_count(_check_tallies(audit.record, number, tallies), tallies, has_margins=True)
        return self._finish()

    def result(self) -> AuditResult:
        if (result := self.read_count().audit) is None:
            raise TallycamError(_NO_SAMPLE)
        return result

    def read_count(self) -> VideoCount:
        with self._study.lock():
            return self._load_count()

    def _load_count(self) -> VideoCount:
        return load_study(self._study, self._site, self._progress, stored_only=self._stored_only).count

    @contextmanager
    def _open(self) -> Iterator[_OpenAudit]:
        with self._study.lock():
            count = self._load_count()
            if count.audit_record is None:
                raise TallycamError(_NO_SAMPLE)
            if changes := find_changes(count, count.audit_record):
                raise TallycamError(Message(f"The sample no longer applies. {' '.join(changes)}", _DRAW_AGAIN))
            yield _OpenAudit(count, count.audit_record)

    @contextmanager
    def _change(self) -> Iterator[_OpenAudit]:
        with self._open() as audit:
            yield audit
            self._save(audit.count, audit.record)

    def _save(self, count: VideoCount, record: AuditRecord) -> None:
        total = estimate_audit(count, record).total
        record.error = total.error if total else None
        self._study.discard_exports()
        write_record(self._study.folder, record)
        path = self._summaries_path(record.seed)
        summaries: dict[str, SampleSummary] = {sample.id: sample for sample in read_summaries(path)}
        write_summaries(path, list((summaries | {record.id: record.summary}).values()))

    def _finish(self) -> AuditResult:
        if self._export_each:
            Corrections(
                self._study.folder, site=self._site, progress=self._progress, stored_only=self._stored_only
            ).export()
        return self.result()

    def _add_count(self, period: AuditPeriod, tallies: Sequence[Tally], has_margins: bool) -> None:
        if not period.manual_counts or list(period.manual_counts[-1].tallies) != list(tallies):
            period.manual_counts.append(ManualCount(self._by, _now(), list(tallies), has_margins))
        period.draft, period.watched_s = (), None

    def _summaries_path(self, seed: str) -> Path:
        return (settings.default_site_folder() if self._site is None else Path(self._site)) / "audits" / f"{seed}.json"


def _check_tolerance(tolerance: float) -> float:
    if not 0 < tolerance < 1:
        raise TallycamError(Message("The tolerance must be above 0% and below 100%.", Hint(python="Give 5% as 0.05.")))
    return tolerance


def _check_tallies(record: AuditRecord, number: int, tallies: Sequence[Tally]) -> AuditPeriod:
    if not 1 <= number <= len(record.periods):
        raise TallycamError(f"The sample has no period {number}.")
    if len(tallies) > MAX_TALLIES:
        raise TallycamError(f"A period may have up to {MAX_TALLIES:,} road users.")
    period = record.periods[number - 1]
    start_s, end_s = period.played_s
    for tally in tallies:
        if tally.flow not in record.left_out_s or tally.class_name not in record.class_names or tally.road_users != 1:
            raise TallycamError("A road user's route or class is not one of this sample's.")
        if tally.time_s is None or not start_s - 1 <= tally.time_s <= end_s + 1:
            raise TallycamError(f"A road user's time is not in period {number}.")
    return period


def _last_auditor(period: AuditPeriod) -> str | None:
    return period.manual_counts[-1].by if period.manual_counts else None


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")
