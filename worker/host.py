"""The host: a process that follows every run on the server, and works the agents that are placed on it."""

import logging

import anyio

from evidence_board.beats import Beat, beating, hearing
from evidence_board.connection import Connection
from evidence_board.errors import Damage
from evidence_board.log import Listener, LogLost, NoSuchRun, open_log
from evidence_board.store import Store
from tasks.sandbox.client import Offer
from worker.crew import Crew

_KEPT_WITHOUT_COORDINATOR = 600
"""Seconds. Until then the agents keep their conversations, and go on with them if the run is resumed."""

logger = logging.getLogger(__name__)


async def serve(
    connection: Connection, name: str, offer: Offer, listener: Listener | None, draining: anyio.Event
) -> None:
    """Once `draining` is set it takes no more agents, and returns when its own have left."""
    store = Store(connection, "public")
    heard: dict[str, float] = {}

    def hear(beat: Beat) -> None:
        if beat.name not in heard and not draining.is_set():
            heart.hurry()
            runs.start_soon(follow, beat.name)
        heard[beat.name] = anyio.current_time()

    async def let_go_when_silent(run: str, scope: anyio.CancelScope) -> None:
        while (left := heard[run] + _KEPT_WITHOUT_COORDINATOR - anyio.current_time()) > 0:
            await anyio.sleep(left)
        scope.cancel()

    async def follow(run: str) -> None:
        try:
            async with open_log(connection, run, listener) as log, anyio.create_task_group() as tasks:
                tasks.start_soon(let_go_when_silent, run, tasks.cancel_scope)
                await Crew(log, store, name, offer, draining).work()
                tasks.cancel_scope.cancel()
        except* (NoSuchRun, LogLost, Damage) as problems:
            logger.warning("%s", problems.exceptions[0])
        del heard[run]

    async with (
        beating(connection, "worker", name) as heart,
        anyio.create_task_group() as runs,
        hearing(connection, "coordinator", hear),
    ):
        await draining.wait()
        heart.drain()
