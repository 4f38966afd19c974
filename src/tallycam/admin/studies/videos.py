"""Adding videos to a study and removing them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sqlalchemy import update

from tallycam.admin.studies.catalogue import SiteStudy, StudyVideo, change_inputs, read_studies
from tallycam.errors import ConflictError, FileError, TallycamError
from tallycam.media.sources import is_preview, list_folder
from tallycam.messages import Message
from tallycam.progress import ignore_progress
from tallycam.store.site import Site
from tallycam.store.web_tables import studies
from tallycam.traffic.tracks.cache import delete_tracks
from tallycam.traffic.tracks.road_video import open_road_video

MAX_VIDEO_BYTES = 64 * 2**30
MAX_VIDEOS = 2000


def list_partial_uploads(study: SiteStudy) -> list[dict[str, int | str]]:
    return [
        {"name": path.name, "size": int(path.parent.name), "received": path.stat().st_size}
        for path in study.folder.glob("partial/*/[!.]*")
    ]


def check_new_video(study: SiteStudy, name: str) -> None:
    if any(video.name == name for video in study.videos):
        raise ConflictError(f"The study already has a video called {name}. Remove that first, or rename this.")
    if is_preview(Path(name)):
        raise TallycamError(
            f"{name} is the camera's small preview of a recording, and was left out. Its MP4 is enough."
        )
    if len(study.videos) >= MAX_VIDEOS:
        raise TallycamError(f"A study holds {MAX_VIDEOS:,} videos at most.")


def partial_upload_path(study: SiteStudy, name: str, size: int) -> Path:
    return study.folder / "partial" / str(size) / name


def _read_metadata(path: Path) -> StudyVideo:
    video = open_road_video(path, ignore_progress)
    return StudyVideo(
        name=path.name,
        size=path.stat().st_size,
        width=video.bounds.width,
        height=video.bounds.height,
        duration_s=video.duration_s,
        taken_at=video.taken_at,
        rate=video.rate,
        states_rate=video.states_rate,
    )


def refresh_video_metadata(site: Site, study: SiteStudy) -> SiteStudy:
    """The first release stored no rates, and shifted some cameras' times. Its videos are read again, once."""
    metadata_by_name = {}
    for path, video in zip(study.video_paths, study.videos, strict=True):
        if video.rate is None:
            with suppress(FileError):  # The count will say what is wrong with it.
                metadata_by_name[video.name] = _read_metadata(path)
    if not metadata_by_name:
        return study
    with site.writing() as db:
        for stored in read_studies(db, site, studies.c.id == study.id):
            study = replace(stored, videos=[metadata_by_name.get(video.name, video) for video in stored.videos])
            metadata = [video.model_dump(mode="json") for video in study.videos]
            db.execute(update(studies).filter_by(id=study.id).values(videos=metadata))
    return study


def add_uploaded_video(site: Site, study: SiteStudy, upload_path: Path) -> None:
    try:
        metadata = _read_metadata(upload_path)

        def add(videos: list[StudyVideo]) -> list[StudyVideo]:
            if videos and ((first := videos[0]).width, first.height) != (metadata.width, metadata.height):
                reason = (
                    f"is not {first.width} x {first.height} pixels as {first.name} is; each camera needs its own study"
                )
                raise FileError(upload_path, reason)
            study.video_folder.mkdir(exist_ok=True)
            upload_path.replace(study.video_folder / upload_path.name)
            return [*videos, metadata]

        _change_videos(site, study, add)
    except FileError as error:
        raise TallycamError(Message(f"{upload_path.name}: ", error.reason)) from error
    finally:
        upload_path.unlink(missing_ok=True)


def remove_video(site: Site, study: SiteStudy, name: str) -> list[str]:
    """Remove a video or its partial upload. Returns a notice if that changes another video's start time."""
    for upload_path in study.folder.glob("partial/*/*"):
        if upload_path.name == name:
            upload_path.unlink(missing_ok=True)
    if any(video.name == name for video in study.videos):
        times = _start_times(study)
        updated_study = _change_videos(site, study, lambda videos: [video for video in videos if video.name != name])
        delete_tracks(site.folder, study.video_folder / name)
        (study.video_folder / name).unlink(missing_ok=True)
        if retimed_names := [
            other for other, start in _start_times(updated_study).items() if times.get(other) not in (None, start)
        ]:
            first = retimed_names[0]
            return [
                f"{first} has no time of its own, and has lost the one that it had from {name}. Check the timeline."
            ]
    return []


def _start_times(study: SiteStudy) -> dict[str, str | None]:
    timeline = study.timeline()
    return {
        video.path.name: timeline.format_time(video.start_s) if timeline.origin else None for video in timeline.videos
    }


def _change_videos(site: Site, study: SiteStudy, change: Callable[[list[StudyVideo]], list[StudyVideo]]) -> SiteStudy:
    with site.writing() as db:  # Several may arrive at once.
        if not (stored := read_studies(db, site, studies.c.id == study.id)):
            raise ConflictError("The study has been deleted meanwhile, or given a video on another server.")
        by_name = {video.name: video for video in change(stored[0].videos)}
        ordered_videos = [by_name[path.name] for path in list_folder(study.video_folder) if path.name in by_name]
        options = stored[0].options_for_videos(by_name).model_dump()
        change_inputs(
            db, stored[0], videos=[video.model_dump(mode="json") for video in ordered_videos], options=options
        )
        return next(iter(read_studies(db, site, studies.c.id == study.id)), study)
