"""Faults that a user can mend."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class TallycamError(Exception):
    """The message names the cause and the cure; interfaces print it without a traceback."""


class FileError(TallycamError):
    """One file cannot be used. Jobs over many files carry on with the others."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(path, reason)
        self.path = path
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


class DatabaseUnavailableError(FileError):
    """The register's database cannot be used now: it is down, out of reach, full, read-only or damaged."""


class WouldReplaceError(TallycamError):
    """Data would be replaced, and the caller has not said that it may be."""


class MissingAssetError(TallycamError):
    """A model or sample is not on this machine and cannot be fetched."""


class MissingMethodError(MissingAssetError):
    """A method's model cannot be had; `alternatives` are other values for `option`, best first."""

    def __init__(self, cause: str, option: str, alternatives: tuple[str, ...]) -> None:
        super().__init__(cause, option, alternatives)
        self.cause = cause
        self.option = option
        self.alternatives = alternatives

    def __str__(self) -> str:
        choices = " or ".join(f"--{self.option} {name}" for name in self.alternatives)
        return f"{self.cause} Or accept a weaker method: {choices}." if choices else self.cause


@contextmanager
def file_errors(path: Path, action: str) -> Iterator[None]:
    """Report an operating system error as "`path`: cannot be `action`"."""
    try:
        yield
    except OSError as error:
        raise FileError(path, f"cannot be {action}: {error.strerror or error}") from error
