"""Keeps the roll of hosts and verifiers, from their heartbeats."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio

from coordinator.placement import Presence
from evidence_board.beats import EVERY, MISSED, Beat, Heart, beating, hearing
from evidence_board.connection import Connection


class Roll:
    """Its clock is the coordinator's own beat, come back from the server.

    So while the coordinator is paused or cut off, no time passes here, and it takes nobody for dead.
    """

    def __init__(self, run: str, heart: Heart) -> None:
        self._run, self._heart = run, heart
        self._now, self._ticked = 0, 0.0
        self._hosts: dict[str, tuple[int, bool]] = {}
        self._machines: dict[str, int] = {}
        self.presence = Presence()

    def _tick(self, beat: Beat) -> None:
        # Beats that were hurried, or held up and then come all at once, count once.
        if beat.name == self._run and anyio.current_time() - self._ticked > EVERY / 2:
            self._now, self._ticked = self._now + 1, anyio.current_time()
            self._update()

    def _hear_host(self, beat: Beat) -> None:
        known = self._hosts.get(beat.name)
        self._hosts[beat.name] = self._now, beat.draining
        if known is None:
            self._heart.hurry()
        if known is None or known[1] != beat.draining:
            self._update()

    def _hear_verifier(self, beat: Beat) -> None:
        self._machines[beat.machine] = self._now

    def _update(self) -> None:
        self._hosts = {name: heard for name, heard in self._hosts.items() if self._now - heard[0] < MISSED}
        draining = frozenset(name for name, (_, drains) in self._hosts.items() if drains)
        self._machines = {name: heard for name, heard in self._machines.items() if self._now - heard < MISSED}
        hosts, machines = frozenset(self._hosts) - draining, len(self._machines)
        self.presence = Presence(hosts, draining, machines > 0, self._now >= MISSED, max(machines, 1))


@asynccontextmanager
async def keeping_roll(connection: Connection, run: str) -> AsyncIterator[Roll]:
    async with beating(connection, "coordinator", run) as heart:
        roll = Roll(run, heart)
        async with (
            hearing(connection, "worker", roll._hear_host),
            hearing(connection, "verifier", roll._hear_verifier),
            hearing(connection, "coordinator", roll._tick),
        ):
            heart.hurry()
            yield roll
