"""Step 2: track the segments that are not stored yet, on this machine or on a cluster, and store each as it ends."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.progress import Notify, Progress, ignore_notice
from tallycam.traffic.steps.first_minute import report_first_minute
from tallycam.traffic.steps.plan import CountPlan
from tallycam.traffic.tracks.cache import TrackedVideo
from tallycam.traffic.tracks.jobs import SEGMENT_S, FinishedSegment, TrackingJob, run_locally

_LONG_WORK_S = 1.5 * SEGMENT_S  # Less video than this is counted almost as soon as its first minute is checked.
_FRESH_HINT = Hint(cli="--fresh detects again.", python="`fresh=True` detects again.")
TRACKS_NOT_STORED = Message(
    "These videos' tracks are not stored.",
    Hint(
        web="Choose “Save and count” first; any corrections are kept.",
        python="Count them again first, or leave out `stored_only`.",
    ),
)


def track_videos(
    plan: CountPlan,
    progress: Progress,
    notify: Notify = ignore_notice,
    *,
    cluster: str | None = None,
    stored_only: bool = False,
) -> dict[Path, TrackedVideo]:
    """Return each video's stored segments. A long count reports its first minute's flags as soon as it can."""
    if stored_s := sum(cache.stored_s for cache in plan.caches.values()):
        notify(Message(f"Used stored tracks for {timedelta(seconds=round(stored_s))} of video.", _FRESH_HINT))
    jobs = [job for cache in plan.caches.values() for job in cache.missing_jobs()]
    if plan.first_minute_only:
        jobs = [replace(job, stop=1) for job in jobs if job.first == 0]
    if jobs and stored_only:
        raise TallycamError(TRACKS_NOT_STORED)

    is_long = not plan.first_minute_only and sum(job.length_s for job in jobs) > _LONG_WORK_S
    is_report_due = is_long and not report_first_minute(plan, notify)
    with closing(_run_jobs(jobs, plan, cluster, progress, notify)) as segments:
        for segment in segments:
            plan.caches[segment.path].store(segment.number, segment.content)
            is_report_due = is_report_due and not report_first_minute(plan, notify)

    if plan.first_minute_only and (first_minute := plan.first_cache.first_segment()):
        return {first_minute.video.path: first_minute}
    return {path: cache.whole_video() for path, cache in plan.caches.items()}


def _run_jobs(
    jobs: Sequence[TrackingJob], plan: CountPlan, cluster: str | None, progress: Progress, notify: Notify
) -> Generator[FinishedSegment, None, None]:
    if cluster is None or not jobs:
        return run_locally(jobs, plan.detector, progress)

    from tallycam.traffic.cluster.client import run_on_cluster
    from tallycam.traffic.cluster.worker import WorkerDetector

    request = plan.request
    if request.chunk_s % SEGMENT_S:
        notify("The length of a chunk is rounded up to whole minutes, at which the tracker always starts afresh.")
    chunks = [chunk for job in jobs for chunk in job.split(request.chunk_s)]
    detector = WorkerDetector.from_detector(plan.detector, request.detector, request.device)
    return run_on_cluster(cluster, chunks, detector, progress, notify)
