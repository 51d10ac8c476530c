"""Objects that stand for a native one, and open it anew when they are unpickled."""

import contextlib
from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

from falconet._errors import Error

_Native = TypeVar("_Native")


class Handle(ABC, Generic[_Native]):
    """Pickles every attribute but the native object.

    If that cannot be opened again, the error comes from each use and not from unpickling. A pool's
    worker dies of an error in unpickling its task, and `multiprocessing.Pool` then waits for ever.
    """

    _opened: _Native | None

    @abstractmethod
    def _open(self) -> _Native:
        """Makes the native object from the other attributes."""

    @property
    def _native(self) -> _Native:
        if self._opened is None:
            self._opened = self._open()
        return self._opened

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_opened": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        with contextlib.suppress(Error):
            self._opened = self._open()
