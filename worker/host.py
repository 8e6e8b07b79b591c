"""The host: a process that takes orders for agents, of every run on the server, and keeps them at work."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

import anyio
from anyio.abc import TaskStatus

from evidence_board import events as ev
from evidence_board.connection import Connection
from evidence_board.errors import BoardError
from evidence_board.log import Listener, Log
from evidence_board.queues import open_queue
from evidence_board.runs import Runs
from evidence_board.state import RunState
from evidence_board.store import open_store
from tasks.errors import TaskError
from tasks.sandbox.client import Offer
from worker.seat import Fatal, GiveUp, Seat
from worker.site import Site, open_site

Work = Callable[[Seat], Awaitable[None]]

RESTART_DELAYS = (1, 2, 4, 8)
_HEALTHY_AFTER = 60

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Hosted:
    log: Log
    crew: tuple[Site, Work] | str
    """Or why this host cannot serve the run."""


async def serve(connection: Connection, offer: Offer, listener: Listener | None) -> None:
    store, queue = await open_store(connection, "public"), await open_queue(connection, "agents")

    @asynccontextmanager
    async def equip(log: Log) -> AsyncIterator[Hosted]:
        plan = log.state.plan
        abi = offer.landlock_abi if plan.sandbox == "auto" else None
        async with AsyncExitStack() as held:
            crew: tuple[Site, Work] | str
            try:
                if plan.model and plan.sandbox == "auto" and abi is None:
                    raise Fatal(f"there is no sandbox for a model's commands ({offer.detail})")
                site = await held.enter_async_context(open_site(log, store, abi))
                crew = site, _work_for(site)
            except (BoardError, TaskError, ValueError, OSError, Fatal) as problem:
                crew = f"a host cannot serve this run: {problem}"
            yield Hosted(log, crew)

    async def take(task_status: TaskStatus[None]) -> None:
        # The order is held for as long as the agent lives, so it goes to another host if this one dies.
        async with queue.take() as delivery, runs.use(delivery.run, delivery.order) as hosted:
            task_status.started()
            if hosted:
                await _host(hosted, delivery.order.removeprefix("agent:"))

    async with anyio.create_task_group() as tasks:
        runs = Runs(connection, tasks, equip, listener)
        while True:
            await tasks.start(take)


def _work_for(site: Site) -> Work:
    """Each kind of agent has heavy imports, which only its own runs pay for."""
    if model := site.log.state.plan.model:
        from worker.agents.llm import ModelAgents

        return ModelAgents(site, model).work
    from worker.agents.tuner import Tuners

    return Tuners(site).work


async def _host(hosted: Hosted, name: str) -> None:
    log = hosted.log

    def over(state: RunState) -> bool:
        # A request in flight is allowed to return, so that the run knows what it cost.
        return state.stopping is not None and all(grant.author != name for grant in state.ledger.open.values())

    if over(log.state) or log.state.agents[name].stopped:
        return
    await log.append(ev.AgentStarted(), name)
    if isinstance(hosted.crew, str):
        await log.send(ev.AgentStopped(reason="fatal", detail=hosted.crew[:2000]), name)
    elif stopped := await log.unless(over, keep_working, Seat(hosted.crew[0], name), hosted.crew[1]):
        await log.send(stopped, name)


async def keep_working(seat: Seat, work: Work) -> ev.AgentStopped:
    """The boundary of an agent: it is started again after a crash, with growing delays, and then given up."""
    delays = iter(RESTART_DELAYS)
    while True:
        began = anyio.current_time()
        try:
            await work(seat)
            return ev.AgentStopped(reason="done")
        except (Fatal, GiveUp) as problem:
            return ev.AgentStopped(
                reason="fatal" if isinstance(problem, Fatal) else "gave_up", detail=str(problem)[:2000]
            )
        except Exception as problem:
            logger.warning("agent %s crashed: %r", seat.name, problem)
            if anyio.current_time() - began > _HEALTHY_AFTER:
                delays = iter(RESTART_DELAYS)
            if (delay := next(delays, None)) is None:
                return ev.AgentStopped(reason="gave_up", detail=f"it crashed again and again: {problem!r}"[:2000])
            await anyio.sleep(delay)
