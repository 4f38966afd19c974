"""The notices that a count gives with its results."""

from collections.abc import Iterator

from tallycam.messages import Hint, Message
from tallycam.tracking.detector import Detector
from tallycam.traffic.flags import Flag
from tallycam.traffic.results.count import VideoCount
from tallycam.traffic.results.survey.vehicle_classes import find_unknown_classes
from tallycam.traffic.study.correction_log import CorrectionStatus
from tallycam.traffic.tracks.merge import MergedTracks
from tallycam.traffic.tracks.stabilise import FIXED_CAMERA, camera_displacement

_MIN_REPORTED_WIDTHS = 0.01  # A camera that moved by less of the picture's width gets no notice.


def list_source_notices(footage: MergedTracks, detector: Detector) -> list[str]:
    """List the notices about the videos and the detector. They hold for any scene and any corrections."""
    from tallycam.objects.taught import check_taught_view  # It loads OpenVINO, which a correction does not need.

    return [
        *(Message("Skipped ", error.message) for error in footage.timeline.unreadable),
        *(notice for video in footage.videos.values() for notice in video.notices),
        *check_taught_view(detector, {path.name: video.thumbnails() for path, video in footage.videos.items()}),
    ]


def list_notices(count: VideoCount) -> list[str]:
    return [
        *count.source_notices,
        *_describe_unused_classes(count),
        *_describe_gaps(count.footage),
        *_describe_camera_movement(count),
        *map(str, count.findings),
        *_describe_corrections(count),
    ]


def _describe_unused_classes(count: VideoCount) -> Iterator[str]:
    for class_name in sorted(count.scene.custom_classes - {event.class_name.lower() for event in count.events}):
        yield f"The scene names the class {class_name!r}, which is not built in and was never counted."
    for name in find_unknown_classes(count.scene, {event.class_name for event in count.events}):
        yield f"{name!r} is called heavy or has a PCU factor, but is not a class or group of this count."


def _describe_gaps(footage: MergedTracks) -> Iterator[str]:
    if gaps_s := footage.gaps_s:
        timeline, first_s = footage.timeline, gaps_s[0][0]
        yield (
            f"There is no picture for {sum(end_s - start_s for start_s, end_s in gaps_s):.1f} s in all, first at "
            f"{timeline.format_time(first_s)} in {timeline.video_name(timeline.video_at(first_s))}. "
            "That time is missing from the results."
        )


def _describe_camera_movement(count: VideoCount) -> Iterator[str]:
    footage = count.footage
    was_followed = footage.camera_path is not FIXED_CAMERA
    if was_followed and (widths := camera_displacement(footage.samples, footage.bounds).max()) > _MIN_REPORTED_WIDTHS:
        yield Message(
            f"The camera moved by up to {widths * footage.bounds.width:.0f} pixels, and the lines followed the road. "
            "Lines that stay fixed in the picture may count differently.",
            Hint(
                cli="For those, count with --no-follow.",
                web="For those, untick “Lines follow the road” and count again.",
                python="For those, count with `follow=False`.",
            ),
        )
    elif not footage.is_stabilised and (footage.drift or Flag.OUT_OF_REGISTRATION in count.flags):
        yield Message(
            "The camera moved, and the lines stayed fixed.",
            Hint(
                cli="To keep them on the road, count with --follow.",
                web="To keep them on the road, tick “Lines follow the road” and count again.",
                python="To keep them on the road, count with `follow=True`.",
            ),
        )


def _describe_corrections(count: VideoCount) -> Iterator[str]:
    for correction in count.corrections:
        if (status := count.correction_statuses.get(correction.number)) is CorrectionStatus.UNMATCHED:
            yield f"Correction {correction.number} fits nothing in this count: {correction.summary}"
        elif status is CorrectionStatus.PARTLY_MATCHED:
            yield f"Correction {correction.number} fits only some of its events in this count: {correction.summary}"
        elif status is CorrectionStatus.FOUND:
            yield f"Correction {correction.number} was found by this count, and is counted once: {correction.summary}"
