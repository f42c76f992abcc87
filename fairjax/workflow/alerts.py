"""Telling the user as soon as something is found, and remembering it for the report or the certificate file."""

import warnings
from collections.abc import Callable, Iterable

from fairjax.errors import FairjaxWarning


class Alerts:
    """The warnings of one run, in order, each raised once. `reword` fits a message to the interface in use."""

    def __init__(self, reword: Callable[[str], str] = str) -> None:
        self._reword = reword
        self.told: tuple[str, ...] = ()
        self.grave: tuple[str, ...] = ()

    def tell(self, messages: Iterable[str], *, grave: bool = False) -> None:
        """A `grave` warning may void the result, so it is repeated beside the verdict."""
        for message in map(self._reword, messages):
            if message not in self.told:
                self.told += (message,)
                self.grave += (message,) if grave else ()
                warnings.warn(message, FairjaxWarning, stacklevel=2)
