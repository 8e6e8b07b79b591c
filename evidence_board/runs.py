"""Lets one process serve every run on a server: it follows a run from its first order until it ends."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Generic, TypeVar

import anyio
from anyio.abc import TaskGroup, TaskStatus

from evidence_board.connection import Connection
from evidence_board.log import Listener, Log, NoSuchRun, open_log

T = TypeVar("T")


class Runs(Generic[T]):
    """`equip` makes what the process needs for one run. That is kept until the run has ended and nobody uses it."""

    def __init__(
        self,
        connection: Connection,
        tasks: TaskGroup,
        equip: Callable[[Log], AbstractAsyncContextManager[T]],
        listener: Listener | None,
    ) -> None:
        self._connection, self._tasks, self._equip, self._listener = connection, tasks, equip, listener
        self._followed: dict[str, tuple[Log, T, set[anyio.Event]]] = {}
        self._lock = anyio.Lock()

    @asynccontextmanager
    async def use(self, run: str, order: str) -> AsyncIterator[T | None]:
        """The run's equipment, once its state shows the order. None if the run is over."""
        done = anyio.Event()
        async with self._lock:
            if run not in self._followed:
                await self._tasks.start(self._follow, run)
        if run not in self._followed:
            yield None
            return
        log, equipment, users = self._followed[run]
        users.add(done)
        try:
            await log.until(lambda state: order in state.seen)
            yield None if log.state.finished else equipment
        finally:
            users.discard(done)
            done.set()

    async def _follow(self, run: str, task_status: TaskStatus[None]) -> None:
        try:
            async with open_log(self._connection, run, self._listener) as log:
                if log.state.finished:
                    task_status.started()
                    return
                async with self._equip(log) as equipment:
                    users: set[anyio.Event] = set()
                    self._followed[run] = (log, equipment, users)
                    task_status.started()
                    await log.until(lambda state: state.finished)
                    del self._followed[run]
                    for done in list(users):
                        await done.wait()
        except NoSuchRun:
            task_status.started()
