"""Restarts the local server, host and verifier when they die or hang."""

from collections.abc import Sequence

import anyio
from anyio.abc import TaskGroup

from coordinator.rules.stopping import stop
from coordinator.service import Coordinator
from evidence_board.nats.connection import Connection
from tasks.fs import disk_space
from waggle.console import warn
from waggle.errors import RunBroke
from waggle.launch.managed_process import RESTART_WINDOW, ManagedProcess

_STILL_STUCK = 5


async def watch_processes(coordinator: Coordinator, processes: Sequence[ManagedProcess], tasks: TaskGroup) -> None:
    """Restart each local process that exits. End the run if one that it needs keeps dying."""
    alive, state = list(processes), coordinator.log.state
    while True:
        await anyio.sleep(0.2)
        for managed in alive:
            if not (how_it_ended := managed.describe_exit()):
                continue
            if managed.name == "dashboard":
                warn(f"{how_it_ended}. The run goes on, and `waggle replay --web` shows it")
                alive.remove(managed)
            elif managed.restart():
                warn(f"{how_it_ended}. It was started again")
            elif managed.name == "worker":
                alive.remove(managed)
                tasks.start_soon(coordinator.emit, stop(state, "error", f"again and again, {how_it_ended}"))
            else:
                raise RunBroke(f"again and again, {how_it_ended}. When that is cured, `waggle resume` goes on.")


async def revive_after_a_full_disk(server: ManagedProcess, connection: Connection) -> None:
    """Kill a nats-server that is stuck although the disk has room again, so that `watch_processes` restarts it.

    nats-server can stop storing for good when a write fails.
    """
    while True:
        await anyio.sleep(1)
        if anyio.current_time() - connection.stuck_at < _STILL_STUCK and not disk_space.is_full(server.output.parent):
            server.process.kill()
            await anyio.sleep(RESTART_WINDOW)
