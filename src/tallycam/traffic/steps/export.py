"""Step 5: write the annotated video and the study's folder, if they were asked for."""

from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path

from tallycam.progress import Progress
from tallycam.traffic.audit.record import read_record
from tallycam.traffic.exports.annotated_video import check_video_output, write_annotated_videos
from tallycam.traffic.results.count import VideoCount
from tallycam.traffic.scene.scene import format_line
from tallycam.traffic.steps.count_cache import cache_count
from tallycam.traffic.steps.count_tracks import recount
from tallycam.traffic.study.exported_events import to_exported_events
from tallycam.traffic.study.folder import NO_HISTORY, CountRequest, Export, Study, StudyHistory
from tallycam.traffic.study.video_times import VideoIndex


@dataclass(frozen=True)
class CountOutputs:
    study: Study | None
    video: Path | None
    history: StudyHistory  # of the study, as it was when the count began


def check_outputs(
    request: CountRequest, study_folder: str | PathLike[str] | None, video: str | PathLike[str] | None
) -> CountOutputs:
    """Refuse a folder or a file that cannot be written, before any long work."""
    study = None if study_folder is None else Study(Path(study_folder))
    if study:
        study.check_usable()
        read_record(study.folder)
    if video is not None:
        check_video_output(Path(video), list(map(Path, request.videos)))
    return CountOutputs(study, None if video is None else Path(video), study.history if study else NO_HISTORY)


def export_count(
    count: VideoCount,
    request: CountRequest,
    outputs: CountOutputs,
    progress: Progress,
    site: str | PathLike[str] | None,
) -> VideoCount:
    """Return the count as it was written, with the paths of its files."""
    if outputs.video:
        count.videos = write_annotated_videos(count, outputs.video, progress)
    if study := outputs.study:
        with study.lock():
            if (history := study.history) != outputs.history:  # Someone changed the study while this was counting.
                count = recount(replace(count, corrections=history.corrections, shapes=history.shapes))
            if audit_record := read_record(study.folder):
                count = replace(count, audit_record=audit_record)
            save_study(count, request, study, site, partial(write_all_files, count))
    return count


def write_all_files(count: VideoCount, folder: Path) -> list[Path]:
    from tallycam.traffic.exports.write import write_exports  # Pages and workbooks are slow to load.

    return write_exports(count, folder)


def save_study(
    count: VideoCount, request: CountRequest, study: Study, site: str | PathLike[str] | None, export: Export
) -> None:
    """The caller must hold the study's lock."""
    # A later correction must count what the user saw, so the time zone and any proposed line are stored.
    zone = request.zone or count.scene.time_zone or getattr(count.footage.timeline.zone, "key", None)
    lines = [format_line(line) for line in count.scene.lines] if request.scene.is_empty else request.lines
    videos = VideoIndex(count.footage)
    log = [
        replace(correction, **videos.add_video_id(correction.video_time)._asdict()) for correction in count.corrections
    ]
    count.files = study.save(
        replace(request, zone=zone, lines=lines),
        log,
        count.shapes,
        to_exported_events(count.events, videos),
        export,
    )
    cache_count(count, study, site)
