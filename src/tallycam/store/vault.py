"""The site's key, and sealing with it."""

import os
import secrets
from pathlib import Path
from typing import Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from tallycam.errors import FileError, blaming
from tallycam.files import replacing

_KEY_BYTES = 32
_NONCE_BYTES = 12
_CURE = "Restore it from a backup: without it the enrolled faces cannot be read"


class Vault:
    """AES-256-GCM. A sealed value opens only for the `purpose` that it was sealed for."""

    def __init__(self, path: Path) -> None:
        self._path = path
        if not path.exists():
            raise FileError(path, f"the site's key is missing. {_CURE}")
        with blaming(path, "read"):
            key = path.read_bytes()
            if path.stat().st_mode & 0o077 and os.access(path, os.W_OK):
                path.chmod(0o600)  # Copying a site often loosens it.
        if len(key) != _KEY_BYTES:
            raise FileError(path, f"is not a site's key. {_CURE}")
        self._cipher = AESGCM(key)

    @classmethod
    def create(cls, path: Path) -> Self:
        """Make a key, unless an interrupted first start has left one."""
        if not path.exists():
            with replacing(path) as draft:
                draft.touch(0o600)
                with draft.open("wb") as file:
                    file.write(secrets.token_bytes(_KEY_BYTES))
                    file.flush()
                    os.fsync(file.fileno())
        return cls(path)

    def seal(self, plain: bytes, purpose: str) -> bytes:
        nonce = secrets.token_bytes(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, plain, purpose.encode())

    def open(self, sealed: bytes, purpose: str) -> bytes:
        try:
            return self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], purpose.encode())
        except InvalidTag:
            raise FileError(self._path, f"is not the key that this site's data was sealed with. {_CURE}") from None
