"""What is applied is exactly what was previewed."""

from tallycam.errors import TallycamError


class OutdatedPreviewError(TallycamError):
    """The file or the register has changed since the preview."""


def check_preview(expected: str | None, found: str) -> None:
    """Each is a digest of what an import does. Call this before its transaction ends."""
    if expected is not None and expected != found:
        raise OutdatedPreviewError(
            "Nothing was changed, because the result would no longer be what the preview showed. Preview it again."
        )
