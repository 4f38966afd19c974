"""`capture`: saving samples of one person's face from a camera or a clip."""

import itertools
import math
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path

import numpy as np

from tallycam.boxes import Pixels, Region, centres, sizes, to_xyxy
from tallycam.errors import TallycamError
from tallycam.faces.detector import FaceDetector
from tallycam.faces.methods import FACE_DETECTORS
from tallycam.files import check_output
from tallycam.media.frame import Frame
from tallycam.media.local_camera import read_camera_frames
from tallycam.media.video import Video
from tallycam.output import pictures
from tallycam.progress import Progress, ignore_progress
from tallycam.settings import DEFAULT_DEVICE
from tallycam.text import clean_code

MAX_SAMPLES = 200
_CAMERA_GAP_S = 0.4  # Frames nearer than this show the same thing.
_RETRY_S = 0.3  # after a frame with no usable face
_CAMERA_TIMEOUT_S = 15  # at a camera, with no usable face
_MIN_FACE_PX = 48
_SECOND_FACE_RATIO = 0.7  # A frame is skipped if a second face has this share of the main one's height.
_CROP_FACE_HEIGHTS = 1.8  # This leaves enough context for a detector to find the face again.


def capture(
    person: str,
    out: str | PathLike[str],
    *,
    clip: str | PathLike[str] | None = None,
    camera: str = "0",
    samples: int = 20,
    detector: str | None = None,
    device: str = DEFAULT_DEVICE,
    progress: Progress = ignore_progress,
) -> list[Path]:
    """Add up to `samples` photos to the folder `out`/`person`, ready for `enroll`. A clip is sampled evenly."""
    person = clean_code(person)
    if person.startswith(".") or set(person) & set("/\\:"):
        raise TallycamError(f"{person!r} cannot name a folder: leave out slashes, colons and a leading dot.")
    if not 0 < samples <= MAX_SAMPLES:
        raise TallycamError(f"The number of samples must be from 1 to {MAX_SAMPLES}, not {samples}.")
    face_detector, video = (
        FACE_DETECTORS.make(detector, device),
        None if clip is None else Video(Path(clip), square=True),
    )
    names = (Path(out, person, f"{number:03}.jpg") for number in itertools.count(1))
    paths = list(itertools.islice((path for path in names if not path.exists()), samples))
    check_output(paths[0])
    if video:
        gap_s = 0.9 * (video.duration_s or 0) / samples
        face_samples = _take_samples(video.frames(lambda: gap_s / 2), face_detector, gap_s, math.inf)
    else:
        face_samples = _take_samples(read_camera_frames(camera), face_detector, _CAMERA_GAP_S, _CAMERA_TIMEOUT_S)
    saved_paths = []
    for path, pixels in zip(paths, face_samples, strict=False):
        pictures.save_picture(pixels, path)
        saved_paths.append(path)
        progress("Capturing", len(saved_paths), samples)
    if not saved_paths:
        raise TallycamError(f"No sample was taken: show one face, at least {_MIN_FACE_PX} pixels high, to the camera.")
    return saved_paths


def _take_samples(frames: Iterable[Frame], detector: FaceDetector, gap_s: float, timeout_s: float) -> Iterator[Pixels]:
    next_s = last_sample_s = 0.0
    for frame in frames:
        if frame.time_s > last_sample_s + timeout_s:
            return
        if frame.time_s < next_s:
            continue
        faces, next_s = detector.detect(frame), frame.time_s + _RETRY_S
        xyxy = faces.xyxy[faces.score >= detector.config.start_score]
        heights = sizes(xyxy)[:, 1]
        if heights.max(initial=0) >= _MIN_FACE_PX and (heights > _SECOND_FACE_RATIO * heights.max()).sum() == 1:
            window = to_xyxy(centres(xyxy[heights.argmax()]), np.full(2, _CROP_FACE_HEIGHTS * heights.max()))
            yield Region(*window.clip(0).astype(int).tolist()).crop(frame.pixels)
            last_sample_s, next_s = frame.time_s, frame.time_s + gap_s
