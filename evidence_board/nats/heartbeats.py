"""Heartbeats: how the roles know of each other. They are not stored."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress

import anyio
import msgspec
from nats.aio.msg import Msg

from evidence_board.nats.connection import Connection
from evidence_board.nats.subjects import Role, heartbeat_subject

INTERVAL = 1.0
MOST_MISSED = 8
"""After so many beats without one, a process counts as gone."""


class Heartbeat(msgspec.Struct, frozen=True):
    name: str
    """Of a host or a verifier, or of a coordinator's run."""
    draining: bool = False
    machine: str = ""
    """Of a verifier. Those that share a clock name the same one."""


class HeartbeatSender:
    def __init__(self, connection: Connection, role: Role, name: str, machine: str) -> None:
        self._connection, self._role, self._name, self._machine = connection, role, name, machine
        self._draining = False
        self._send_now = anyio.Event()

    def send_now(self) -> None:
        """Beat now, for someone who has just come."""
        self._send_now.set()

    def drain(self) -> None:
        self._draining = True
        self.send_now()

    async def _keep_sending(self) -> None:
        while True:
            self._send_now = anyio.Event()
            payload = msgspec.json.encode(Heartbeat(self._name, self._draining, self._machine))
            await self._connection.announce(heartbeat_subject(self._role), payload)
            with anyio.move_on_after(INTERVAL):
                await self._send_now.wait()


@asynccontextmanager
async def sending_heartbeats(
    connection: Connection, role: Role, name: str, machine: str = ""
) -> AsyncIterator[HeartbeatSender]:
    sender = HeartbeatSender(connection, role, name, machine)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(sender._keep_sending)
        yield sender
        tasks.cancel_scope.cancel()


def receiving_heartbeats(
    connection: Connection, role: Role, hear: Callable[[Heartbeat], None]
) -> AbstractAsyncContextManager[None]:
    def decode(message: Msg) -> None:
        with suppress(msgspec.MsgspecError):
            hear(msgspec.json.decode(message.data, type=Heartbeat))

    return connection.listen(heartbeat_subject(role), decode)


async def wait_for_coordinator(connection: Connection, run: str, within: float) -> bool:
    """Whether the run's coordinator is heard in that time."""
    heard = anyio.Event()
    async with receiving_heartbeats(
        connection, "coordinator", lambda heartbeat: heard.set() if heartbeat.name == run else None
    ):
        with anyio.move_on_after(within):
            await heard.wait()
    return heard.is_set()
