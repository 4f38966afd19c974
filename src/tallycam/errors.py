"""Errors that a user can fix."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tallycam.messages import Hint, Interface, Message, render


class TallycamError(Exception):
    """Interfaces show its `message` without a traceback. `str(error)` is that message as worded for Python."""

    @property
    def message(self) -> str:
        """The cause, and any hints. Use it to put this error into another message."""
        return self.args[0] if self.args and isinstance(self.args[0], str) else super().__str__()

    def __str__(self) -> str:
        return render(self.message, Interface.PYTHON)


class FileError(TallycamError):
    """One file cannot be used. Jobs over many files carry on with the others."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(path, reason)
        self.path = path
        self.reason = reason

    @property
    def message(self) -> str:
        return Message(f"{self.path}: ", self.reason)


class DatabaseUnavailableError(FileError):
    """The register's database cannot be used now: it is down, out of reach, full, read-only or damaged."""


class NotFoundError(TallycamError):
    """The record that was asked for does not exist."""


class ForbiddenError(TallycamError):
    """The user's account does not give access to the record."""


class ConflictError(TallycamError):
    """The change cannot be made in the record's present state."""


class WouldReplaceError(TallycamError):
    """Data would be replaced, and the caller has not allowed that."""


class MissingAssetError(TallycamError):
    """A model or sample is not on this machine and cannot be fetched."""


class MissingMethodError(MissingAssetError):
    """A method's model is not available. `alternatives` are other values for `option`, best first."""

    def __init__(self, cause: str, option: str, alternatives: tuple[str, ...]) -> None:
        super().__init__(cause, option, alternatives)
        self.cause = cause
        self.option = option
        self.alternatives = alternatives

    @property
    def message(self) -> str:
        if not self.alternatives:
            return self.cause
        options = " or ".join(f"--{self.option} {name}" for name in self.alternatives)
        keywords = " or ".join(f"{self.option}={name!r}" for name in self.alternatives)
        hint = Hint(
            cli=f"Or accept a weaker method: {options}.",
            python=f"Or accept a weaker method: {keywords}.",
        )
        return Message(self.cause, hint)


@contextmanager
def file_errors(path: Path, action: str) -> Iterator[None]:
    """Report an operating system error as "`path`: cannot be `action`"."""
    try:
        yield
    except OSError as error:
        raise FileError(path, f"cannot be {action}: {error.strerror or error}") from error
