"""Tracks which hosts and verifiers are alive, from their heartbeats."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio

from coordinator.rules.placement import Presence
from evidence_board.nats.connection import Connection
from evidence_board.nats.heartbeats import (
    INTERVAL,
    MOST_MISSED,
    Heartbeat,
    HeartbeatSender,
    receiving_heartbeats,
    sending_heartbeats,
)

_ONE_ROUND = 3
"""By the coordinator's third heartbeat, every other process has sent one too."""


class Membership:
    """Keeps `presence` current. Its clock is the coordinator's own heartbeat, as the server returns it.

    So while the coordinator is paused or cut off, no time passes here, and it takes nobody for dead.
    """

    def __init__(self, run: str, sender: HeartbeatSender) -> None:
        self._run, self._sender = run, sender
        self._now, self._ticked = 0, 0.0
        self._hosts: dict[str, tuple[int, bool]] = {}
        self._verifiers: dict[str, tuple[int, str]] = {}
        self.presence = Presence(heard_everyone=False)

    def _tick(self, heartbeat: Heartbeat) -> None:
        # Heartbeats that were sent early, or were held up and then arrive together, count once.
        if heartbeat.name == self._run and anyio.current_time() - self._ticked > INTERVAL / 2:
            self._now, self._ticked = self._now + 1, anyio.current_time()
            self._update()

    def _hear_host(self, heartbeat: Heartbeat) -> None:
        known = self._hosts.get(heartbeat.name)
        self._hosts[heartbeat.name] = self._now, heartbeat.draining
        if known is None:
            self._sender.send_now()
        if known is None or known[1] != heartbeat.draining:
            self._update()

    def _hear_verifier(self, heartbeat: Heartbeat) -> None:
        is_new = heartbeat.name not in self._verifiers
        self._verifiers[heartbeat.name] = self._now, heartbeat.machine
        if is_new:
            self._update()

    def _update(self) -> None:
        self._hosts = {name: heard for name, heard in self._hosts.items() if self._now - heard[0] < MOST_MISSED}
        draining = frozenset(name for name, (_, drains) in self._hosts.items() if drains)
        self._verifiers = {name: heard for name, heard in self._verifiers.items() if self._now - heard[0] < MOST_MISSED}
        self.presence = Presence(
            hosts=frozenset(self._hosts) - draining,
            draining=draining,
            verifiers=frozenset(self._verifiers),
            listened_long_enough=self._now >= MOST_MISSED,
            machines=len({machine for _, machine in self._verifiers.values()}) or 1,
            heard_everyone=self._now >= _ONE_ROUND,
        )


@asynccontextmanager
async def tracking_membership(connection: Connection, run: str) -> AsyncIterator[Membership]:
    """Send the coordinator's heartbeats, and listen to everyone's, while the block runs."""
    async with sending_heartbeats(connection, "coordinator", run) as sender:
        membership = Membership(run, sender)
        async with (
            receiving_heartbeats(connection, "worker", membership._hear_host),
            receiving_heartbeats(connection, "verifier", membership._hear_verifier),
            receiving_heartbeats(connection, "coordinator", membership._tick),
        ):
            sender.send_now()
            yield membership
