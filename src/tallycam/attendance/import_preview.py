"""Checking that an import does exactly what its preview showed."""

import hashlib
import json
from collections.abc import Iterable

from tallycam.errors import TallycamError


class OutdatedPreviewError(TallycamError):
    """The file or the register has changed since the preview."""


def preview_digest(changes: object, contents: Iterable[bytes] = ()) -> str:
    """A digest of an import's changes and files."""
    digest = hashlib.sha256(json.dumps(changes).encode())
    for content in contents:
        digest.update(content)
    return digest.hexdigest()[:16]


def check_preview(expected: str | None, actual: str) -> None:
    """Call this before the import's transaction ends."""
    if expected is not None and expected != actual:
        raise OutdatedPreviewError(
            "Nothing was changed, because the result would no longer be what the preview showed. Preview it again."
        )
