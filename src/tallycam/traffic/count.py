"""Counting: from videos and a scene to a result."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from os import PathLike
from pathlib import Path
from typing import Any

from tallycam.boxes import Pixels, Region
from tallycam.errors import FileError, TallycamError
from tallycam.media.frame import Frame, MediaSource, resize
from tallycam.media.sources import Paths, as_paths, open_each
from tallycam.messages import Hint, Message
from tallycam.nets.assets import model_hashes
from tallycam.objects.methods import load_road_detector, resolve_detector_path
from tallycam.objects.taught import check_taught_view
from tallycam.progress import Progress, ignore_progress
from tallycam.settings import DEFAULT_DEVICE
from tallycam.store.site_zone import read_site_zone
from tallycam.tracking.detector import Detector
from tallycam.tracking.track import Track
from tallycam.tracking.tracker import AssociationOptions
from tallycam.traffic.checks.checker import CountChecker, withhold_speeds
from tallycam.traffic.events.auto_line import propose_counting_line
from tallycam.traffic.events.extract import RawCount, extract_events
from tallycam.traffic.events.intervals import parse_length_s
from tallycam.traffic.exports import annotated_video
from tallycam.traffic.flags import WHOLE_PICTURE, Flag, FlagSpans
from tallycam.traffic.results.count import Count
from tallycam.traffic.scene.file import read_scene_text
from tallycam.traffic.scene.identity import SceneShape, identify_shapes
from tallycam.traffic.scene.scene import Line, LineLike, Scene, format_line
from tallycam.traffic.study.apply_corrections import CorrectionMatcher
from tallycam.traffic.study.correction_log import Correction, CorrectionStatus
from tallycam.traffic.study.exported_events import to_exported_events
from tallycam.traffic.study.folder import CountRequest, Study
from tallycam.traffic.study.video_times import VideoIndex
from tallycam.traffic.tracks.cache import TrackCache, TrackCacheFolder, TrackedVideo
from tallycam.traffic.tracks.jobs import SEGMENT_S, TrackingJob, run_locally
from tallycam.traffic.tracks.merge import MergedTracks, SegmentImages
from tallycam.traffic.tracks.registration import make_thumbnail
from tallycam.traffic.tracks.road_video import RoadVideo, check_fps
from tallycam.traffic.tracks.stabilise import FIXED_CAMERA, camera_displacement
from tallycam.traffic.tracks.timeline import build_timeline, moment_of, zone_named

PathLikeOrNone = str | PathLike[str] | None
Notify = Callable[[str], None]

_LONG_WORK_S = 1.5 * SEGMENT_S  # Less video than this is counted almost as soon as its first minute is checked.
_NOTED_MOVEMENT = 0.01  # in picture widths


def ignore_notice(text: str) -> None:
    """The default `Tell`: say nothing."""


def count(
    videos: Paths,
    lines: Iterable[LineLike] = (),
    *,
    scene: PathLikeOrNone = None,
    study: PathLikeOrNone = None,
    out: PathLikeOrNone = None,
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
) -> Count:
    """Count the `lines` and the `scene` in one camera's videos. With neither, a line is proposed across the main flow.

    Tracks are stored in the site, minute by minute, and used again unless `fresh` is set; `whole` tracks the whole
    picture, so that lines can later go anywhere. `study` is a folder for the exports and corrections, and `out` an
    annotated video. `tell` is given the timeline before the counting starts. A `cluster` is "local" or its head's
    address; its workers each take a `chunk` of video at a time, and neither changes the counts. `fps` is the true frame
    rate, for files that state none or a wrong one. `follow` keeps the lines on the road if the camera moves; by default
    only with a scene. `check` counts only the first minute, which a later count uses again. `start` is the time of
    the first video, or of the one called `start_video`.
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
    folder = None if study is None else Study(Path(study))
    if folder:
        folder.check_usable()
    if out is not None:
        annotated_video.check_video_output(Path(out), as_paths(videos))
    log, shapes = (folder.corrections, folder.shapes) if folder else ([], [])
    result = count_request(
        request, log, site, progress, notify, shapes=shapes, fresh=fresh, check=check, cluster=cluster
    )
    if out is not None:
        result.videos = annotated_video.write_annotated_videos(result, Path(out), progress)
    if folder:
        with folder.lock():
            if (folder.corrections, folder.shapes) != (log, shapes):  # Someone changed it while this was counting.
                result = recount(replace(result, shapes=folder.shapes), folder.corrections)
            save_study(result, request, folder, progress)
    return result


def count_request(
    request: CountRequest,
    log: Sequence[Correction],
    site: PathLikeOrNone,
    progress: Progress,
    notify: Notify,
    *,
    shapes: Sequence[SceneShape] = (),
    fresh: bool = False,
    check: bool = False,
    cluster: str | None = None,
) -> Count:
    """`shapes` are the lines and legs that the study has had, by which its `log` of corrections names them."""
    scene, failures = request.scene, list[FileError]()
    zone = zone_named(request.zone or scene.time_zone or read_site_zone(site))
    start = None if request.start is None else moment_of(request.start, zone)
    pairing, store = AssociationOptions(request.association, request.appearance), TrackCacheFolder(site)
    videos = list(open_each(request.videos, lambda path: store.read_video(path, request.fps), failures))
    for video in videos:
        video.check_rate()
    if request.start_video not in (None, *(video.path.name for video in videos)):
        raise TallycamError(f"The start is that of {request.start_video}, which is not among the readable videos.")
    bounds = common_bounds(videos, scene)
    reference = _reference(scene.reference, bounds) if scene.reference else None
    planned = build_timeline(
        videos, [video.duration_s or 0 for video in videos], start, zone, failures, request.start_video
    )
    for text in planned.describe():
        notify(text)

    detector = load_road_detector(request.detector, request.device, None if site is None else Path(site))
    models = model_hashes(detector.models)
    register = request.scene_text is not None if request.follow is None else request.follow
    region = bounds if request.whole else scene.tracking_region(bounds)
    method = (detector.name, models, request.device.upper())
    first = next(video for video in videos if video.path == planned.videos[0].path)
    in_order = [first] if check else sorted(videos, key=lambda video: video is not first)
    shelves = {
        video.path: store.open_cache(TrackingJob(video, region, pairing, register), method, fresh) for video in in_order
    }

    def result_of(tracked: Mapping[Path, TrackedVideo], log: Sequence[Correction]) -> Count:
        clips = [video for video in videos if video.path in tracked]
        own_start = planned.origin if start and len(clips) < len(videos) else start  # It may be another video's.
        timeline = build_timeline(
            clips, [tracked[clip.path].duration_s for clip in clips], own_start, zone, failures, request.start_video
        )
        survey = MergedTracks(tracked, timeline, register, reference)
        notices = [Message("Passed over ", failure.message) for failure in failures]
        notices += [notice for video in tracked.values() for notice in video.notices]
        notices += check_taught_view(detector, {path.name: video.thumbnails() for path, video in tracked.items()})
        blank = Count(
            scene, survey, RawCount(), [], log, request.interval_s, detector.name, models, source_notices=notices
        )
        return recount(replace(blank, shapes=shapes), log)

    def first_minute() -> Count | None:
        opening = shelves[first.path].first_segment()
        return result_of({first.path: opening}, []) if opening else None

    if reused_s := sum(shelve.stored_s for shelve in shelves.values()):
        notify(
            Message(
                f"Used stored tracks for {timedelta(seconds=round(reused_s))} of video.",
                Hint(cli="--fresh detects again.", python="`fresh=True` detects again."),
            )
        )
    jobs = [job for shelf in shelves.values() for job in shelf.missing_jobs()]
    if check:
        jobs = [replace(job, stop=1) for job in jobs if job.first == 0]
    early = _EarlyCheck(first_minute, notify, due=not check and sum(job.length_s for job in jobs) > _LONG_WORK_S)
    _fill(shelves, jobs, detector, request, cluster, progress, notify, early)
    result = (check and first_minute()) or result_of(
        {path: shelf.whole_video() for path, shelf in shelves.items()}, log
    )
    if scene.is_empty:
        line = _proposed(result.footage)
        remark = Message(
            f"No line was given, so the main flow was counted at {line.coordinates}.",
            Hint(
                cli=f"To count there again, add --line {line.coordinates}",
                python="To count there again, give these numbers as a line.",
            ),
        )
        result = replace(
            result, scene=replace(scene, lines=(line,)), shapes=shapes, source_notices=[*result.source_notices, remark]
        )
        result = recount(result, result.corrections)
    return result


@dataclass
class _EarlyCheck:
    """Says what is wrong with the first minute as soon as that is tracked. The minute is part of the count."""

    first_minute: Callable[[], Count | None]
    tell: Notify
    due: bool

    def __call__(self) -> None:
        if self.due and (sample := self.first_minute()):
            self.due = False
            self.tell(f"Checked the first minute: {'see below' if sample.findings else 'nothing casts doubt on it'}.")
            for finding in sample.findings:
                self.tell(f"  {finding.describe()}")


def _fill(
    shelves: Mapping[Path, TrackCache],
    jobs: Sequence[TrackingJob],
    detector: Detector,
    request: CountRequest,
    cluster: str | None,
    progress: Progress,
    tell: Notify,
    check_early: Callable[[], None],
) -> None:
    def keep(job: TrackingJob, number: int, packed: bytes) -> None:
        shelves[job.video.path].store(number, packed)
        check_early()

    check_early()
    if cluster is None or not jobs:
        run_locally(jobs, detector, keep, progress)
    else:
        from tallycam.traffic.cluster.client import run_on_cluster
        from tallycam.traffic.cluster.worker import WorkerDetector

        if request.chunk_s % SEGMENT_S:
            tell("The length of a chunk is rounded up to whole minutes, at which the tracker always starts afresh.")
        chunks = [chunk for job in jobs for chunk in job.split(request.chunk_s)]
        run_on_cluster(
            cluster,
            chunks,
            WorkerDetector.from_detector(detector, request.detector, request.device),
            keep,
            progress,
            tell,
        )


def recount(
    count: Count,
    log: Sequence[Correction],
    tracks: Iterable[Track] | None = None,
    pictures: Iterable[SegmentImages] | None = None,
) -> Count:
    """The count's scene and survey, under a log of corrections. `tracks` and `pictures` spare loading them again."""
    scene, survey = count.scene, count.footage
    shapes = identify_shapes(scene, count.shapes)
    corrector, inspection = (
        CorrectionMatcher(log, scene, shapes, VideoIndex(survey)),
        CountChecker(scene, survey.bounds, survey.drift),
    )
    raw = extract_events(
        inspection.pass_through(survey.tracks() if tracks is None else tracks, survey.covered_s),
        scene,
        corrector.add_track,
    )
    events = corrector.apply(raw.events)
    for shown in survey.images() if pictures is None else pictures:
        inspection.add_images(shown, survey.camera_path)
    doubts = inspection.find_flags(events, survey.covered_s)
    withhold_speeds([*raw.events, *events], doubts)
    if survey.lacks_video:
        doubts.append(FlagSpans(Flag.DAMAGED_VIDEO, WHOLE_PICTURE, ()))
    corrected: dict[str, Any] = {"corrections": log, "correction_statuses": corrector.statuses, "shapes": shapes}
    result = replace(count, raw=raw, events=events, flag_spans=doubts, files=[], **corrected)
    result.notices = [*count.source_notices, *_cautions(result), *map(str, result.findings), *_misfits(result)]
    return result


def _misfits(count: Count) -> Iterator[str]:
    for correction in count.corrections:
        if (status := count.correction_statuses.get(correction.number)) is CorrectionStatus.UNMATCHED:
            yield f"Correction {correction.number} fits nothing in this count: {correction.summary}"
        elif status is CorrectionStatus.FOUND:
            yield f"Correction {correction.number} was found by this count, and is counted once: {correction.summary}"


def _cautions(count: Count) -> Iterator[str]:
    for kind in sorted(count.scene.custom_classes - {event.class_name.lower() for event in count.events}):
        yield f"The scene names the class {kind!r}, which is not built in and was never counted."
    survey = count.footage
    if holes := survey.gaps_s:
        name = survey.timeline.video_name(survey.timeline.video_at(holes[0][0]))
        yield (
            f"There is no picture for {sum(end_s - start_s for start_s, end_s in holes):.1f} s in all, first at "
            f"{survey.timeline.format_time(holes[0][0])} in {name}. That time is missing from the results."
        )
    if (
        survey.camera_path is not FIXED_CAMERA
        and (widths := camera_displacement(survey.samples, survey.bounds).max()) > _NOTED_MOVEMENT
    ):
        yield (
            Message(
                f"The camera moved by up to {widths * survey.bounds.width:.0f} pixels, and the lines followed "
                "the road. Lines that stay fixed in the picture may count differently.",
                Hint(
                    cli="For those, count with --no-follow.",
                    web="For those, untick “Lines follow the road” and count again.",
                    python="For those, count with `follow=False`.",
                ),
            )
        )
    elif not survey.is_stabilised and (survey.drift or Flag.OUT_OF_REGISTRATION in count.flags):
        yield Message(
            "The camera moved, and the lines stayed fixed.",
            Hint(
                cli="To keep them on the road, count with --follow.",
                web="To keep them on the road, tick “Lines follow the road” and count again.",
                python="To keep them on the road, count with `follow=True`.",
            ),
        )


def save_study(result: Count, request: CountRequest, study: Study, progress: Progress) -> None:
    from tallycam.traffic.exports.write import write_exports  # Charts take long to load.

    # A correction must count what the user saw, in whatever zone and with whatever proposal it would get later.
    zone = request.zone or result.scene.time_zone or getattr(result.footage.timeline.zone, "key", None)
    lines = [format_line(line) for line in result.scene.lines] if request.scene.is_empty else request.lines
    videos = VideoIndex(result.footage)
    log = [
        replace(correction, **videos.add_video_id(correction.video_time)._asdict()) for correction in result.corrections
    ]
    result.files = study.save(
        replace(request, zone=zone, lines=lines),
        log,
        result.shapes,
        to_exported_events(result.events, videos),
        lambda folder: write_exports(result, folder, progress),
    )


def common_bounds(videos: Sequence[RoadVideo | MediaSource], scene: Scene) -> Region:
    first = videos[0]
    size = f"{first.bounds.width} x {first.bounds.height} pixels"
    for video in videos:
        if video.bounds != first.bounds:
            raise FileError(video.path, f"is not {size} as {first.path.name} is; count each camera's videos apart")
    if shape := scene.find_outside(first.bounds):
        raise FileError(first.path, f"the {shape} is outside its picture, which is {size}")
    return first.bounds


def _reference(path: Path, bounds: Region) -> Pixels:
    from tallycam.media.photo import read_photo

    frame = read_photo(path).frame
    if abs(frame.bounds.width * bounds.height / (frame.bounds.height * bounds.width) - 1) > 0.02:
        raise FileError(path, f"is no frame of this video, which is {bounds.width} x {bounds.height} pixels")
    return make_thumbnail(Frame(resize(frame.pixels, bounds.width, bounds.height)))


def _proposed(survey: MergedTracks) -> Line:
    line = propose_counting_line(survey.tracks(), survey.bounds)
    if line is None:
        raise TallycamError(
            Message(
                "Nothing was seen to travel, so no line can be proposed.",
                Hint(cli="Give one with --line.", web="Draw one.", python="Give one in `lines`."),
            )
        )
    return line
