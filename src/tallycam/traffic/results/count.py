"""A finished count: its volumes, how it was made, and the files that it wrote."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from tallycam.output.report import Report
from tallycam.traffic.audit.estimate import AuditResult, estimate_audit
from tallycam.traffic.audit.record import AuditRecord
from tallycam.traffic.results.summary import summarise
from tallycam.traffic.results.survey.survey import Survey
from tallycam.traffic.results.survey.tables import list_survey_tables
from tallycam.traffic.results.volumes import Volumes
from tallycam.traffic.scene.identity import SceneShape
from tallycam.traffic.tracks.merge import MergedTracks


@dataclass(kw_only=True)
class Count(Volumes):
    """The result of counting videos or of reading a live camera's counts."""

    detector: str = ""
    models: dict[str, str] = field(default_factory=dict)  # the SHA-256 of each of the detector's models
    notices: list[str] = field(default_factory=list)
    videos: list[Path] = field(default_factory=list)  # the annotated ones
    files: list[Path] = field(default_factory=list)  # in the study's folder

    @property
    def audit(self) -> AuditResult | None:
        """Its error against a manual count, if its study has an audit."""
        return None

    def as_json(self) -> dict[str, Any]:
        return summarise(self) | {
            "audit": self.audit and self.audit.as_json(),
            "detector": self.detector,
            "models": self.models,
            "notices": self.notices,
            "videos": list(map(str, self.videos)),
            "files": list(map(str, self.files)),
        }


@dataclass(kw_only=True)
class VideoCount(Count):
    """A count of video files. It has their tracks, so it can be corrected, drawn and counted again."""

    footage: MergedTracks
    shapes: Sequence[SceneShape] = ()  # the identities of its lines and legs
    matches: dict[int, list[str]] = field(default_factory=dict)  # by correction, the events found for it in the tracks
    source_notices: Sequence[str] = ()  # the notices that hold for any scene and any corrections
    audit_record: AuditRecord | None = None  # read from its study's folder

    @cached_property
    def audit(self) -> AuditResult | None:
        return estimate_audit(self, self.audit_record) if self.audit_record else None

    def as_json(self) -> dict[str, Any]:
        tables = Report("", list_survey_tables(Survey(self))).as_json()["tables"]
        return {**super().as_json(), **tables, "survey": self.scene.details.as_json()}  # type: ignore[dict-item]
