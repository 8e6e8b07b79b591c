"""Limits how many jobs of one queue a verifier runs at once."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager

import anyio

ReleaseSlot = Callable[[], AbstractAsyncContextManager[None]]
"""Within this context the job holds no slot, so that the jobs of its child run can have it."""


class Slots:
    """Each queue has slots of its own, so that an agent's short evaluation never waits for a long verdict."""

    def __init__(self, count: int) -> None:
        self._limiter = anyio.CapacityLimiter(count)

    async def until_one_is_free(self) -> None:
        async with self._limiter:
            pass

    @asynccontextmanager
    async def hold(self) -> AsyncIterator[ReleaseSlot]:
        """Wait for a slot, and hold it until the block ends. Yield a way to release it for a while."""
        limiter, job = self._limiter, object()

        @asynccontextmanager
        async def release_slot() -> AsyncIterator[None]:
            limiter.release_on_behalf_of(job)
            yield
            await limiter.acquire_on_behalf_of(job)

        await limiter.acquire_on_behalf_of(job)
        try:
            yield release_slot
        finally:
            if job in limiter.statistics().borrowers:
                limiter.release_on_behalf_of(job)
