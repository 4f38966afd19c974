"""A study's folder: what was asked for, the corrections, and the exports."""

import json
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from tallycam.errors import FileError, blaming
from tallycam.files import check_output, replacing
from tallycam.traffic.corrections import Correction, read_log, write_log

_FORMAT = 1
_TABLES = ("totals", "intervals", "lanes", "turns", "movements", "zones", "events", "timeline", "corrections", "utdf")
_EXPORTS = ("report.html", "study.xlsx", "utdf-notes.txt", *(f"{name}.csv" for name in _TABLES))


@dataclass(frozen=True)
class Request:
    """All that a count depends on, in plain values."""

    videos: list[str]
    lines: list[str]  # beside the scene's
    scene_path: str | None
    scene_text: str | None  # as it was, so that event numbers stay those of the exports
    start: str | None
    zone: str | None
    interval_s: float
    chunk_s: float
    whole: bool
    detector: str | None
    association: str | None
    appearance: bool | None
    device: str


class Study:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._file, self._log = folder / "study.json", folder / "corrections.jsonl"

    def claim(self) -> None:
        """Before any long work: the folder must be new, empty of our files' names, or a study already."""
        check_output(self._file)
        taken = [name for name in _EXPORTS if (self.folder / name).exists()]
        if taken and not self._file.exists() and not self._log.exists():
            raise FileError(self.folder, f"is no study, and its {taken[0]} would be replaced; choose another folder")

    def turn(self) -> AbstractContextManager[object]:
        """Hold this while changing the study, so that two people's corrections never lose each other."""
        from filelock import FileLock

        if not self.folder.is_dir():
            raise self._no_study()
        check_output(self._file)
        return FileLock(self.folder / ".lock")

    @property
    def request(self) -> Request:
        facts = self._facts()
        if not facts:
            raise self._no_study()
        try:
            return Request(**facts["request"])
        except (KeyError, TypeError):
            raise FileError(self._file, "is damaged; count again with --study") from None

    @property
    def corrections(self) -> list[Correction]:
        return read_log(self._log)

    def add(self, correction: Correction) -> None:
        write_log(self._log, [*self.corrections, correction])

    def save(self, request: Request) -> None:
        self._facts()  # A newer version's study is not written over.
        with replacing(self._file) as draft:
            draft.write_text(json.dumps({"format": _FORMAT, "request": asdict(request)}, indent=1))

    def keep_only(self, exports: list[Path]) -> None:
        """An earlier scene's files must not be taken for this count's."""
        with blaming(self.folder, "written"):
            for name in set(_EXPORTS) - {path.name for path in exports}:
                (self.folder / name).unlink(missing_ok=True)

    def _no_study(self) -> FileError:
        return FileError(self.folder, "is no study; `tallycam count --study FOLDER` makes one")

    def _facts(self) -> dict[str, Any]:
        with blaming(self._file, "read"):
            try:
                facts = dict(json.loads(self._file.read_bytes())) if self._file.exists() else {}
            except (ValueError, TypeError):
                return {}
        if facts.get("format", _FORMAT) != _FORMAT:
            raise FileError(self._file, "was written by a newer Tallycam; upgrade to open it")
        return facts
