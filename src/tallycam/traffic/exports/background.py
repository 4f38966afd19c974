"""The picture of the road on which a report draws its lines and tracks."""

import itertools

import cv2
import numpy as np

from tallycam.traffic.exports.proof import coarse_scale
from tallycam.traffic.results.count import VideoCount
from tallycam.traffic.tracks.blobs import median_image
from tallycam.traffic.tracks.merge import PlacedSegment
from tallycam.traffic.tracks.preview import scaled_size
from tallycam.traffic.tracks.segment import read_pictures
from tallycam.traffic.tracks.site_picture import MAX_SPAN_S, has_site_picture

_COARSE_STILLS = 9


def make_background(count: VideoCount) -> bytes:
    """Return a JPEG of the road without its traffic, in the view in which the scene was drawn.

    It is sharp if the detector could find and obscure those who stood still, and otherwise too coarse to show them.
    """
    segment = max(_list_candidates(count), key=lambda segment: _rate_view(count, segment))
    pictures = read_pictures(segment.path)
    times_s = pictures.preview.time_s + segment.offset_s
    if pictures.site_picture:
        times_s = times_s[times_s <= times_s[0] + MAX_SPAN_S]
        picture = np.asarray(cv2.imdecode(np.frombuffer(pictures.site_picture, np.uint8), cv2.IMREAD_COLOR))
    else:
        frames = pictures.preview.frames(scaled_size(count.footage.bounds, coarse_scale(count)))
        step = -(-len(pictures.preview.time_s) // _COARSE_STILLS)
        picture = median_image(list(itertools.islice(frames, 0, None, step)))
    pose = count.footage.camera_path.at(float(np.median(times_s)))
    aligned = pose.warp(picture, count.footage.bounds, cv2.BORDER_REPLICATE)
    return cv2.imencode(".jpg", aligned, (cv2.IMWRITE_JPEG_QUALITY, 85))[1].tobytes()


def _list_candidates(count: VideoCount) -> list[PlacedSegment]:
    segments = count.footage.segments
    return [segment for segment in segments if has_site_picture(segment.number)] or segments


def _rate_view(count: VideoCount, segment: PlacedSegment) -> tuple[bool, float]:
    """Prefer a view that matches the scene's, and then daylight with fine detail."""
    samples = count.footage.samples
    own = samples[slice(*samples["time_s"].searchsorted((segment.start_s, segment.end_s)))]
    if not len(own):
        return False, 0.0
    return bool(own["registered"].all()), float(own["brightness"].clip(max=110).mean() * own["sharpness"].mean())
