"""The optional parts of the install, and the message for one that is missing."""

from enum import StrEnum
from importlib.util import find_spec

from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message


class Extra(StrEnum):
    """The extras that a command checks for, by their names in pyproject.toml."""

    CLUSTER = "cluster"
    RESEARCH = "research"
    TRAIN = "train"


def require_extra(extra: Extra, feature: str, *modules: str) -> None:
    """Raise an error that names the extra if any of the modules is not installed. Imports none of them."""
    if not all(map(find_spec, modules)):
        command = f'In its folder, run: pip install ".[{extra}]"'
        hint = Hint(cli=command, python=command, web="Ask whoever runs the server to install it.")
        raise TallycamError(Message(f"{feature} needs Tallycam's “{extra}” extra.", hint))
