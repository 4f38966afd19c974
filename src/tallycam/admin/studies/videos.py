"""A study's videos. They arrive in pieces, straight onto the disk, and an upload that broke off goes on."""

import shutil
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fastapi import HTTPException
from filelock import FileLock, Timeout
from sqlalchemy import update
from starlette.concurrency import run_in_threadpool

from tallycam.admin.studies.catalogue import SiteStudy, StudyVideo, change_inputs, read_studies
from tallycam.errors import FileError, TallycamError, file_errors
from tallycam.media.sources import is_preview, list_folder
from tallycam.messages import Message
from tallycam.progress import ignore_progress
from tallycam.store.site import Site
from tallycam.store.web_tables import studies
from tallycam.traffic.tracks.road_video import open_road_video
from tallycam.web.transfers import check_upload_name

MAX_VIDEO_BYTES = 64 * 2**30
MAX_VIDEOS = 2000
_SPARE_BYTES = 2**30  # The register shares the disk, and must always be able to write.


def list_partial_uploads(study: SiteStudy) -> list[dict[str, int | str]]:
    return [
        {"name": path.name, "size": int(path.parent.name), "received": path.stat().st_size}
        for path in study.folder.glob("partial/*/[!.]*")
    ]


async def receive(site: Site, study: SiteStudy, name: str, size: int, offset: int, body: AsyncIterator[bytes]) -> int:
    """Store the piece of a file of `size` bytes that begins at `offset`. Returns how much of it is now here."""
    part = study.folder / "partial" / str(size) / check_upload_name(name)
    if any(video.name == name for video in study.videos):
        raise HTTPException(409, f"The study already has a video called {name}. Remove that first, or rename this.")
    if is_preview(part):
        raise TallycamError(
            f"{name} is the camera's small preview of a recording, and was left out. Its MP4 is enough."
        )
    if len(study.videos) >= MAX_VIDEOS:
        raise TallycamError(f"A study holds {MAX_VIDEOS:,} videos at most.")
    if shutil.disk_usage(site.folder).free < size - offset + _SPARE_BYTES:
        raise HTTPException(507, f"The server's disk has no room for {name}.")
    try:
        with file_errors(study.video_folder / name, "stored"):
            part.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(part.with_name(f".{name}.lock"), timeout=0), part.open("ab") as file:
                if offset > file.tell():
                    raise HTTPException(409, f"Only {file.tell()} bytes of {name} have arrived; go on from there.")
                file.truncate(offset)
                async for piece in body:
                    if (offset := offset + len(piece)) > size:
                        raise HTTPException(413, f"{name} is larger than the {size} bytes that were announced.")
                    await run_in_threadpool(file.write, piece)
    except FileError as error:
        if isinstance(error.__cause__, Timeout):
            raise HTTPException(409, f"{name} is being uploaded already.") from None
        raise
    if offset == size:
        await run_in_threadpool(add_uploaded_video, site, study, part)
    return offset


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
    present = {}
    for path, video in zip(study.video_paths, study.videos, strict=True):
        if video.rate is None:
            with suppress(FileError):  # The count will say what is wrong with it.
                present[video.name] = _read_metadata(path)
    if not present:
        return study
    with site.writing() as db:
        for stored in read_studies(db, site, studies.c.id == study.id):
            study = replace(stored, videos=[present.get(video.name, video) for video in stored.videos])
            facts = [video.model_dump(mode="json") for video in study.videos]
            db.execute(update(studies).filter_by(id=study.id).values(videos=facts))
    return study


def add_uploaded_video(site: Site, study: SiteStudy, part: Path) -> None:
    try:
        facts = _read_metadata(part)

        def add(videos: list[StudyVideo]) -> list[StudyVideo]:
            if videos and ((first := videos[0]).width, first.height) != (facts.width, facts.height):
                reason = (
                    f"is not {first.width} x {first.height} pixels as {first.name} is; each camera needs its own study"
                )
                raise FileError(part, reason)
            study.video_folder.mkdir(exist_ok=True)
            part.replace(study.video_folder / part.name)
            return [*videos, facts]

        _change_videos(site, study, add)
    except FileError as error:
        raise TallycamError(Message(f"{part.name}: ", error.reason)) from error
    finally:
        part.unlink(missing_ok=True)


def remove_video(site: Site, study: SiteStudy, name: str) -> list[str]:
    """Or what has arrived of it. Returns a notice if the other videos' times have changed by it."""
    for part in study.folder.glob("partial/*/*"):
        if part.name == name:
            part.unlink(missing_ok=True)
    if any(video.name == name for video in study.videos):
        times = _start_times(study)
        after = _change_videos(site, study, lambda videos: [video for video in videos if video.name != name])
        (study.video_folder / name).unlink(missing_ok=True)
        if moved := [other for other, start in _start_times(after).items() if times.get(other) not in (None, start)]:
            return [
                f"{moved[0]} has no time of its own, and has lost the one that it had from {name}. Check the timeline."
            ]
    return []


def _start_times(study: SiteStudy) -> dict[str, str | None]:
    timeline = study.timeline()
    return {
        video.path.name: timeline.format_time(video.start_s) if timeline.origin else None for video in timeline.videos
    }


def _change_videos(site: Site, study: SiteStudy, change: Callable[[list[StudyVideo]], list[StudyVideo]]) -> SiteStudy:
    with site.writing() as db:  # Several may arrive at once.
        if not (found := read_studies(db, site, studies.c.id == study.id)):
            raise HTTPException(409, "The study has been deleted meanwhile, or given a video on another server.")
        by_name = {video.name: video for video in change(found[0].videos)}
        ordered = [by_name[path.name] for path in list_folder(study.video_folder) if path.name in by_name]
        options = found[0].options_for_videos(by_name).model_dump()
        change_inputs(db, found[0], videos=[video.model_dump(mode="json") for video in ordered], options=options)
        return next(iter(read_studies(db, site, studies.c.id == study.id)), study)
