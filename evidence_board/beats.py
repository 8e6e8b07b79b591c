"""Heartbeats: how the roles know of each other. They are not stored."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress

import anyio
import msgspec
from nats.aio.msg import Msg

from evidence_board.connection import Connection
from evidence_board.names import Role, beat_subject

EVERY = 1.0
MISSED = 8
"""After so many beats without one, a process counts as gone."""


class Beat(msgspec.Struct, frozen=True):
    name: str
    """Of a host or a verifier, or of a coordinator's run."""
    draining: bool = False
    machine: str = ""
    """Of a verifier. Those that share a clock name the same one."""


class Heart:
    def __init__(self, connection: Connection, role: Role, name: str, machine: str) -> None:
        self._connection, self._role, self._name, self._machine = connection, role, name, machine
        self._draining = False
        self._hurry = anyio.Event()

    def hurry(self) -> None:
        """Beat now, for someone who has just come."""
        self._hurry.set()

    def drain(self) -> None:
        self._draining = True
        self.hurry()

    async def _beat(self) -> None:
        while True:
            self._hurry = anyio.Event()
            payload = msgspec.json.encode(Beat(self._name, self._draining, self._machine))
            await self._connection.announce(beat_subject(self._role), payload)
            with anyio.move_on_after(EVERY):
                await self._hurry.wait()


@asynccontextmanager
async def beating(connection: Connection, role: Role, name: str, machine: str = "") -> AsyncIterator[Heart]:
    heart = Heart(connection, role, name, machine)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(heart._beat)
        yield heart
        tasks.cancel_scope.cancel()


def hearing(connection: Connection, role: Role, hear: Callable[[Beat], None]) -> AbstractAsyncContextManager[None]:
    def decode(message: Msg) -> None:
        with suppress(msgspec.MsgspecError):
            hear(msgspec.json.decode(message.data, type=Beat))

    return connection.listen(beat_subject(role), decode)


async def next_beat(connection: Connection, run: str, within: float) -> bool:
    """Whether the run's coordinator is heard in that time."""
    heard = anyio.Event()
    async with hearing(connection, "coordinator", lambda beat: heard.set() if beat.name == run else None):
        with anyio.move_on_after(within):
            await heard.wait()
    return heard.is_set()
