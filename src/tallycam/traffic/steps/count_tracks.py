"""Step 4: find the events in the tracks, apply the corrections, and flag what is doubtful."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message
from tallycam.tracking.track import Track
from tallycam.traffic.checks.checker import CountChecker, flag_unmatched_movements, withhold_speeds
from tallycam.traffic.events.auto_line import propose_counting_line
from tallycam.traffic.events.extract import RawCount, extract_events
from tallycam.traffic.flags import WHOLE_PICTURE, Flag, FlagSpans
from tallycam.traffic.results.count import VideoCount
from tallycam.traffic.scene.identity import identify_shapes
from tallycam.traffic.steps.notices import list_notices, list_source_notices
from tallycam.traffic.study.apply_corrections import apply_corrections
from tallycam.traffic.study.folder import NO_HISTORY, StudyHistory
from tallycam.traffic.study.match_corrections import CorrectionMatcher, CorrectionPlaces
from tallycam.traffic.study.video_times import VideoIndex
from tallycam.traffic.tracks.merge import MergedTracks, SegmentImages

if TYPE_CHECKING:
    from tallycam.traffic.steps.plan import CountPlan


def count_tracks(plan: "CountPlan", footage: MergedTracks, history: StudyHistory) -> VideoCount:
    """Count the plan's scene or, if that is empty, a line across the main flow."""
    if not plan.scene.is_empty:
        return count_scene(plan, footage, history)
    line = propose_counting_line(footage.tracks(), footage.bounds)
    if line is None:
        hint = Hint(cli="Give one with --line.", web="Draw one.", python="Give one in `lines`.")
        raise TallycamError(Message("No traffic was seen, so no line can be proposed.", hint))
    notice = Message(
        f"No line was given, so the main flow was counted at {line.coordinates}.",
        Hint(
            cli=f"To count there again, add --line {line.coordinates}",
            python="To count there again, give these numbers as a line.",
        ),
    )
    return count_scene(replace(plan, scene=replace(plan.scene, lines=(line,))), footage, history, [notice])


def count_scene(
    plan: "CountPlan", footage: MergedTracks, history: StudyHistory = NO_HISTORY, notices: Iterable[str] = ()
) -> VideoCount:
    uncounted = VideoCount(
        scene=plan.scene,
        footage=footage,
        raw=RawCount(),
        events=[],
        interval_s=plan.request.interval_s,
        corrections=history.corrections,
        shapes=history.shapes,
        detector=plan.detector.name,
        models=plan.model_hashes,
        source_notices=[*list_source_notices(footage, plan.detector), *notices],
    )
    return recount(uncounted)


def recount(
    count: VideoCount, tracks: Iterable[Track] | None = None, images: Iterable[SegmentImages] | None = None
) -> VideoCount:
    """Work out the events, flags and notices from the count's footage, scene and corrections.

    A caller that holds the footage's `tracks` and `images` in memory passes them, so that they are not read again.
    """
    scene, footage = count.scene, count.footage
    shapes = identify_shapes(scene, count.shapes)
    matcher = CorrectionMatcher(count.corrections, CorrectionPlaces(scene, shapes, VideoIndex(footage)))
    checker = CountChecker(scene, footage.bounds, footage.drift)

    # A long study's tracks do not fit in memory, so one pass serves the checker, the count and the matcher.
    tracks = checker.pass_through(footage.tracks() if tracks is None else tracks, footage.covered_s)
    raw = extract_events(tracks, scene, matcher.add_track)

    for segment_images in footage.images() if images is None else images:
        checker.add_images(segment_images, footage.camera_path)
    flag_spans = checker.find_flags([], footage.covered_s)
    withhold_speeds(raw.events, flag_spans)
    if footage.lacks_video:
        flag_spans.append(FlagSpans(Flag.DAMAGED_VIDEO, WHOLE_PICTURE, ()))

    result = apply_log(replace(count, raw=raw, flag_spans=flag_spans, shapes=shapes, matches=matcher.find_matches()))
    result.notices = list_notices(result)
    return result


def apply_log(count: VideoCount) -> VideoCount:
    """Work out the events from the raw ones and the corrections, without the tracks. The notices are left empty."""
    scene, footage = count.scene, count.footage
    places = CorrectionPlaces(scene, count.shapes, VideoIndex(footage))
    corrected = apply_corrections(count.raw.events, count.corrections, count.matches, places, count.interval_s)
    flag_spans = [
        *(spans for spans in count.flag_spans if spans.flag not in (Flag.UNMATCHED_MOVEMENTS, Flag.EXCLUDED)),
        *flag_unmatched_movements(scene, corrected.events, footage.covered_s),
        *corrected.exclusions,
    ]
    return replace(
        count,
        events=corrected.events,
        flag_spans=flag_spans,
        correction_statuses=corrected.statuses,
        notices=[],
        files=[],
    )
