"""Runs the host, a process that follows every run on the server and runs the agents that are placed on it."""

import logging

import anyio

from evidence_board.errors import CorruptData
from evidence_board.nats.connection import Connection
from evidence_board.nats.heartbeats import Heartbeat, receiving_heartbeats, sending_heartbeats
from evidence_board.nats.log import Listener, LogLost, NoSuchRun, open_log
from evidence_board.nats.object_store import Store
from tasks.sandbox.base import Sandbox
from worker.supervisor import AgentSupervisor

_KEPT_WITHOUT_COORDINATOR = 600
"""A run is kept for this many seconds after its coordinator's last heartbeat. Until then the agents keep their
conversations, and go on with them if the run is resumed."""

logger = logging.getLogger(__name__)


async def serve(
    connection: Connection, name: str, sandbox: Sandbox, listener: Listener | None, draining: anyio.Event
) -> None:
    """Host agents until `draining` is set. Then take no more, and return when those already here have left."""
    store = Store(connection, "public")
    last_heartbeat: dict[str, float] = {}

    def on_heartbeat(heartbeat: Heartbeat) -> None:
        if heartbeat.name not in last_heartbeat and not draining.is_set():
            sender.send_now()
            runs.start_soon(follow, heartbeat.name)
        last_heartbeat[heartbeat.name] = anyio.current_time()

    async def cancel_when_silent(run: str, scope: anyio.CancelScope) -> None:
        while (left := last_heartbeat[run] + _KEPT_WITHOUT_COORDINATOR - anyio.current_time()) > 0:
            await anyio.sleep(left)
        scope.cancel()

    async def follow(run: str) -> None:
        try:
            async with open_log(connection, run, listener) as log, anyio.create_task_group() as tasks:
                tasks.start_soon(cancel_when_silent, run, tasks.cancel_scope)
                await AgentSupervisor(log, store, name, sandbox, draining).work()
                tasks.cancel_scope.cancel()
        except* (NoSuchRun, LogLost, CorruptData) as problems:
            logger.warning("%s", problems.exceptions[0])
        del last_heartbeat[run]

    async with (
        sending_heartbeats(connection, "worker", name) as sender,
        anyio.create_task_group() as runs,
        receiving_heartbeats(connection, "coordinator", on_heartbeat),
    ):
        await draining.wait()
        sender.drain()
