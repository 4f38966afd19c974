"""Choosing a method by name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from tallycam.errors import MissingAssetError, MissingMethodError, TallycamError

Method = TypeVar("Method")


@dataclass(frozen=True)
class MethodRegistry(Generic[Method]):
    """The methods for one role. When a model is missing, the error offers weaker methods, but none is used unasked."""

    option: str
    factories: Mapping[str, Callable[[str], Method]]  # each takes a device
    preference: tuple[str, ...]
    # It takes any other name and a device, and returns the method for it, such as a model in a file, or None.
    fallback_factory: Callable[[str, str], Method | None] = lambda name, device: None

    @property
    def default(self) -> str:
        return self.preference[0]

    def make(self, name: str | None, device: str) -> Method:
        name = name or self.default
        if name not in self.factories:
            if method := self.fallback_factory(name, device):
                return method
            raise TallycamError(f"There is no {self.option} called {name!r}. Choose from: {', '.join(self.factories)}.")
        try:
            return self.factories[name](device)
        except MissingAssetError as error:
            weaker = self.preference[self.preference.index(name) + 1 :] if name in self.preference else ()
            raise MissingMethodError(error.message, self.option, weaker) from error
