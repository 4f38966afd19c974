"""Counting traffic in videos: plan, track, merge, count and export."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from os import PathLike
from pathlib import Path
from typing import Any

from tallycam.errors import TallycamError
from tallycam.media.sources import Paths, as_paths
from tallycam.messages import Hint, Message
from tallycam.objects.methods import resolve_detector_path
from tallycam.progress import Notify, Progress, ignore_notice, ignore_progress
from tallycam.settings import DEFAULT_DEVICE
from tallycam.traffic.events.intervals import parse_length_s
from tallycam.traffic.results.count import VideoCount
from tallycam.traffic.scene.file import read_scene_text
from tallycam.traffic.scene.scene import Line, LineLike, format_line
from tallycam.traffic.steps.count_tracks import count_tracks
from tallycam.traffic.steps.export import check_outputs, export_count
from tallycam.traffic.steps.merge import merge_tracks
from tallycam.traffic.steps.plan import plan_count
from tallycam.traffic.steps.track import track_videos
from tallycam.traffic.study.details import prepare_details
from tallycam.traffic.study.folder import CountRequest
from tallycam.traffic.tracks.road_video import check_fps

PathLikeOrNone = str | PathLike[str] | None


def count(
    videos: Paths,
    lines: Iterable[LineLike] = (),
    *,
    scene: PathLikeOrNone = None,
    study: PathLikeOrNone = None,
    out: PathLikeOrNone = None,
    details: Mapping[str, Any] | None = None,
    start: datetime | str | None = None,
    start_video: str | None = None,
    zone: str | None = None,
    fps: float | None = None,
    interval: timedelta | str = "15m",
    chunk: timedelta | str = "5m",
    whole: bool = False,
    fresh: bool = False,
    follow: bool | None = None,
    check: bool = False,
    detector: PathLikeOrNone = None,
    association: str | None = None,
    appearance: bool | None = None,
    device: str = DEFAULT_DEVICE,
    cluster: str | None = None,
    site: PathLikeOrNone = None,
    progress: Progress = ignore_progress,
    notify: Notify = ignore_notice,
) -> VideoCount:
    """Count the `lines` and the `scene` in one camera's videos. With neither, a line is proposed across the main flow.

    Tracks are stored in the site, minute by minute, and used again unless `fresh` is set; `whole` tracks the whole
    picture, so that lines can later go anywhere. `study` is a folder for the exports and corrections, and `out` an
    annotated video. `notify` is given the timeline before tracking starts. A `cluster` is "local" or its head's
    address; its workers each take a `chunk` of video at a time, and neither changes the counts. `fps` is the true frame
    rate, for files that state none or a wrong one. `follow` keeps the lines on the road if the camera moves; by default
    only with a scene. `check` counts only the first minute, which a later count uses again. `start` is the time of
    the first video, or of the one called `start_video`. `details` are those of a scene's `[survey]` table, and
    replace them.
    """
    request = CountRequest(
        videos=[str(path.absolute()) for path in as_paths(videos)],
        lines=[format_line(line) for line in ([lines] if isinstance(lines, str | Line) else lines)],
        scene_path=None if scene is None else str(Path(scene).absolute()),
        scene_text=None if scene is None else read_scene_text(Path(scene)),
        start=start.isoformat() if isinstance(start, datetime) else start,
        start_video=start_video,
        zone=zone,
        fps=check_fps(fps),
        interval_s=parse_length_s(interval, "interval"),
        chunk_s=parse_length_s(chunk, "chunk"),
        whole=whole,
        follow=follow,
        detector=resolve_detector_path(detector, Path.cwd()),
        association=association,
        appearance=appearance,
        device=device,
    )
    if check and (study or out):
        raise TallycamError(
            Message(
                "A check counts only the first minute, and writes nothing.",
                Hint(cli="Leave out --study and --out.", python="Leave out `study` and `out`."),
            )
        )
    if cluster is not None:
        from tallycam.traffic.cluster.client import resolve_cluster

        cluster = resolve_cluster(cluster)
    outputs = check_outputs(request, study, out)
    request = prepare_details(request, outputs.study, details or {})

    plan = plan_count(request, site, notify, fresh=fresh, first_minute_only=check)
    tracked_videos = track_videos(plan, progress, notify, cluster=cluster)
    footage = merge_tracks(plan, tracked_videos)
    result = count_tracks(plan, footage, outputs.history)
    return export_count(result, request, outputs, progress, site)
