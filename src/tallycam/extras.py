"""The optional parts of the install, and the message for one that is missing."""

from enum import StrEnum
from importlib.util import find_spec

from tallycam.errors import TallycamError
from tallycam.messages import Hint, Message


class Extra(StrEnum):
    """The values are the extras' names in pyproject.toml."""

    CLUSTER = "cluster"
    OFFLINE = "offline"
    RESEARCH = "research"
    TRAIN = "train"


def require_extra(extra: Extra, feature: str, *modules: str) -> None:
    """Raise an error that names the extra if any of the modules is not installed. Imports none of them."""
    if not all(map(find_spec, modules)):
        hint = Hint(
            cli=f'Install Tallycam with its `{extra}` extra, by running pip install ".[{extra}]" in its folder.',
            web="Ask whoever runs the server to install them.",
        )
        raise TallycamError(Message(f"{feature} needs more packages.", hint))
