"""Clones of one session, so that threads can run it side by side."""

import contextlib
from collections.abc import Mapping
from typing import Any, Self

from falconet._errors import Error
from falconet._session import Session


class SessionPool:
    """Grows to one clone for each run that overlaps. They all share the packed weights.

    It needs no lock, since a list's `pop` and `append` are atomic, so a fork cannot leave one held.
    """

    def __init__(self, session: Session) -> None:
        self._first = session
        self._idle = [session]  # The last one ran most recently.
        # Cloning waits for a session's run to end, so this one never runs. A session that cannot
        # be opened again after pickling raises its error when it is used.
        self._prototype = session
        with contextlib.suppress(Error):
            self._prototype = session.clone()

    def run(self, inputs: Mapping[str, Any], **options: Any) -> dict[str, Any]:
        try:
            session = self._idle.pop()
        except IndexError:
            session = self._prototype.clone()
        try:
            return session.run(inputs, **options)
        finally:
            self._idle.append(session)

    def __reduce__(self) -> tuple[type[Self], tuple[Session]]:
        return type(self), (self._first,)
