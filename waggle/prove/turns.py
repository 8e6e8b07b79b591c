"""Lets a suite's benchmarks take turns, a pair at a time. Those that the change seems to reach go first."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import anyio


class Turns:
    def __init__(self) -> None:
        self._waiting: dict[anyio.Event, Callable[[], float]] = {}
        self._is_taken = False

    @asynccontextmanager
    async def turn(self, urgency: Callable[[], float]) -> AsyncIterator[None]:
        """Wait until no more urgent benchmark does. If one is cancelled, all are."""
        if self._is_taken:
            self._waiting[mine := anyio.Event()] = urgency
            await mine.wait()
        self._is_taken = True
        try:
            yield
        finally:
            if self._waiting:
                del self._waiting[first := max(self._waiting, key=lambda each: self._waiting[each]())]
                first.set()
            else:
                self._is_taken = False
