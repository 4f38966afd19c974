"""Opening a study's last count again, with its corrections applied."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike

from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.progress import Progress, ignore_progress
from tallycam.traffic.audit.record import read_record
from tallycam.traffic.events.event import TrafficEvent
from tallycam.traffic.results.count import VideoCount
from tallycam.traffic.steps.count_cache import cache_count, read_cached_count
from tallycam.traffic.steps.count_tracks import apply_log, count_tracks
from tallycam.traffic.study.event_ids import keep_event_ids
from tallycam.traffic.study.exported_events import ExportedEvent, to_timeline_events
from tallycam.traffic.study.folder import Study
from tallycam.traffic.study.video_times import VideoIndex


@dataclass(frozen=True)
class LoadedStudy:
    count: VideoCount  # with the event ids of its exports, but perhaps without its notices
    # What the user saw in those exports, if the study must be saved again: its tracks or its format have changed.
    former_events: list[TrafficEvent] | None = None


def load_study(
    study: Study, site: str | PathLike[str] | None, progress: Progress = ignore_progress, *, stored_only: bool = False
) -> LoadedStudy:
    """Use the cached count if the log has only grown since, and otherwise count the tracks again."""
    history, count_id = study.history, study.count_id
    audit_record = read_record(study.folder)
    if cached := read_cached_count(study, site):
        known, later = history.corrections[: len(cached.corrections)], history.corrections[len(cached.corrections) :]
        is_same_log = [entry.key for entry in known] == [entry.key for entry in cached.corrections]
        if is_same_log and all(entry.count_id == count_id for entry in later):
            scene = replace(cached.scene, details=study.request.scene.details)
            count = replace(cached, scene=scene, corrections=history.corrections, audit_record=audit_record)
            return LoadedStudy(apply_log(count))
    # These load OpenVINO, which a correction of the cached count does not need.
    from tallycam.traffic.steps.merge import merge_tracks
    from tallycam.traffic.steps.plan import plan_count
    from tallycam.traffic.steps.track import track_videos

    plan = plan_count(study.request, site)
    footage = merge_tracks(plan, track_videos(plan, progress, stored_only=stored_only))
    rows, videos = study.events, VideoIndex(footage)
    _check_videos(rows, videos)
    count = replace(count_tracks(plan, footage, history), audit_record=audit_record)
    exported = to_timeline_events(rows, videos)
    if not (keep_ids(count, exported) and count_id and count_id == study.count_id):
        return LoadedStudy(count, exported)
    cache_count(count, study, site)
    return LoadedStudy(count)


def _check_videos(rows: Sequence[ExportedEvent], videos: VideoIndex) -> None:
    """Only a new count may leave out a video. A drive that is not plugged in must not lower the study's totals."""
    video_times = {(row.video_time.video, row.video_time.video_id): row.video_time for row in rows}.values()
    for video_time in video_times:
        may_be_renamed = not video_time.video_id and len(video_times) == 1
        if not (may_be_renamed or videos.has_video(video_time)):
            hint = Hint(
                cli="Put it back, or count again.",
                web="Choose “Save and count”.",
                python="Put it back, or count again.",
            )
            raise TallycamError(Message(f"The study's video {video_time.video} is missing or has changed.", hint))


def keep_ids(count: VideoCount, exported: list[TrafficEvent]) -> bool:
    """Give the events the ids that they were exported with, and return whether they are the same events."""
    before = [event.id for event in count.raw.events]
    is_same = keep_event_ids(count.raw.events, count.events, exported, count.footage.bounds.width)
    new_ids = dict(zip(before, (event.id for event in count.raw.events), strict=True))
    count.matches = {number: [new_ids.get(old, old) for old in ids] for number, ids in count.matches.items()}
    return is_same
