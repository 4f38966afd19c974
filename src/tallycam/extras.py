"""The optional parts of the install, and the message for one that is missing."""

from enum import StrEnum
from importlib.util import find_spec

from tallycam.errors import TallycamError


class Extra(StrEnum):
    """The values are the extras' names in pyproject.toml."""

    CLUSTER = "cluster"
    OFFLINE = "offline"
    RESEARCH = "research"
    TRAIN = "train"

    @property
    def install_hint(self) -> str:
        return f'install Tallycam with its `{self}` extra, by running pip install ".[{self}]" in its folder'


def require_extra(extra: Extra, feature: str, *modules: str) -> None:
    """Raise an error that names the extra if any of the modules is not installed. Imports none of them."""
    if not all(map(find_spec, modules)):
        raise TallycamError(f"{feature} needs more packages: {extra.install_hint}.")
