"""Opening a file as a photo or a video, according to its content."""

from datetime import datetime
from pathlib import Path

from tallycam.media.frame import MediaSource
from tallycam.media.photo import WORKING_PIXELS, NotAPhotoError, read_photo, read_photo_time
from tallycam.progress import Progress, ignore_progress

_PHOTO_STREAMS = {".mjpeg", ".mjpg"}  # These begin exactly as a photo does.


def open_media(path: Path, progress: Progress = ignore_progress, working_pixels: int = WORKING_PIXELS) -> MediaSource:
    if path.suffix.lower() not in _PHOTO_STREAMS:
        try:
            return read_photo(path, working_pixels)
        except NotAPhotoError:
            pass
    from tallycam.media.video import Video  # FFmpeg takes a while to load, and photos do without it.

    return Video(path, progress, square=True)


def read_media_time(path: Path) -> datetime | None:
    """The time that a photo or a video holds, which is quicker to read than its pixels."""
    try:
        return read_photo_time(path)
    except NotAPhotoError:
        return open_media(path).taken_at
