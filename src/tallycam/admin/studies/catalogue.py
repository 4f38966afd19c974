"""The site's studies: a row each, and a folder with the videos, the scene and the results."""

import shutil
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import tomli_w
from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, delete, select, update

from tallycam.admin.detectors import check_site_detector
from tallycam.attendance.policy import read_policy
from tallycam.boxes import Region
from tallycam.clock import parse_datetime, parse_zone_or_local
from tallycam.errors import FileError, NotFoundError, TallycamError, file_errors
from tallycam.store.changes import changing
from tallycam.store.rows import add_row, now
from tallycam.store.site import Site
from tallycam.store.web_tables import studies
from tallycam.text import clean_code
from tallycam.traffic.events.intervals import parse_length_s
from tallycam.traffic.scene.file import parse_scene
from tallycam.traffic.steps.count_cache import forget_count
from tallycam.traffic.study.folder import Study
from tallycam.traffic.tracks.cache import delete_tracks
from tallycam.traffic.tracks.road_video import check_fps
from tallycam.traffic.tracks.timeline import Timeline, build_timeline

StudyState = Literal["draft", "queued", "running", "done", "failed"]
ACTIVE_STATES = ("queued", "running")


class StudyOptions(BaseModel):
    start: str | None = None  # where the videos' names and metadata do not say
    start_video: str | None = None  # the one that starts then; by default the first
    zone: str | None = None
    fps: float | None = None  # where the videos state no rate, or a wrong one
    interval: str = "15m"
    detector: str | None = None
    follow: bool = True  # whether the lines follow the road if the camera moves

    def check(self, site_folder: Path) -> None:
        zone = parse_zone_or_local(self.zone)
        parse_length_s(self.interval, "interval")
        check_fps(self.fps)
        if self.start:
            parse_datetime(self.start, zone)
        check_site_detector(self.detector, site_folder)


class StudyVideo(BaseModel):
    name: str
    size: int
    width: int
    height: int
    duration_s: float | None
    taken_at: datetime | None
    rate: float | None = None  # as it is read unless another is given
    states_rate: bool = True

    def length_s(self, fps: float | None) -> float:
        """0 if it is not known."""
        return (self.duration_s or 0) * (self.rate / fps if self.rate and fps else 1)


@dataclass(frozen=True)
class _DatedVideo:
    path: Path
    taken_at: datetime | None


@dataclass(frozen=True)
class SiteStudy:
    id: int
    name: str
    made_by: str
    made_at: datetime
    videos: list[StudyVideo]  # in the natural order of their names
    scene: dict[str, Any]
    options: StudyOptions
    state: StudyState
    changed_at: datetime
    error: str | None
    site_folder: Path
    site_zone: str

    @property
    def folder(self) -> Path:
        return self.site_folder / "studies" / str(self.id)

    @property
    def video_folder(self) -> Path:
        return self.folder / "videos"

    @property
    def video_paths(self) -> list[Path]:
        return [self.video_folder / video.name for video in self.videos]

    @property
    def scene_path(self) -> Path:
        return self.folder / "scene.toml"

    @property
    def results_folder(self) -> Path:
        """The same as `tallycam count --study` writes."""
        return self.folder / "results"

    @property
    def view_path(self) -> Path:
        return self.folder / "view.json"

    @property
    def view_events_path(self) -> Path:
        return self.folder / "view-events.json"

    @property
    def draft_path(self) -> Path:
        return self.folder / "draft.json"

    @property
    def zone(self) -> str:
        return self.options.zone or self.scene.get("zone") or self.site_zone

    @property
    def lacks_rate(self) -> bool:
        return not (self.options.fps or all(video.states_rate for video in self.videos))

    def strip_path(self, strip: int, row: int) -> Path:
        return self.folder / "strips" / f"{strip}-{row}.jpg"

    def timeline(self) -> Timeline:
        zone = parse_zone_or_local(self.zone)
        start = parse_datetime(self.options.start, zone) if self.options.start and self.videos else None
        dated_videos = [
            _DatedVideo(path, video.taken_at) for path, video in zip(self.video_paths, self.videos, strict=True)
        ]
        lengths_s = [video.length_s(self.options.fps) for video in self.videos]
        return build_timeline(dated_videos, lengths_s, start, zone, start_video=self.options.start_video)

    def validate_options(self, options: StudyOptions) -> StudyOptions:
        """A start that is sent again without its video stays with the video that it was given for."""
        options.check(self.site_folder)
        if options.start_video not in (None, *(video.name for video in self.videos)):
            raise TallycamError(f"The study has no video called {options.start_video}.")
        stored_start_video = self.options.start_video if options.start == self.options.start else None
        return options.model_copy(update={"start_video": options.start and (options.start_video or stored_start_video)})

    def options_for_videos(self, names: Collection[str]) -> StudyOptions:
        """The options once the study has only these videos. A typed start time must not pass to another video."""
        if not (self.options.start and self.videos):
            return self.options
        timeline = self.timeline()
        start_video = self.options.start_video or timeline.videos[0].path.name
        if start_video in names:
            return self.options.model_copy(update={"start_video": start_video})
        first_remaining = next((recording for recording in timeline.videos if recording.path.name in names), None)
        if first_remaining is None or not all(recording.duration_s for recording in timeline.videos):
            return self.options.model_copy(update={"start": None, "start_video": None})
        return self.options.model_copy(
            update={
                "start": timeline.format_time(first_remaining.start_s, "milliseconds"),
                "start_video": first_remaining.path.name,
            }
        )

    def scene_to_toml(self, scene: dict[str, Any]) -> str:
        """Check that the scene can be counted on these videos, and return the text of its file."""
        if "reference" in scene:
            raise TallycamError("A scene here is drawn on the study's first frame, and names no reference picture.")
        if not self.videos:
            raise TallycamError("Upload a video first.")
        if not any(scene.get(kind) for kind in ("lines", "legs", "zones")):
            raise TallycamError("There is nothing to count. Draw a line, a zone or two legs.")
        try:
            text = tomli_w.dumps(scene | {"name": self.name})
        except (TypeError, RecursionError):
            raise TallycamError("A scene holds only text, numbers, lists and tables.") from None
        try:
            parsed = parse_scene(text, self.scene_path)
        except FileError as error:  # The user drew this scene, and knows of no file.
            raise TallycamError(error.reason) from None
        parse_zone_or_local(parsed.time_zone)
        if parsed.details.logo:  # It would be read from the server's disk.
            raise TallycamError("A scene here names no logo. Upload the logo under “Report details”.")
        if shape := parsed.find_outside(Region(0, 0, self.videos[0].width, self.videos[0].height)):
            raise TallycamError(f"The {shape} is outside the picture.")
        return text


def read_studies(db: Connection, site: Site, *conditions: ColumnElement[bool]) -> list[SiteStudy]:
    """Where servers share a database, a study that has videos is listed only on the server that holds them."""
    site_studies, zone = [], read_policy(db).time_zone
    for row in db.execute(select(studies).where(*conditions).order_by(studies.c.changed_at)).mappings():
        parsed = {"videos": [StudyVideo(**video) for video in row["videos"]], "options": StudyOptions(**row["options"])}
        values: dict[str, Any] = {**row, **parsed}
        site_studies.append(SiteStudy(**values, site_folder=site.folder, site_zone=zone))
    return [
        study for study in site_studies if not (site.url and study.videos) or any(map(Path.exists, study.video_paths))
    ]


def list_studies(site: Site) -> list[SiteStudy]:
    """The most recently changed comes first."""
    with site.reading() as db:
        return read_studies(db, site)[::-1]


def find_study(site: Site, study_id: int) -> SiteStudy:
    with site.reading() as db:
        for study in read_studies(db, site, studies.c.id == study_id):
            return study
    raise NotFoundError("There is no such study.")


def add_study(site: Site, name: str, by: str) -> int:
    name = clean_code(name, "study's name")
    with changing(site, by) as change:
        change.log("study", f"{name} added")
        defaults: dict[str, object] = {"videos": [], "scene": {}, "options": {}, "state": "draft"}
        return add_row(change.db, studies, name=name, made_by=by, made_at=now(), changed_at=now(), **defaults)


def change_study(db: Connection, study: SiteStudy, state: StudyState, **values: object) -> None:
    """Save the values. A job that is counting the study becomes out of date, and will be stopped."""
    db.execute(update(studies).filter_by(id=study.id).values(state=state, changed_at=now(), error=None, **values))


def change_inputs(db: Connection, study: SiteStudy, **values: object) -> None:
    """Save new videos or options. The results become out of date, and a count that is under way starts again."""
    change_study(db, study, "queued" if study.state in ACTIVE_STATES else "draft", **values)


def change_options(site: Site, study: SiteStudy, options: StudyOptions) -> None:
    if (options := study.validate_options(options)) != study.options:
        with site.writing() as db:
            change_inputs(db, study, options=options.model_dump())


def remove_study(site: Site, study: SiteStudy, by: str) -> None:
    with changing(site, by) as change:
        change.db.execute(delete(studies).filter_by(id=study.id))
        change.log("study", f"{study.name} deleted")
    forget_count(Study(study.results_folder), site.folder)
    for video in study.videos:
        delete_tracks(site.folder, study.video_folder / video.name)
    if study.folder.exists():
        with file_errors(study.folder, "deleted"):
            shutil.rmtree(study.folder)
