"""Step 3: place the tracked videos on one timeline and in one view of the road."""

from collections.abc import Mapping
from pathlib import Path

from tallycam.traffic.steps.plan import CountPlan
from tallycam.traffic.tracks.cache import TrackedVideo
from tallycam.traffic.tracks.merge import MergedTracks
from tallycam.traffic.tracks.timeline import build_timeline


def merge_tracks(plan: CountPlan, tracked_videos: Mapping[Path, TrackedVideo]) -> MergedTracks:
    """The timeline is built again, because only tracking shows how long each video really is."""
    videos = [video for video in plan.videos if video.path in tracked_videos]
    durations_s = [tracked_videos[video.path].duration_s for video in videos]
    # The user's start may be that of a video which is not among these.
    start = plan.timeline.origin if plan.start and len(videos) < len(plan.videos) else plan.start
    zone, unreadable = plan.timeline.zone, plan.timeline.unreadable
    timeline = build_timeline(videos, durations_s, start, zone, unreadable, plan.request.start_video)
    return MergedTracks(tracked_videos, timeline, plan.stabilise, plan.reference)
