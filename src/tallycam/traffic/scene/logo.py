"""Reading the logo for a survey's report."""

import base64
import io
from pathlib import Path

from tallycam.errors import FileError, file_errors

_MAX_PIXELS, _KEPT_SIZE_PX = 40_000_000, (720, 288)  # It is printed 45 mm wide, so this is 400 dots an inch.


def read_logo(path: Path) -> str:
    """Return a small PNG in Base64, which a study keeps, so that its report needs no other file."""
    from PIL import Image, ImageOps  # Pillow is slow to load.

    with file_errors(path, "read"), path.open("rb") as file:
        try:
            image = Image.open(file, formats=("PNG", "JPEG", "GIF", "WEBP", "BMP"))
            if image.width * image.height > _MAX_PIXELS:
                raise Image.DecompressionBombError
            logo = ImageOps.exif_transpose(image).convert("RGBA")
        except Image.DecompressionBombError:
            raise FileError(path, "is too large for a logo; save it with under 40 megapixels") from None
        except (OSError, ValueError, SyntaxError):
            raise FileError(path, "cannot be read as a logo; save it as PNG or JPEG") from None
    logo.thumbnail(_KEPT_SIZE_PX, Image.Resampling.LANCZOS)
    logo.info.clear()
    logo.save(png := io.BytesIO(), "PNG")
    return base64.b64encode(png.getvalue()).decode()
