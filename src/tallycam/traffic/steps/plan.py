"""Step 1: open the videos, put them in order, load the detector and find the tracks that are already stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from os import PathLike
from pathlib import Path

from tallycam.boxes import Pixels, Region
from tallycam.clock import parse_datetime, parse_zone_or_local
from tallycam.errors import FileError, TallycamError
from tallycam.media.frame import Frame, MediaSource, resize
from tallycam.media.sources import open_each
from tallycam.nets.assets import model_hashes
from tallycam.objects.methods import load_road_detector
from tallycam.progress import Notify, ignore_notice
from tallycam.store.site_zone import read_site_zone
from tallycam.tracking.detector import Detector
from tallycam.tracking.tracker import AssociationOptions
from tallycam.traffic.scene.scene import Scene
from tallycam.traffic.study.folder import CountRequest
from tallycam.traffic.tracks.cache import TrackCache, TrackCacheFolder
from tallycam.traffic.tracks.jobs import TrackingJob
from tallycam.traffic.tracks.registration import make_thumbnail
from tallycam.traffic.tracks.road_video import RoadVideo
from tallycam.traffic.tracks.timeline import Timeline, build_timeline

_MAX_ASPECT_ERROR = 0.02


@dataclass(frozen=True)
class CountPlan:
    """Everything that is decided before any video is tracked."""

    request: CountRequest
    scene: Scene
    videos: list[RoadVideo]  # the readable ones, in the order of the request
    start: datetime | None  # the time that the user gave
    timeline: Timeline  # from the lengths that the files declare, which tracking may correct
    reference: Pixels | None  # a thumbnail of the picture that the scene was drawn on
    stabilise: bool
    detector: Detector
    model_hashes: dict[str, str]
    caches: dict[Path, TrackCache]  # for each video to track, with the earliest first
    first_minute_only: bool

    @property
    def first_cache(self) -> TrackCache:
        return next(iter(self.caches.values()))


def plan_count(
    request: CountRequest,
    site: str | PathLike[str] | None,
    notify: Notify = ignore_notice,
    *,
    fresh: bool = False,
    first_minute_only: bool = False,
) -> CountPlan:
    """Check the request against its videos, and give `notify` the timeline. `fresh` discards the stored tracks."""
    scene = request.scene
    zone = parse_zone_or_local(request.zone or scene.time_zone or read_site_zone(site))
    start = None if request.start is None else parse_datetime(request.start, zone)
    association, cache_folder = AssociationOptions(request.association, request.appearance), TrackCacheFolder(site)
    videos, unreadable = _open_videos(request, cache_folder)
    bounds = check_picture_size(videos, scene)
    reference = _read_reference(scene.reference, bounds) if scene.reference else None
    durations_s = [video.duration_s or 0 for video in videos]
    timeline = build_timeline(videos, durations_s, start, zone, unreadable, request.start_video)
    for text in timeline.describe():
        notify(text)

    detector = load_road_detector(request.detector, request.device, None if site is None else Path(site))
    hashes = model_hashes(detector.models)
    stabilise = request.scene_text is not None if request.follow is None else request.follow
    region = bounds if request.whole else scene.tracking_region(bounds)
    first = next(video for video in videos if video.path == timeline.videos[0].path)
    to_track = [first] if first_minute_only else sorted(videos, key=lambda video: video is not first)
    detector_key = (detector.name, hashes, request.device.upper())
    caches = {
        video.path: cache_folder.open_cache(TrackingJob(video, region, association, stabilise), detector_key, fresh)
        for video in to_track
    }
    return CountPlan(
        request, scene, videos, start, timeline, reference, stabilise, detector, hashes, caches, first_minute_only
    )


def check_picture_size(videos: Sequence[RoadVideo | MediaSource], scene: Scene) -> Region:
    """Return the picture's bounds. All videos must share them, and the scene must lie within them."""
    first = videos[0]
    size = f"{first.bounds.width} x {first.bounds.height} pixels"
    for video in videos:
        if video.bounds != first.bounds:
            raise FileError(video.path, f"is not {size} as {first.path.name} is; count each camera's videos apart")
    if shape := scene.find_outside(first.bounds):
        raise FileError(first.path, f"the {shape} is outside its picture, which is {size}")
    return first.bounds


def _open_videos(request: CountRequest, cache_folder: TrackCacheFolder) -> tuple[list[RoadVideo], list[FileError]]:
    unreadable: list[FileError] = []
    videos = list(open_each(request.videos, lambda path: cache_folder.read_video(path, request.fps), unreadable))
    for video in videos:
        video.check_rate()
    if request.start_video not in (None, *(video.path.name for video in videos)):
        raise TallycamError(f"The start time belongs to {request.start_video}, which is missing or unreadable.")
    return videos, unreadable


def _read_reference(path: Path, bounds: Region) -> Pixels:
    from tallycam.media.photo import read_photo  # Pillow is slow to load, and few scenes have a reference.

    frame = read_photo(path).frame
    if abs(frame.bounds.width * bounds.height / (frame.bounds.height * bounds.width) - 1) > _MAX_ASPECT_ERROR:
        raise FileError(path, f"is not a frame of this video, which is {bounds.width} x {bounds.height} pixels")
    return make_thumbnail(Frame(resize(frame.pixels, bounds.width, bounds.height)))
