"""Keeps an outside agent at work: starts its program again while that is of use, and stops it if no one is watching."""

import math
from collections.abc import Awaitable, Callable

from evidence_board.concurrency import task_group
from evidence_board.nats.heartbeats import INTERVAL, MOST_MISSED, wait_for_coordinator
from evidence_board.nats.log import Log
from worker.runtime.agent_context import AgentContext
from worker.runtime.errors import GiveUp

UNTIL_THE_RUN_ENDS = 10.0**9

Start = Callable[[], Awaitable[tuple[str | None, str]]]
"""Runs the program. Returns what went wrong, if anything, and the end of what it printed."""


async def keep_starting(agent: AgentContext, program: str, start: Start) -> None:
    """Start the program again whenever it ends, for as long as that brings a new snapshot."""
    while True:
        tried = len(agent.tried)
        if not (end := await _while_coordinated(agent.run.log, start)):
            continue
        problem, printed = end
        if len(agent.tried) == tried and (problem or not tried):
            raise GiveUp(f"{program} {problem or 'ended with nothing evaluated'}. Its output ends: {printed}")
        if len(agent.tried) == tried or agent.state.evaluations_left <= 0:
            return


async def _while_coordinated(log: Log, start: Start) -> tuple[str | None, str] | None:
    """Run the program, but stop it if the coordinator falls silent, since no grant limits its spending.

    In that case, return None once the coordinator is back.
    """
    end = None

    async def watch() -> None:
        while await wait_for_coordinator(log.connection, log.run, MOST_MISSED * INTERVAL):
            pass
        tasks.cancel_scope.cancel()

    async with task_group() as tasks:
        tasks.start_soon(watch)
        end = await start()
        tasks.cancel_scope.cancel()
    if end is None:
        await wait_for_coordinator(log.connection, log.run, math.inf)
    return end
