"""Sends and receives the heartbeats by which the processes know of each other. They are not stored."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress

import anyio
import msgspec
from nats.aio.msg import Msg

from evidence_board.nats.connection import Connection
from evidence_board.nats.subjects import Role, heartbeat_subject

INTERVAL = 1.0
MOST_MISSED = 8
"""A process counts as gone after this many missed heartbeats."""


class Heartbeat(msgspec.Struct, frozen=True):
    name: str
    """The name of the host, the verifier or the guest. A coordinator gives the id of its run."""
    draining: bool = False
    """It takes no new work, because it is shutting down or is a guest."""
    machine: str = ""
    """Only a verifier sets this. Verifiers whose timed runs must take turns name the same machine."""


class HeartbeatSender:
    def __init__(self, connection: Connection, role: Role, name: str, machine: str, takes_work: bool) -> None:
        self._connection = connection
        self._role = role
        self._name = name
        self._machine = machine
        self._draining = not takes_work
        self._send_now = anyio.Event()

    def send_now(self) -> None:
        """Send a heartbeat at once, so that a process that has just arrived need not wait for the next."""
        self._send_now.set()

    def drain(self) -> None:
        """Announce from now on that this process is shutting down, and takes no new work."""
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
    connection: Connection, role: Role, name: str, machine: str = "", takes_work: bool = True
) -> AsyncIterator[HeartbeatSender]:
    sender = HeartbeatSender(connection, role, name, machine, takes_work)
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
    """Wait up to `within` seconds for a heartbeat of the run's coordinator, and say whether one came."""
    heard = anyio.Event()

    def hear(heartbeat: Heartbeat) -> None:
        if heartbeat.name == run:
            heard.set()

    async with receiving_heartbeats(connection, "coordinator", hear):
        with anyio.move_on_after(within):
            await heard.wait()
    return heard.is_set()
