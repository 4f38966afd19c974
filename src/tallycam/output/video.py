"""Writing videos."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av

from tallycam.errors import FileError
from tallycam.files import atomic_write
from tallycam.media.frame import Frame, pad_to_multiple

_FORMATS = (".mp4", ".mkv", ".mov")
_TIME_BASE = Fraction(1, 90_000)


def check_video_format(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise FileError(path, f"a video's name must end in one of {', '.join(_FORMATS)}")


def write_video(frames: Iterable[Frame], path: Path, rate: float) -> None:
    """H.264 that any player opens, with each frame at its own time."""
    with atomic_write(path) as draft, av.open(f"file:{draft}", "w") as container:
        options = {"preset": "superfast", "crf": "22"}
        stream = container.add_stream("libx264", Fraction(rate).limit_denominator(1001), options)
        stream.pix_fmt, stream.codec_context.time_base = "yuv420p", _TIME_BASE
        for index, frame in enumerate(frames):
            picture = av.VideoFrame.from_ndarray(pad_to_multiple(frame.pixels, 2), "bgr24")
            if index == 0:
                stream.width, stream.height = picture.width, picture.height
            picture.pts, picture.time_base = round(frame.time_s / _TIME_BASE), _TIME_BASE
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
