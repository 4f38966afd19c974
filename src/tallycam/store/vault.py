"""The site's key, and encryption with it."""

import hashlib
import hmac
import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from tallycam.errors import FileError, file_errors
from tallycam.files import write_private

KEY_FILE = "key"
# A key waits under this name until its register has been saved, so `key` without a register always means a loss.
_PENDING_KEY_FILE = ".key-waiting"
_KEY_BYTES = 32
_NONCE_BYTES = 12
_KEY_ADVICE = "Copy the right one from its backup, or from another server of this site: the enrolled faces need it"


def hash_secret(secret: str) -> str:
    """The form in which a random token is stored."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Vault:
    """AES-256-GCM. `seal` encrypts a value, and `open` decrypts it only if it is given the same `purpose`."""

    def __init__(self, path: Path, key: bytes | None = None) -> None:
        self.path = path
        if key is None:
            if not path.exists():
                raise FileError(path, f"the site's key is missing. {_KEY_ADVICE}")
            with file_errors(path, "read"), path.open("rb") as file:
                key = file.read(_KEY_BYTES + 1)
        if len(key) != _KEY_BYTES:
            raise FileError(path, f"is not a site's key. {_KEY_ADVICE}")
        self._key, self._cipher = key, AESGCM(key)
        self._digest_key = hmac.digest(key, b"digests", "sha256")

    @classmethod
    def create(cls, folder: Path) -> Self:
        """Create the key for a register that is about to be saved."""
        vault = cls(folder / KEY_FILE, secrets.token_bytes(_KEY_BYTES))
        vault.copy_to(folder / _PENDING_KEY_FILE)
        return vault

    @classmethod
    def load_for_site(cls, folder: Path, key_check: str) -> Self:
        path = folder / KEY_FILE
        if not path.exists():
            with suppress(FileError, OSError):  # There is none, or it is another register's, or it has just been moved.
                if cls(folder / _PENDING_KEY_FILE).matches_key_check(key_check):
                    (folder / _PENDING_KEY_FILE).rename(path)
        vault = cls(path)
        vault.open(bytes.fromhex(key_check), "key check")
        with suppress(OSError):
            if path.stat().st_mode & 0o077 and os.access(path, os.W_OK):
                path.chmod(0o600)  # Copying a site often loosens its permissions.
        return vault

    def copy_to(self, path: Path) -> None:
        write_private(path, self._key)

    def make_key_check(self) -> str:
        """Return a value by which a register or a backup can verify its key."""
        return self.seal(b"", "key check").hex()

    def matches_key_check(self, key_check: str) -> bool:
        with suppress(FileError, ValueError):
            return self.open(bytes.fromhex(key_check), "key check") == b""
        return False

    def digest(self, text: str) -> str:
        """Return a keyed digest, against which no guess can be checked without the key."""
        return hmac.digest(self._digest_key, text.encode(), "sha256")[:12].hex()

    def seal(self, plain: bytes, purpose: str) -> bytes:
        nonce = secrets.token_bytes(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, plain, purpose.encode())

    def open(self, sealed: bytes, purpose: str) -> bytes:
        try:
            return self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], purpose.encode())
        except InvalidTag:
            raise FileError(
                self.path, f"is not the key that this site's data was encrypted with. {_KEY_ADVICE}"
            ) from None
