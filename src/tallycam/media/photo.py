"""Reading photos."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from tallycam.boxes import Pixels, Region
from tallycam.errors import FileError
from tallycam.media.frame import Frame, every_frame
from tallycam.media.sources import check_file

MAX_PIXELS = 300_000_000
MAX_BYTES = 2**30
WORKING_PIXELS = 52_000_000  # Larger photos are shrunk as they are read: a 200-megapixel one by half.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "HEIF", "WEBP", "AVIF", "TIFF", "ICO")

pillow_heif.register_heif_opener()
# Pillow's own limit lies below a 200-megapixel phone; ours is checked before decoding.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS


class NotAPhotoError(FileError):
    """The file is no still picture, though it may be a video."""


@dataclass(frozen=True)
class Photo:
    """A video of one frame."""

    path: Path
    frame: Frame
    taken_at: datetime | None = None  # by the camera's clock; it has a zone only if the camera wrote one
    notices: tuple[str, ...] = ()
    shrunk: bool = False  # The file holds more pixels than the frame.

    @property
    def bounds(self) -> Region:
        return self.frame.bounds

    def frames(self, may_skip_s: Callable[[], float] = every_frame) -> Iterator[Frame]:
        yield self.frame


def read_photo(path: Path, working_pixels: int = WORKING_PIXELS) -> Photo:
    """Decode by content, whatever the name says, into upright BGR of at most `working_pixels`."""
    check_file(path)
    if path.stat().st_size > MAX_BYTES:  # Some decoders read the whole file just to open it.
        if _begins_as_photo(path):
            raise FileError(path, f"is larger than {MAX_BYTES // 2**30} GiB; save a smaller copy")
        raise NotAPhotoError(path, "is not a photo")
    too_many_pixels = FileError(path, f"has more than {MAX_PIXELS // 10**6} megapixels; save a smaller copy")
    try:
        # Pillow warns of odd metadata, which changes nothing here.
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_many_pixels
            if image.format == "GIF" and getattr(image, "is_animated", False):
                raise NotAPhotoError(path, "is an animation, not a photo")
            shrunk = image.width * image.height > working_pixels
            return Photo(path, Frame(_decode(image, working_pixels)), _taken_at(image), shrunk=shrunk)
    except Image.DecompressionBombError as error:
        raise too_many_pixels from error
    except UnidentifiedImageError as error:
        raise NotAPhotoError(path, "is not a photo") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise FileError(path, f"is damaged or cut short ({str(error).strip()}); copy it again") from error


def _begins_as_photo(path: Path) -> bool:
    Image.init()
    with path.open("rb") as file:
        start = file.read(16)
    return any(accepts(start) for name, (_, accepts) in Image.OPEN.items() if name in _FORMATS and accepts)


def _decode(image: Image.Image, working_pixels: int) -> Pixels:
    def excess() -> int:
        return math.ceil(math.sqrt(image.width * image.height / working_pixels))

    if excess() > 1:
        image.draft(None, (image.width // excess(), image.height // excess()))
    image.load()
    with suppress(Exception):  # Damaged tags can raise nearly anything, and the picture is still whole.
        ImageOps.exif_transpose(image, in_place=True)
    image = _as_rgb(image)
    if excess() > 1:
        image = image.reduce(excess())
    return np.frombuffer(image.tobytes("raw", "BGR"), np.uint8).reshape(image.height, image.width, 3)


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Pillow would clip deep grey levels to white instead of scaling them.
        levels = np.asarray(image, np.float32)
        image = Image.fromarray(cv2.convertScaleAbs(levels, alpha=255 / max(float(levels.max()), 1e-9)))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _taken_at(image: Image.Image) -> datetime | None:
    try:
        tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
        # A camera writes a time or zone that it does not know as blanks between the colons.
        names = ExifTags.Base.DateTimeOriginal, ExifTags.Base.OffsetTimeOriginal
        return datetime.fromisoformat("".join(tags.get(name, "").strip(" :\0") for name in names).replace(":", "-", 2))
    except Exception:
        return None
