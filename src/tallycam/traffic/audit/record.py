"""What a study's folder stores of its audit: the sample, the count as it then was, and the manual counts."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from tallycam.errors import FileError, file_errors
from tallycam.files import atomic_write
from tallycam.traffic.flags import TimeSpan
from tallycam.traffic.scene.identity import SceneShape

AUDIT_FILE = "audit.json"
# A period is played from this long before it until this long after, so that its edges need no judgement. At a junction,
# a movement is known only some seconds after its entry.
LINE_MARGIN_S, JUNCTION_MARGIN_S = 3.0, 10.0
_FORMAT = 1


class Tally(NamedTuple):
    """Road users of one class in one flow: a single one at a known time, or a period's sum."""

    flow: str  # an `AuditFlow.key`
    class_name: str
    time_s: float | None = None
    road_users: int = 1

    @property
    def is_movement(self) -> bool:
        return ">" in self.flow


@dataclass(frozen=True)
class ManualCount:
    by: str
    made_at: str
    tallies: Sequence[Tally]
    has_margins: bool  # It has times, and reaches beyond the period's edges.


@dataclass
class AuditPeriod:
    number: int  # in the order of drawing, from 1
    start_s: float
    end_s: float
    margin_s: float
    counted_when_drawn: Sequence[Tally] = ()
    manual_counts: list[ManualCount] = field(default_factory=list)  # The last one holds.
    draft: Sequence[Tally] = ()  # of a count in the browser that is not finished
    watched_s: float | None = None  # how far that count has come

    @property
    def played_s(self) -> TimeSpan:
        return self.start_s - self.margin_s, self.end_s + self.margin_s


@dataclass(frozen=True)
class SampleSummary:
    """What stays known of a sample after another has replaced it, so that none can be dropped unnoticed."""

    id: str
    drawn_at: str
    drawn: int
    counted: int
    error: float | None


@dataclass
class AuditRecord:
    id: str
    drawn_at: str
    by: str
    seed: str
    tolerance: float
    videos: Sequence[tuple[str, float, float]]  # each one's id, start and length
    covered_s: Sequence[TimeSpan]
    length_s: float
    population: int
    gates: Sequence[SceneShape]  # the audited lines and legs, as they were drawn
    left_out_s: dict[str, list[TimeSpan]]  # for every audited flow, the times that were marked “do not use”
    class_names: Sequence[str]  # that the auditor chooses from
    groups: dict[str, str]
    earlier: Sequence[SampleSummary]
    periods: list[AuditPeriod] = field(default_factory=list)
    error: float | None = None  # as last estimated

    @property
    def summary(self) -> SampleSummary:
        counted = sum(bool(period.manual_counts) for period in self.periods)
        return SampleSummary(self.id, self.drawn_at, len(self.periods), counted, self.error)


def read_record(study_folder: Path) -> AuditRecord | None:
    with _read_json(study_folder / AUDIT_FILE) as values:
        if values is None:
            return None
        periods = list(map(_parse_period, values.pop("periods")))
        gates = [SceneShape(**gate) for gate in values.pop("gates")]
        earlier = [SampleSummary(**summary) for summary in values.pop("earlier")]
        return AuditRecord(**values, periods=periods, gates=gates, earlier=earlier)


def write_record(study_folder: Path, record: AuditRecord) -> None:
    _write_json(study_folder / AUDIT_FILE, asdict(record))


def read_summaries(path: Path) -> list[SampleSummary]:
    """A site keeps one such file for each set of videos, so a new or emptied study folder still knows their samples."""
    with _read_json(path) as values:
        return [SampleSummary(**summary) for summary in values["samples"]] if values else []


def write_summaries(path: Path, summaries: Sequence[SampleSummary]) -> None:
    _write_json(path, {"samples": list(map(asdict, summaries))})


def _parse_period(values: dict[str, Any]) -> AuditPeriod:
    def parse_tallies(rows: list[list[Any]]) -> list[Tally]:
        return [Tally(*row) for row in rows]

    counts = [ManualCount(**count | {"tallies": parse_tallies(count["tallies"])}) for count in values["manual_counts"]]
    tallies: dict[str, Any] = {key: parse_tallies(values[key]) for key in ("counted_when_drawn", "draft")}
    tallies["manual_counts"] = counts
    return AuditPeriod(**values | tallies)


@contextmanager
def _read_json(path: Path) -> Iterator[dict[str, Any] | None]:
    with file_errors(path, "read"):
        content = path.read_bytes() if path.exists() else None
    try:
        values = None if content is None else dict(json.loads(content))
        if values is not None and values.pop("format") != _FORMAT:
            raise FileError(path, "was written by a newer Tallycam; upgrade to open it")
        yield values
    except (ValueError, TypeError, KeyError):
        raise FileError(path, "is damaged; restore it, or remove it and start the audit again") from None


def _write_json(path: Path, values: dict[str, Any]) -> None:
    with atomic_write(path) as draft:
        draft.write_text(json.dumps({"format": _FORMAT} | values), "utf-8")
