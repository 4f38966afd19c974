"""Counting: from videos and a scene to a result."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from os import PathLike
from pathlib import Path
from typing import Any

from tallycam.boxes import Pixels, Region
from tallycam.errors import FileError, TallycamError
from tallycam.media.frame import Frame, Source, resized
from tallycam.media.sources import Paths, as_paths, each_opened
from tallycam.nets.assets import hashes
from tallycam.objects.methods import located_detector, road_user_detector
from tallycam.objects.taught import view_notices
from tallycam.progress import Progress, silent
from tallycam.settings import DEFAULT_DEVICE
from tallycam.store.site_zone import site_zone
from tallycam.tracking.detector import Detector
from tallycam.tracking.track import Track
from tallycam.tracking.tracker import Pairing
from tallycam.traffic import film
from tallycam.traffic.checks.flags import EVERYWHERE, Doubt, Flag
from tallycam.traffic.checks.inspection import Inspection, withhold_speeds
from tallycam.traffic.corrections import Correction, Status
from tallycam.traffic.corrector import Corrector
from tallycam.traffic.footage.bearings import AT_REST, moved
from tallycam.traffic.footage.clip import Clip, checked_fps
from tallycam.traffic.footage.jobs import STRETCH_S, Job, run_here
from tallycam.traffic.footage.registration import thumbnail
from tallycam.traffic.footage.survey import Pictures, Survey
from tallycam.traffic.footage.timeline import moment_of, plan, zone_named
from tallycam.traffic.footage.track_store import Shelf, Tracked, TrackStore
from tallycam.traffic.intervals import length_s
from tallycam.traffic.main_flow import line_for
from tallycam.traffic.published import published
from tallycam.traffic.results import Count
from tallycam.traffic.scene import Line, LineLike, Scene, written
from tallycam.traffic.scene_file import read_scene_text
from tallycam.traffic.shapes import Shape, identified
from tallycam.traffic.study import Request, Study
from tallycam.traffic.tally import Tally, tally
from tallycam.traffic.video_moments import Videos

PathLikeOrNone = str | PathLike[str] | None
Tell = Callable[[str], None]

_LONG_WORK_S = 1.5 * STRETCH_S  # Less video than this is counted almost as soon as its first minute is checked.
_NOTED_MOVEMENT = 0.01  # in picture widths


def quiet(text: str) -> None:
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
    progress: Progress = silent,
    tell: Tell = quiet,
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
    request = Request(
        videos=[str(path.absolute()) for path in as_paths(videos)],
        lines=[written(line) for line in ([lines] if isinstance(lines, str | Line) else lines)],
        scene_path=None if scene is None else str(Path(scene).absolute()),
        scene_text=None if scene is None else read_scene_text(Path(scene)),
        start=start.isoformat() if isinstance(start, datetime) else start,
        start_video=start_video,
        zone=zone,
        fps=checked_fps(fps),
        interval_s=length_s(interval, "interval"),
        chunk_s=length_s(chunk, "chunk"),
        whole=whole,
        follow=follow,
        detector=located_detector(detector, Path.cwd()),
        association=association,
        appearance=appearance,
        device=device,
    )
    if check and (study or out):
        raise TallycamError("--check counts only the first minute, and writes nothing. Leave out --study and --out.")
    if cluster is not None:
        from tallycam.traffic.cluster.spreading import located

        cluster = located(cluster)
    folder = None if study is None else Study(Path(study))
    if folder:
        folder.claim()
    if out is not None:
        film.check(Path(out), as_paths(videos))
    log, shapes = (folder.corrections, folder.shapes) if folder else ([], [])
    result = counted(request, log, site, progress, tell, shapes=shapes, fresh=fresh, check=check, cluster=cluster)
    if out is not None:
        result.videos = film.write_films(result, Path(out), progress)
    if folder:
        with folder.turn():
            if (folder.corrections, folder.shapes) != (log, shapes):  # Someone changed it while this was counting.
                result = recounted(replace(result, shapes=folder.shapes), folder.corrections)
            publish(result, request, folder, progress)
    return result


def counted(
    request: Request,
    log: Sequence[Correction],
    site: PathLikeOrNone,
    progress: Progress,
    tell: Tell,
    *,
    shapes: Sequence[Shape] = (),
    fresh: bool = False,
    check: bool = False,
    cluster: str | None = None,
) -> Count:
    """`shapes` are the lines and legs that the study has had, by which its `log` of corrections names them."""
    scene, failures = request.scene, list[FileError]()
    zone = zone_named(request.zone or scene.zone or site_zone(site))
    start = None if request.start is None else moment_of(request.start, zone)
    pairing, store = Pairing(request.association, request.appearance), TrackStore(site)
    videos = list(each_opened(request.videos, lambda path: store.clip(path, request.fps), failures))
    for video in videos:
        video.check_rate()
    if request.start_video not in (None, *(video.path.name for video in videos)):
        raise TallycamError(f"The start is that of {request.start_video}, which is not among the readable videos.")
    bounds = common_bounds(videos, scene)
    reference = _reference(scene.reference, bounds) if scene.reference else None
    planned = plan(videos, [video.duration_s or 0 for video in videos], start, zone, failures, request.start_video)
    for text in planned.describe():
        tell(text)

    detector = road_user_detector(request.detector, request.device, None if site is None else Path(site))
    models = hashes(detector.models)
    register = request.scene_text is not None if request.follow is None else request.follow
    region = bounds if request.whole else scene.surroundings(bounds)
    method = (detector.name, models, request.device.upper())
    first = next(video for video in videos if video.path == planned.recordings[0].path)
    in_order = [first] if check else sorted(videos, key=lambda video: video is not first)
    shelves = {one.path: store.shelf(Job(one, region, pairing, register), method, fresh) for one in in_order}

    def result_of(tracked: Mapping[Path, Tracked], log: Sequence[Correction]) -> Count:
        clips = [video for video in videos if video.path in tracked]
        own_start = planned.origin if start and len(clips) < len(videos) else start  # It may be another video's.
        timeline = plan(
            clips, [tracked[clip.path].duration_s for clip in clips], own_start, zone, failures, request.start_video
        )
        survey = Survey(tracked, timeline, register, reference)
        notices = [f"Passed over {failure}" for failure in failures]
        notices += [notice for one in tracked.values() for notice in one.notices]
        notices += view_notices(detector, {path.name: one.thumbnails() for path, one in tracked.items()})
        blank = Count(scene, survey, Tally(), [], log, request.interval_s, detector.name, models, remarks=notices)
        return recounted(replace(blank, shapes=shapes), log)

    def first_minute() -> Count | None:
        opening = shelves[first.path].opening()
        return result_of({first.path: opening}, []) if opening else None

    if reused_s := sum(one.stored_s for one in shelves.values()):
        tell(f"Used stored tracks for {timedelta(seconds=round(reused_s))} of video; --fresh detects again.")
    jobs = [job for shelf in shelves.values() for job in shelf.missing()]
    if check:
        jobs = [replace(job, stop=1) for job in jobs if job.first == 0]
    early = _EarlyCheck(first_minute, tell, due=not check and sum(job.length_s for job in jobs) > _LONG_WORK_S)
    _fill(shelves, jobs, detector, request, cluster, progress, tell, early)
    result = (check and first_minute()) or result_of({path: shelf.tracked() for path, shelf in shelves.items()}, log)
    if scene.is_empty:
        line = _proposed(result.survey)
        remark = f"No line was given, so the main flow was counted at --line {line.coordinates}"
        result = replace(result, scene=replace(scene, lines=(line,)), shapes=shapes, remarks=[*result.remarks, remark])
        result = recounted(result, result.corrections)
    return result


@dataclass
class _EarlyCheck:
    """Says what is wrong with the first minute as soon as that is tracked. The minute is part of the count."""

    first_minute: Callable[[], Count | None]
    tell: Tell
    due: bool

    def __call__(self) -> None:
        if self.due and (sample := self.first_minute()):
            self.due = False
            self.tell(f"Checked the first minute: {'see below' if sample.findings else 'nothing casts doubt on it'}.")
            for finding in sample.findings:
                self.tell(f"  {finding.about()}")


def _fill(
    shelves: Mapping[Path, Shelf],
    jobs: Sequence[Job],
    detector: Detector,
    request: Request,
    cluster: str | None,
    progress: Progress,
    tell: Tell,
    check_early: Callable[[], None],
) -> None:
    def keep(job: Job, number: int, packed: bytes) -> None:
        shelves[job.clip.path].keep(number, packed)
        check_early()

    check_early()
    if cluster is None or not jobs:
        run_here(jobs, detector, keep, progress)
    else:
        from tallycam.traffic.cluster.spreading import run_on
        from tallycam.traffic.cluster.worker import Recipe

        if request.chunk_s % STRETCH_S:
            tell("--chunk is rounded up to whole minutes, at which the tracker always starts afresh.")
        chunks = [chunk for job in jobs for chunk in job.split(request.chunk_s)]
        run_on(cluster, chunks, Recipe.of(detector, request.detector, request.device), keep, progress, tell)


def recounted(
    count: Count,
    log: Sequence[Correction],
    tracks: Iterable[Track] | None = None,
    pictures: Iterable[Pictures] | None = None,
) -> Count:
    """The count's scene and survey, under a log of corrections. `tracks` and `pictures` spare loading them again."""
    scene, survey = count.scene, count.survey
    shapes = identified(scene, count.shapes)
    corrector, inspection = (
        Corrector(log, scene, shapes, Videos(survey)),
        Inspection(scene, survey.bounds, survey.drift),
    )
    raw = tally(
        inspection.passing(survey.tracks() if tracks is None else tracks, survey.covered), scene, corrector.witness
    )
    events = corrector.apply(raw.events)
    for shown in survey.pictures() if pictures is None else pictures:
        inspection.see_pictures(shown, survey.poses)
    doubts = inspection.doubts(events, survey.covered)
    withhold_speeds([*raw.events, *events], doubts)
    if survey.lacks_video:
        doubts.append(Doubt(Flag.DAMAGED_VIDEO, EVERYWHERE, ()))
    corrected: dict[str, Any] = {"corrections": log, "statuses": corrector.statuses, "shapes": shapes}
    result = replace(count, tally=raw, events=events, doubts=doubts, files=[], **corrected)
    result.notices = [*count.remarks, *_cautions(result), *map(str, result.findings), *_misfits(result)]
    return result


def _misfits(count: Count) -> Iterator[str]:
    for correction in count.corrections:
        if (status := count.statuses.get(correction.number)) is Status.UNPLACED:
            yield f"Correction {correction.number} fits nothing in this count: {correction.summary}"
        elif status is Status.FOUND:
            yield f"Correction {correction.number} was found by this count, and is counted once: {correction.summary}"


def _cautions(count: Count) -> Iterator[str]:
    for kind in sorted(count.scene.own_kinds - {event.kind.lower() for event in count.events}):
        yield f"The scene names the class {kind!r}, which is not built in and was never counted."
    survey = count.survey
    if holes := survey.holes:
        name = survey.timeline.name_of(survey.timeline.recording_at(holes[0][0]))
        yield (
            f"There is no picture for {sum(end_s - start_s for start_s, end_s in holes):.1f} s in all, first at "
            f"{survey.timeline.label(holes[0][0])} in {name}. That time is missing from the results."
        )
    if survey.poses is not AT_REST and (widths := moved(survey.samples, survey.bounds).max()) > _NOTED_MOVEMENT:
        yield (
            f"The camera moved by up to {widths * survey.bounds.width:.0f} pixels, and the lines followed the road. "
            "Lines that stay fixed in the picture may count differently; for those, count with --no-follow."
        )
    elif not survey.follows and (survey.drift or Flag.OUT_OF_REGISTRATION in count.flags):
        yield "The camera moved, and the lines stayed fixed. To keep them on the road, count with --follow."


def publish(result: Count, request: Request, study: Study, progress: Progress) -> None:
    from tallycam.traffic.exports.folder import write_exports  # Charts take long to load.

    # A correction must count what the user saw, in whatever zone and with whatever proposal it would get later.
    zone = request.zone or result.scene.zone or getattr(result.survey.timeline.zone, "key", None)
    lines = [written(line) for line in result.scene.lines] if request.scene.is_empty else request.lines
    videos = Videos(result.survey)
    log = [replace(correction, **videos.renewed(correction.moment)._asdict()) for correction in result.corrections]
    result.files = study.save(
        replace(request, zone=zone, lines=lines),
        log,
        result.shapes,
        published(result.events, videos),
        lambda folder: write_exports(result, folder, progress),
    )


def common_bounds(videos: Sequence[Clip | Source], scene: Scene) -> Region:
    first = videos[0]
    size = f"{first.bounds.width} x {first.bounds.height} pixels"
    for video in videos:
        if video.bounds != first.bounds:
            raise FileError(video.path, f"is not {size} as {first.path.name} is; count each camera's videos apart")
    if shape := scene.outside(first.bounds):
        raise FileError(first.path, f"the {shape} is outside its picture, which is {size}")
    return first.bounds


def _reference(path: Path, bounds: Region) -> Pixels:
    from tallycam.media.photo import read_photo

    frame = read_photo(path).frame
    if abs(frame.bounds.width * bounds.height / (frame.bounds.height * bounds.width) - 1) > 0.02:
        raise FileError(path, f"is no frame of this video, which is {bounds.width} x {bounds.height} pixels")
    return thumbnail(Frame(resized(frame.pixels, bounds.width, bounds.height)))


def _proposed(survey: Survey) -> Line:
    line = line_for(survey.tracks(), survey.bounds)
    if line is None:
        raise TallycamError("Nothing was seen to travel, so no line can be proposed. Give one with --line.")
    return line
