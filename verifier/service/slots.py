"""Chooses which of the waiting jobs a verifier runs next."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager

import anyio

ReleaseSlot = Callable[[], AbstractAsyncContextManager[None]]
"""Within this context the job holds no slot, so that the jobs of its child run can have it."""


class Slots:
    """Limits how many jobs run at once.

    Verdicts go before evaluations, but never twice in a row, so that neither kind can starve the other.
    """

    def __init__(self, count: int) -> None:
        self._free = count
        self._waiting: dict[bool, list[anyio.Event]] = {True: [], False: []}
        self._last_was_urgent = False
        self._freed = anyio.Event()

    async def until_one_is_free(self) -> None:
        while not self._free:
            await self._freed.wait()

    @asynccontextmanager
    async def hold(self, urgent: bool) -> AsyncIterator[ReleaseSlot]:
        """Wait for a slot, and hold it until the block ends. Yield a way to release it for a while."""
        turn = anyio.Event()

        @asynccontextmanager
        async def release_slot() -> AsyncIterator[None]:
            nonlocal turn
            self._leave(turn, urgent)
            turn = anyio.Event()
            yield
            await self._wait(turn, urgent)

        try:
            await self._wait(turn, urgent)
            yield release_slot
        finally:
            self._leave(turn, urgent)

    async def _wait(self, turn: anyio.Event, urgent: bool) -> None:
        self._waiting[urgent].append(turn)
        self._hand_out()
        await turn.wait()

    def _leave(self, turn: anyio.Event, urgent: bool) -> None:
        if turn.is_set():
            self._free += 1
            self._hand_out()
            self._freed.set()
            self._freed = anyio.Event()
        elif turn in self._waiting[urgent]:
            self._waiting[urgent].remove(turn)

    def _hand_out(self) -> None:
        while self._free and (self._waiting[True] or self._waiting[False]):
            urgent = bool(self._waiting[True]) and not (self._last_was_urgent and self._waiting[False])
            self._free -= 1
            self._last_was_urgent = urgent
            self._waiting[urgent].pop(0).set()
