"""A study's folder: what was asked for, the corrections, and the exports."""

import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from tallycam.errors import FileError, blaming
from tallycam.files import check_output, replacing
from tallycam.traffic.corrections import Correction, log_text, read_log
from tallycam.traffic.scene import Line, Scene
from tallycam.traffic.scene_file import parse_scene

_FORMAT = 1
_DRAFTS = ".drafts"
_TABLES = (
    "flags",
    "totals",
    "intervals",
    "lanes",
    "turns",
    "movements",
    "zones",
    "events",
    "timeline",
    "corrections",
    "utdf",
)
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
    fps: float | None = None
    follow: bool | None = None  # whether the lines follow a camera that moves; by default only a scene's do

    @property
    def scene(self) -> Scene:
        """With the `lines` in it."""
        scene = Scene() if self.scene_text is None else parse_scene(self.scene_text, Path(str(self.scene_path)))
        lines = list(scene.lines)
        for line in map(Line.parse, self.lines):
            taken = any(other.name == line.name for other in lines)
            lines.append(replace(line, name=f"{line.name} ({len(lines) + 1})") if taken else line)
        return replace(scene, lines=tuple(lines))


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

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Hold this while changing the study, so that two people's corrections never lose each other."""
        from filelock import FileLock

        if not self.folder.is_dir():
            raise self._no_study()
        check_output(self._file)
        with ExitStack() as held:
            with blaming(self.folder, "written"):
                held.enter_context(FileLock(self.folder / ".lock"))
            yield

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

    def save(self, request: Request, log: Sequence[Correction], export: Callable[[Path], list[Path]]) -> list[Path]:
        """In its `turn`. The study changes only once `export` has filled a folder, so a full disk changes nothing."""
        self._facts()  # A newer version's study is not written over.
        drafts = self.folder / _DRAFTS
        shutil.rmtree(drafts, ignore_errors=True)  # left by a count that was killed
        try:
            exports = [path.name for path in export(drafts)]
            with blaming(self.folder, "written"):
                (drafts / self._file.name).write_text(
                    json.dumps({"format": _FORMAT, "request": asdict(request)}, indent=1)
                )
                (drafts / self._log.name).write_text(log_text(log))
                # The log comes last: a correction that failed may be made again, and must not then stand twice.
                for name in [self._file.name, *exports, *[self._log.name] * (list(log) != self.corrections)]:
                    with replacing(self.folder / name) as draft:
                        shutil.move(drafts / name, draft)
                # An earlier scene's files must not be taken for this count's.
                for stale in [
                    *(self.folder / name for name in {*_EXPORTS} - {*exports}),
                    *self.folder.glob(".draft-*"),
                ]:
                    stale.unlink(missing_ok=True)
        except FileError as error:
            path = self.folder / error.path.name if error.path.parent == drafts else error.path
            raise FileError(path, error.reason) from error
        finally:
            shutil.rmtree(drafts, ignore_errors=True)
        return [self.folder / name for name in exports]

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
