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
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile

from tallycam.boxes import Pixels, Region
from tallycam.errors import FileError
from tallycam.media.frame import Frame, skip_nothing
from tallycam.media.heif_tiles import can_read_tiles, read_tile_rows
from tallycam.media.sources import check_file

MAX_PIXELS = 300_000_000
MAX_BYTES = 2**30
WORKING_PIXELS = 52_000_000  # Larger photos are shrunk as they are read: a 200-megapixel one by half.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "HEIF", "WEBP", "AVIF", "TIFF")
_MAX_DECODING_BYTES = 640_000_000  # With the models and the frame itself, a roll call then stays under 1 GB.
# What each decoder holds for a pixel at its peak. `benchmarks/memory.py` checks these.
_PIXEL_BYTES = {"HEIF": 8, "WEBP": 16, "AVIF": 12, "TIFF": 10}
_USUAL_PIXEL_BYTES = 4
_MAX_TILE_PIXELS = 2048**2  # Phones save a HEIC in tiles of 512 or 1,024 pixels a side.
_BAND_PIXELS = 500_000  # Converting a band at a time needs no second copy of the whole picture.
_ORIENTATIONS = {  # by EXIF orientation: whether to swap the axes, and then how `cv2.flip` is to flip
    2: (False, 1),
    3: (False, -1),
    4: (False, 0),
    5: (True, None),
    6: (True, 1),
    7: (True, -1),
    8: (True, 0),
}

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
    is_downscaled: bool = False  # The file holds more pixels than the frame.

    @property
    def bounds(self) -> Region:
        return self.frame.bounds

    def frames(self, may_skip_s: Callable[[], float] = skip_nothing) -> Iterator[Frame]:
        yield self.frame


def read_photo(path: Path, working_pixels: int = WORKING_PIXELS) -> Photo:
    """Decode by content, whatever the name says, into upright BGR of at most `working_pixels`."""
    check_file(path)
    if path.stat().st_size > MAX_BYTES:  # Some decoders read the whole file just to open it.
        if _has_photo_signature(path):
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
            if image.width * image.height > (max_pixels := _max_pixels(image)) and not _needs_tiled_decoding(image):
                format_name = f"{'progressive ' * ('progressive' in image.info)}{image.format}"
                advice = "save it smaller, or as a plain JPEG"
                raise FileError(path, f"is a {format_name} of more than {max_pixels // 10**6:.0f} megapixels; {advice}")
            is_downscaled = image.width * image.height > working_pixels
            pixels = _decode(image, path, working_pixels)
            orientation, taken_at = _read_orientation(image), _read_taken_at(image)
            image.close()  # This frees its pixels before ours are turned.
            return Photo(path, Frame(_apply_orientation(pixels, orientation)), taken_at, is_downscaled=is_downscaled)
    except Image.DecompressionBombError as error:
        raise too_many_pixels from error
    except UnidentifiedImageError as error:
        raise NotAPhotoError(path, "is not a photo") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise FileError(path, f"is damaged or cut short ({str(error).strip()}); copy it again") from error


def read_photo_time(path: Path) -> datetime | None:
    """When the photo was taken, without decoding it. A file that is no photo raises `NotAPhotoError`."""
    check_file(path)
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as image:
            return _read_taken_at(image)
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, Image.DecompressionBombError) as error:
        raise NotAPhotoError(path, "is not a photo") from error


def _has_photo_signature(path: Path) -> bool:
    Image.init()
    with path.open("rb") as file:
        start = file.read(16)
    return any(accepts(start) for name, (_, accepts) in Image.OPEN.items() if name in _FORMATS and accepts)


def _is_plain_heif(image: Image.Image) -> bool:
    return image.format == "HEIF" and image.mode == "RGB"


def _max_pixels(image: Image.Image) -> float:
    return _MAX_DECODING_BYTES / _pixel_bytes(image)


def _needs_tiled_decoding(image: Image.Image) -> bool:
    """Tiles are used only if the photo is too large to decode at once, since that way uses more cores."""
    tiling = _is_plain_heif(image) and image.width * image.height > _max_pixels(image) and image.info.get("tiling")
    return bool(tiling and tiling["tile_width"] * tiling["tile_height"] <= _MAX_TILE_PIXELS and can_read_tiles())


def _pixel_bytes(image: Image.Image) -> float:
    if not isinstance(image, JpegImageFile):
        return _PIXEL_BYTES.get(str(image.format), _USUAL_PIXEL_BYTES)
    # A large one is decoded at half size or less, but a progressive one first needs two bytes for every sample.
    samples = [across * down for _, across, down, _ in image.layer]
    return 1 + (2 * sum(samples) / max(*samples, 1) if "progressive" in image.info else 0)


def _decode(image: Image.Image, path: Path, working_pixels: int) -> Pixels:
    def excess(width: int, height: int) -> int:
        return math.ceil(math.sqrt(width * height / working_pixels))

    if _needs_tiled_decoding(image):
        step = excess(*image.size)
        return _join_bands(map(Image.fromarray, read_tile_rows(path, step)), image.size, step, None)
    heif = None
    if _is_plain_heif(image):  # Pillow would first make a copy of all that its decoder gives.
        heif = np.asarray(pillow_heif.open_heif(path))
    else:
        if (step := excess(*image.size)) > 1:
            image.draft(None, (image.width // step, image.height // step))
        image.load()
    width, height = image.size if heif is None else heif.shape[1::-1]
    step = excess(width, height)
    rows = step * max(1, _BAND_PIXELS // (width * step))

    def bands() -> Iterator[Image.Image]:
        for top in range(0, height, rows):
            bottom = min(top + rows, height)
            yield image.crop((0, top, width, bottom)) if heif is None else Image.fromarray(heif[top:bottom])

    white = max(float(np.asarray(band).max()) for band in bands()) if image.mode.startswith(("I", "F")) else None
    return _join_bands(bands(), (width, height), step, white)


def _join_bands(bands: Iterator[Image.Image], size: tuple[int, int], step: int, white: float | None) -> Pixels:
    pixels, top = np.zeros((math.ceil(size[1] / step), math.ceil(size[0] / step), 3), np.uint8), 0
    for band in bands:
        rgb = _as_rgb(band, white) if step == 1 else _as_rgb(band, white).reduce(step)
        bgr = np.frombuffer(rgb.tobytes("raw", "BGR"), np.uint8)
        pixels[top : top + rgb.height] = bgr.reshape(rgb.height, rgb.width, 3)
        top += rgb.height
    return pixels


def _read_orientation(image: Image.Image) -> object:
    with suppress(Exception):  # Damaged tags can raise nearly anything, and the picture is still whole.
        return image.getexif().get(ExifTags.Base.Orientation)
    return None


def _apply_orientation(pixels: Pixels, orientation: object) -> Pixels:
    swaps, flip = _ORIENTATIONS.get(orientation, (False, None)) if isinstance(orientation, int) else (False, None)
    pixels = cv2.transpose(pixels) if swaps else pixels
    return pixels if flip is None else cv2.flip(pixels, flip, pixels)


def _as_rgb(image: Image.Image, white: float | None) -> Image.Image:
    if white is not None:  # Pillow would clip deep grey levels to white instead of scaling them.
        image = Image.fromarray(cv2.convertScaleAbs(np.asarray(image, np.float32), alpha=255 / max(white, 1e-9)))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _read_taken_at(image: Image.Image) -> datetime | None:
    try:
        tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
        # A camera writes a time or zone that it does not know as blanks between the colons.
        names = ExifTags.Base.DateTimeOriginal, ExifTags.Base.OffsetTimeOriginal
        return datetime.fromisoformat("".join(tags.get(name, "").strip(" :\0") for name in names).replace(":", "-", 2))
    except Exception:
        return None
