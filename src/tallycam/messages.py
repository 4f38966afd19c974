"""Errors and notices whose wording depends on who reads them: a terminal, a page, a program or an exported file."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Self


class Interface(StrEnum):
    CLI = "cli"
    WEB = "web"
    PYTHON = "python"
    FILE = "file"  # An exported report, whose reader may have no Tallycam at hand. It carries no hints.


@dataclass(frozen=True, kw_only=True)
class Hint:
    """What to do next, as a sentence for each interface. Python gets the command line's if it has none of its own."""

    cli: str = ""
    web: str = ""
    python: str = ""

    def render(self, interface: Interface) -> str:
        hints = {Interface.CLI: self.cli, Interface.WEB: self.web, Interface.PYTHON: self.python or self.cli}
        return hints.get(interface, "")


@dataclass(frozen=True)
class Term:
    """Words that name a key or the syntax of a file, and those that a page shows in their place."""

    text: str
    web: str

    def render(self, interface: Interface) -> str:
        return self.web if interface == Interface.WEB else self.text


class Message(str):
    """A string in the command line's wording, which keeps its parts so that it can be worded for another interface.

    An f-string or a string method returns plain text. To keep the hints, nest it: `Message("Skipped ", message)`.
    """

    parts: tuple[str | Hint | Term, ...]

    def __new__(cls, *parts: str | Hint | Term) -> Self:
        message = super().__new__(cls, _render_parts(parts, Interface.CLI))
        message.parts = parts
        return message

    def __getnewargs__(self) -> tuple[str | Hint | Term, ...]:  # type: ignore[override]
        return self.parts


def render(message: str, interface: Interface) -> str:
    """Word a message for one interface. Plain text is the same in all of them."""
    return _render_parts(message.parts, interface) if isinstance(message, Message) else message


def join_messages(separator: str, messages: Iterable[str]) -> Message:
    """Like `separator.join(messages)`, but it keeps their hints."""
    return Message(*[part for message in messages for part in (separator, message)][1:])


def _render_parts(parts: Iterable[str | Hint | Term], interface: Interface) -> str:
    text = ""
    for part in parts:
        words = render(part, interface) if isinstance(part, str) else part.render(interface)
        if isinstance(part, Hint) and text and words:
            text += " " if text.endswith((".", "?")) else ". "
        text += words
    return text
