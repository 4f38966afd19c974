"""A study's folder: what was asked for, the corrections, and the exports."""

import json
import secrets
import shutil
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from tallycam.errors import FileError, TallycamError, file_errors
from tallycam.files import DRAFT_PATTERN, atomic_write, check_output
from tallycam.messages import Hint, Message
from tallycam.traffic.scene.file import build_scene
from tallycam.traffic.scene.identity import SceneShape, identify_shapes
from tallycam.traffic.scene.scene import Line, Scene
from tallycam.traffic.study import format_1
from tallycam.traffic.study.correction_log import Correction, format_log
from tallycam.traffic.study.exported_events import ExportedEvent
from tallycam.traffic.study.moved_files import find_moved_file
from tallycam.traffic.study.video_times import VideoTime

_FORMAT = 2
_DRAFTS, _OUT_OF_DATE = ".drafts", "out-of-date"
_TABLES = (
    "flags",
    "totals",
    "intervals",
    "lanes",
    "turns",
    "movements",
    "zones",
    "queues",
    "banned_turns",
    "events",
    "timeline",
    "corrections",
    "peaks",
    "days",
    "crosswalks",
    "utdf",
)
_EXPORTS = ("report.html", "report.pdf", "study.xlsx", "utdf-notes.txt", *(f"{name}.csv" for name in _TABLES))
_UNWRITTEN = "report-not-written.txt"
_UNWRITTEN_TEXT = """This study has changed, so its report and tables were moved to the folder out-of-date.
To write them again, run: tallycam correct export FOLDER
"""

Export = Callable[[Path], list[Path]]
"""Writes some of a study's exports into a folder, and returns their paths."""


@dataclass(frozen=True)
class CountRequest:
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
    details: dict[str, Any] = field(default_factory=dict)  # those of the survey that replace the scene file's
    scene_logo: str = ""  # the picture that the scene file names, as a PNG in Base64

    @property
    def scene(self) -> Scene:
        """The scene with the `lines` in it. A line whose name is taken gets its number after the name."""
        scene, lines = build_scene(self.scene_text, self.scene_path, self.lines), list[Line]()
        for number, line in enumerate(scene.lines, start=1):
            is_taken = any(other.name == line.name for other in lines)
            lines.append(replace(line, name=f"{line.name} ({number})") if is_taken else line)
        details = scene.details.override({"logo": self.scene_logo} | self.details)
        return replace(scene, lines=tuple(lines), details=details)

    def relocate(self, old_folder: Path, new_folder: Path) -> "CountRequest":
        """Return the request with its paths updated, for a study folder that was moved, perhaps with its files."""
        if old_folder == new_folder:
            return self
        scene_path, detector = (
            path and find_moved_file(path, old_folder, new_folder) for path in (self.scene_path, self.detector)
        )
        videos = [find_moved_file(path, old_folder, new_folder) for path in self.videos]
        return replace(self, videos=videos, scene_path=scene_path, detector=detector)


class StudyHistory(NamedTuple):
    """What a new count takes over from the study's earlier ones."""

    corrections: Sequence[Correction]
    shapes: Sequence[SceneShape]  # the lines and legs that the study has had, by which corrections name them


NO_HISTORY = StudyHistory((), ())


class Study:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._file, self._log = folder / "study.json", folder / "corrections.jsonl"
        self._events = folder / "events.json"

    @property
    def exists(self) -> bool:
        return self._file.exists()

    def check_usable(self) -> None:
        """Refuse a folder that is not a study and holds a file that an export would replace."""
        check_output(self._file)
        existing = [name for name in (*_EXPORTS, self._events.name) if (self.folder / name).exists()]
        if existing and not self.exists and not self._log.exists():
            raise FileError(
                self.folder, f"is not a study, and its {existing[0]} would be replaced; choose another folder"
            )

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Hold this while changing the study, so that one person's correction never overwrites another's."""
        from filelock import FileLock

        if not self.folder.is_dir():
            raise self._not_a_study_error()
        check_output(self._file)
        with ExitStack() as stack:
            with file_errors(self.folder, "written"):
                stack.enter_context(FileLock(self.folder / ".lock"))
            yield

    @property
    def request(self) -> CountRequest:
        manifest = self._read_manifest()
        if not manifest:
            raise self._not_a_study_error()
        try:
            request, folder = CountRequest(**manifest["request"]), self.folder.absolute()
            if manifest.get("format") != 1:
                return request.relocate(Path(manifest["folder"]), folder)
        except (KeyError, TypeError):
            raise FileError(
                self._file,
                Message(
                    "is damaged",
                    Hint(
                        cli="Count again with --study", web="Choose “Save and count”", python="Count again with `study`"
                    ),
                ),
            ) from None
        if request.scene.is_empty:
            request = replace(request, lines=format_1.read_proposed_lines(self.folder))
        return request.relocate(format_1.guess_former_folder(request.scene_path, folder), folder)

    @property
    def history(self) -> StudyHistory:
        return StudyHistory(self.corrections, self.shapes)

    @property
    def count_id(self) -> str:
        """It changes whenever the events may have been numbered anew. It is empty at format 1."""
        return str(self._read_manifest().get("revision", ""))

    @property
    def revision(self) -> str:
        """It changes with every count, correction and change of the survey's details. It is empty at format 1."""
        with file_errors(self._log, "read"):
            count_id, log = self.count_id, self._log.read_bytes() if self._log.exists() else b""
        changes = [f"{zlib.crc32(log):x}" if log else "", self._read_manifest().get("details_revision")]
        return count_id and "_".join(filter(None, [count_id, *changes]))

    @property
    def exports(self) -> list[Path]:
        return [path for name in _EXPORTS if (path := self.folder / name).exists()]

    @property
    def has_exports(self) -> bool:
        """Whether all its files are written. Those that are there are always current."""
        return (self.folder / _EXPORTS[0]).exists() and not (self.folder / _UNWRITTEN).exists()

    @property
    def shapes(self) -> list[SceneShape]:
        """There are none before the first count. Without them, corrections know lines and legs by their names."""
        manifest = self._read_manifest()
        with suppress(TallycamError, KeyError, TypeError):
            if manifest.get("format") == 1:
                return identify_shapes(self.request.scene, [])
            return [SceneShape(**shape) for shape in manifest["shapes"]]
        return []

    @property
    def events(self) -> list[ExportedEvent]:
        """The events in its exports, or none if that file is lost."""
        with suppress(TallycamError, OSError, ValueError, TypeError):
            if self._read_manifest().get("format") == 1:
                return format_1.read_events(self.folder, self.request.scene)
            rows = json.loads(self._events.read_bytes())
            return [ExportedEvent(event_id, VideoTime(*video_time), *rest) for event_id, video_time, *rest in rows]
        return []

    @property
    def corrections(self) -> list[Correction]:
        with file_errors(self._log, "read"):
            lines = self._log.read_bytes().splitlines() if self._log.exists() else []
        last_count = cache(lambda: (self.shapes, self.events))
        log = []
        for number, line in enumerate(lines, start=1):
            try:
                if line.strip():
                    entry = dict(json.loads(line))
                    is_old = format_1.is_format_1(entry)
                    log.append(format_1.upgrade_correction(entry, *last_count()) if is_old else Correction(**entry))
            except (ValueError, TypeError):
                raise FileError(self._log, f"line {number} is damaged; repair it or remove it") from None
        return log

    def save(
        self,
        request: CountRequest,
        log: Sequence[Correction],
        shapes: Sequence[SceneShape],
        events: Sequence[ExportedEvent],
        export: Export,
    ) -> list[Path]:
        """Store a new count. Call this, like the next four methods, inside `lock`."""
        manifest = {"format": _FORMAT, "revision": secrets.token_hex(6), "folder": str(self.folder.absolute())}
        manifest |= {"request": asdict(request), "shapes": list(map(asdict, shapes))}
        records = {self._file: json.dumps(manifest, indent=1), self._events: json.dumps(events)}
        return self._replace_files(export, records | ({self._log: format_log(log)} if log else {}))

    def append(self, correction: Correction, export: Export) -> list[Path]:
        with file_errors(self._log, "read"):
            lines = self._log.read_text("utf-8").split("\n") if self._log.exists() else []
        earlier = "".join(f"{line}\n" for line in lines if line)
        return self._replace_files(export, {self._log: earlier + format_log([correction])})

    def save_details(self, details: dict[str, Any]) -> None:
        """The count and the numbers of its events stay as they are."""
        manifest = self._read_manifest()
        manifest |= {"request": manifest["request"] | {"details": details}, "details_revision": secrets.token_hex(3)}
        self._replace_files(lambda folder: [], {self._file: json.dumps(manifest, indent=1)})

    def write_exports(self, export: Export) -> list[Path]:
        return self._replace_files(export, {})

    def discard_exports(self) -> None:
        """Call this before a change that the exports would not show."""
        self._replace_files(lambda folder: [], {})

    def _replace_files(self, export: Export, records: dict[Path, str]) -> list[Path]:
        """Nothing changes until every new file is written, so a full disk loses nothing.

        Without a new report, the earlier exports are set aside, since the videos for new ones may be gone.
        """
        self._read_manifest()  # A newer version's study is not written over.
        drafts = self.folder / _DRAFTS
        shutil.rmtree(drafts, ignore_errors=True)  # left by a count that was killed
        try:
            with file_errors(self.folder, "written"):
                drafts.mkdir()
            exports = [path.name for path in export(drafts)]
            texts = {path.name: text for path, text in records.items()}
            if _EXPORTS[0] not in exports:
                texts[_UNWRITTEN] = _UNWRITTEN_TEXT
            with file_errors(self.folder, "written"):
                for name, text in texts.items():
                    (drafts / name).write_text(text, "utf-8")
            if _UNWRITTEN in texts:
                self._set_exports_aside()
            for stale in [*(self.folder / name for name in {*_EXPORTS} - {*exports}), *self.folder.glob(DRAFT_PATTERN)]:
                with file_errors(stale, "replaced"):
                    stale.unlink(missing_ok=True)
            with file_errors(self.folder, "written"):
                # The log is moved last, so that a correction which failed and is made again is not logged twice.
                for name in sorted([*texts, *exports], key=lambda name: name == self._log.name):
                    with atomic_write(self.folder / name) as draft:
                        shutil.move(drafts / name, draft)
                if _UNWRITTEN not in texts:
                    self._delete_out_of_date()
        except FileError as error:
            path = self.folder / error.path.name if error.path.parent == drafts else error.path
            raise FileError(path, error.reason) from error
        finally:
            shutil.rmtree(drafts, ignore_errors=True)
        return [self.folder / name for name in exports]

    def _set_exports_aside(self) -> None:
        for path in self.exports:
            with file_errors(path, "replaced"):
                (self.folder / _OUT_OF_DATE).mkdir(exist_ok=True)
                path.replace(self.folder / _OUT_OF_DATE / path.name)

    def _delete_out_of_date(self) -> None:
        (self.folder / _UNWRITTEN).unlink(missing_ok=True)
        with suppress(OSError):  # The user may have one of them open, or keep files of their own there.
            for name in _EXPORTS:
                (self.folder / _OUT_OF_DATE / name).unlink(missing_ok=True)
            (self.folder / _OUT_OF_DATE).rmdir()

    def _not_a_study_error(self) -> FileError:
        return FileError(
            self.folder,
            Message(
                "is not a study",
                Hint(
                    cli="`tallycam count --study FOLDER` makes one",
                    web="Choose “Save and count”",
                    python="`count` makes one, in the folder given as `study`",
                ),
            ),
        )

    def _read_manifest(self) -> dict[str, Any]:
        with file_errors(self._file, "read"):
            try:
                manifest = dict(json.loads(self._file.read_bytes())) if self._file.exists() else {}
            except (ValueError, TypeError):
                return {}
        if manifest.get("format", _FORMAT) not in (1, _FORMAT):
            raise FileError(self._file, "was written by a newer Tallycam; upgrade to open it")
        return manifest
