"""QR codes."""

import segno

# Scoring all eight masks takes several times as long, and gains nothing on text that is mostly random.
_MASK = 2


def qr_data_url(text: str) -> str:
    """An SVG picture of the code, with its white margin, to use as an image's source."""
    code = segno.make_qr(text, error="m", mask=_MASK)
    return str(code.svg_data_uri(light="white", omitsize=True))
