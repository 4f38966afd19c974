"""A study's folder: what was asked for, the corrections, and the exports."""

import json
import secrets
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from tallycam.errors import FileError, TallycamError, blaming
from tallycam.files import DRAFTS, check_output, replacing
from tallycam.traffic import study_format_1
from tallycam.traffic.corrections import Correction, log_text
from tallycam.traffic.published import PublishedEvent
from tallycam.traffic.scene import Line, Scene
from tallycam.traffic.scene_file import parse_scene
from tallycam.traffic.shapes import Shape, identified
from tallycam.traffic.study_paths import followed
from tallycam.traffic.video_moments import Moment

_FORMAT = 2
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
    start_video: str | None = None

    @property
    def scene(self) -> Scene:
        """With the `lines` in it."""
        scene = Scene() if self.scene_text is None else parse_scene(self.scene_text, Path(str(self.scene_path)))
        lines = list(scene.lines)
        for line in map(Line.parse, self.lines):
            taken = any(other.name == line.name for other in lines)
            lines.append(replace(line, name=f"{line.name} ({len(lines) + 1})") if taken else line)
        return replace(scene, lines=tuple(lines))

    def moved(self, was_in: Path, is_in: Path) -> "Request":
        """For a study whose folder has been moved, perhaps with its files."""
        if was_in == is_in:
            return self
        scene_path, detector = (path and followed(path, was_in, is_in) for path in (self.scene_path, self.detector))
        videos = [followed(path, was_in, is_in) for path in self.videos]
        return replace(self, videos=videos, scene_path=scene_path, detector=detector)


class Study:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._file, self._log = folder / "study.json", folder / "corrections.jsonl"
        self._events = folder / "events.json"

    def claim(self) -> None:
        """Before any long work: the folder must be new, empty of our files' names, or a study already."""
        check_output(self._file)
        taken = [name for name in (*_EXPORTS, self._events.name) if (self.folder / name).exists()]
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
            request, folder = Request(**facts["request"]), self.folder.absolute()
            if facts.get("format") != 1:
                return request.moved(Path(facts["folder"]), folder)
        except (KeyError, TypeError):
            raise FileError(self._file, "is damaged; count again with --study") from None
        if request.scene.is_empty:
            request = replace(request, lines=study_format_1.proposed_lines(self.folder))
        return request.moved(study_format_1.former_folder(request.scene_path, folder), folder)

    @property
    def revision(self) -> str:
        """It changes whenever the exports do. It is empty at format 1."""
        return str(self._facts().get("revision", ""))

    @property
    def shapes(self) -> list[Shape]:
        """There are none before the first count. Without them, corrections know lines and legs by their names."""
        facts = self._facts()
        with suppress(TallycamError, KeyError, TypeError):
            if facts.get("format") == 1:
                return identified(self.request.scene, [])
            return [Shape(**shape) for shape in facts["shapes"]]
        return []

    @property
    def events(self) -> list[PublishedEvent]:
        """Those of its exports, or none if they are lost."""
        with suppress(TallycamError, OSError, ValueError, TypeError):
            if self._facts().get("format") == 1:
                return study_format_1.read_events(self.folder, self.request.scene)
            rows = json.loads(self._events.read_bytes())
            return [PublishedEvent(event_id, Moment(*moment), *rest) for event_id, moment, *rest in rows]
        return []

    @property
    def corrections(self) -> list[Correction]:
        with blaming(self._log, "read"):
            lines = self._log.read_bytes().splitlines() if self._log.exists() else []
        last_count = cache(lambda: (self.shapes, self.events))
        log = []
        for number, line in enumerate(lines, start=1):
            try:
                if line.strip():
                    entry = dict(json.loads(line))
                    is_old = study_format_1.is_format_1(entry)
                    log.append(study_format_1.upgraded(entry, *last_count()) if is_old else Correction(**entry))
            except (ValueError, TypeError):
                raise FileError(self._log, f"line {number} is damaged; mend it or take it out") from None
        return log

    def save(
        self,
        request: Request,
        log: Sequence[Correction],
        shapes: Sequence[Shape],
        events: Sequence[PublishedEvent],
        export: Callable[[Path], list[Path]],
    ) -> list[Path]:
        """In its `turn`. The study changes only once `export` has filled a folder, so a full disk changes nothing."""
        self._facts()  # A newer version's study is not written over.
        drafts = self.folder / _DRAFTS
        shutil.rmtree(drafts, ignore_errors=True)  # left by a count that was killed
        try:
            exports = [path.name for path in export(drafts)]
            with blaming(self.folder, "written"):
                facts = {"format": _FORMAT, "revision": secrets.token_hex(6), "folder": str(self.folder.absolute())}
                facts |= {"request": asdict(request), "shapes": list(map(asdict, shapes))}
                (drafts / self._file.name).write_text(json.dumps(facts, indent=1))
                (drafts / self._events.name).write_text(json.dumps(events))
                (drafts / self._log.name).write_text(log_text(log))
                # The log comes last: a correction that failed may be made again, and must not then stand twice.
                for name in [self._file.name, self._events.name, *exports, *[self._log.name] * bool(log)]:
                    with replacing(self.folder / name) as draft:
                        shutil.move(drafts / name, draft)
                # An earlier scene's files must not be taken for this count's.
                for stale in [
                    *(self.folder / name for name in {*_EXPORTS} - {*exports}),
                    *self.folder.glob(DRAFTS),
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
        if facts.get("format", _FORMAT) not in (1, _FORMAT):
            raise FileError(self._file, "was written by a newer Tallycam; upgrade to open it")
        return facts
