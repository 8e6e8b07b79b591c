"""Supervises the agents of one run that are placed on this host: it starts, restarts and stops them."""

import functools
import gc
import importlib
import logging
from contextlib import AsyncExitStack, suppress

import anyio
from anyio import to_thread
from anyio.abc import TaskGroup
from msgspec.structs import replace

from evidence_board import events as ev
from evidence_board.errors import BoardError
from evidence_board.nats.log import Log
from evidence_board.nats.object_store import Store
from evidence_board.state.run_state import RunState
from tasks.errors import TaskError
from tasks.fs import disk_space
from tasks.sandbox.base import Sandbox
from tasks.sandbox.registry import find_sandbox
from worker.agents.kind import Work
from worker.agents.registry import ROLES, find_kind
from worker.runtime.agent_context import AgentContext
from worker.runtime.errors import Fatal, GiveUp, Leaving, Retired
from worker.runtime.run_context import RunContext, open_run_context

RESTART_DELAYS = (1, 2, 4, 8)
"""A crashed agent waits these seconds before each restart. After the last one it gives up."""
_HEALTHY_AFTER = 60
"""An agent that ran for this many seconds before it crashed starts again at the shortest delay."""
_BETWEEN_STARTS = 0.02
"""Many agents start this many seconds apart. A thousand that started at once would all be answered at once too, again
and again."""

logger = logging.getLogger(__name__)


class AgentSupervisor:
    """Keeps the agents that run on this host in step with the placements in one run's log."""

    def __init__(self, log: Log, store: Store, host: str, sandbox: Sandbox, draining: anyio.Event) -> None:
        self._log, self._store, self._host, self._sandbox, self._draining = log, store, host, sandbox, draining
        self._held = AsyncExitStack()
        self._run: RunContext | None = None
        self._work_of_kind: dict[str, Work] = {}
        self._stop_signals: dict[tuple[str, int], anyio.Event] = {}
        """Each agent that runs here has a stop signal, under its name and placement number."""
        self._starting = anyio.Lock()

    async def work(self) -> None:
        """Keep the agents running until the run has finished, or the host has drained."""
        async with self._held, anyio.create_task_group() as agents:
            if not self._log.state.finished:
                await to_thread.run_sync(_import_early, self._log.state.plan.agents.name)
            async with anyio.create_task_group() as watching:
                watching.start_soon(self._follow_placements, agents)
                await self._log.unless(lambda _: False, self._draining.wait)
                watching.cancel_scope.cancel()
            if not self._log.state.finished:
                self._start_new_agents(agents)
            for signal in self._stop_signals.values():
                signal.set()
            if self._log.state.finished:
                agents.cancel_scope.cancel()

    async def _follow_placements(self, agents: TaskGroup) -> None:
        def watched_values(state: RunState) -> object:
            return state.placements, state.stopping, state.term, state.queue_is_closed

        while not self._log.state.finished:
            known = watched_values(self._log.state)
            self._start_new_agents(agents)
            for (name, placement), signal in self._stop_signals.items():
                if not self._is_wanted(name, placement):
                    signal.set()
            await self._log.until(lambda state, known=known: watched_values(state) != known)  # type: ignore[misc]

    def _start_new_agents(self, agents: TaskGroup) -> None:
        for name, agent in self._log.state.agents.items():
            if self._is_wanted(name, agent.placement) and (name, agent.placement) not in self._stop_signals:
                self._stop_signals[name, agent.placement] = anyio.Event()
                agents.start_soon(self._run_agent, name, agent.placement)

    def _is_wanted(self, name: str, placement: int) -> bool:
        agent = self._log.state.agents[name]
        is_placed_here = (agent.host, agent.placement) == (self._host, placement)
        is_over = self._log.state.queue_is_closed if agent.role == "breaker" else self._log.state.stopping
        return is_placed_here and not agent.stopped and not is_over

    async def _run_agent(self, name: str, placement: int) -> None:
        signal, stopped = self._stop_signals[name, placement], None

        async def stop_on_signal(agent: AgentContext) -> None:
            await signal.wait()
            if self._is_wanted(name, placement):
                await agent.finish_turn()  # The host is draining, and the agent will go on elsewhere.
            else:
                await agent.finish_request()
            tasks.cancel_scope.cancel()

        try:
            async with self._starting:
                run, work = await self._prepare(name)
                is_one_of_many = len(self._stop_signals) > 50 and not signal.is_set()
                await anyio.sleep(_BETWEEN_STARTS if is_one_of_many else 0)
        except (BoardError, TaskError, ValueError, LookupError, OSError, Fatal) as problem:
            stopped = ev.AgentStopped(reason="fatal", detail=f"a host cannot serve this run: {problem}"[:2000])
        if not stopped and not signal.is_set():
            agent = AgentContext(run, name, placement)
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(stop_on_signal, agent)
                stopped = await keep_working(agent, work)
                tasks.cancel_scope.cancel()
        if stopped or self._is_wanted(name, placement):
            await self._log.append(replace(stopped or ev.AgentLeft(), placement=placement), name)
        del self._stop_signals[name, placement]

    async def _prepare(self, name: str) -> tuple[RunContext, Work]:
        """Return the run's context and the function that the agent runs. Each is made only once on this host."""
        plan, role = self._log.state.plan, self._log.state.agents[name].role
        kind = role if role in ROLES else plan.agents.name
        sandbox = self._sandbox if plan.sandbox == "auto" else await find_sandbox(plan.sandbox)
        if not plan.agents.trusted and plan.sandbox != "none" and not sandbox.confines:
            raise Fatal(f"there is no sandbox for a model's commands ({sandbox.detail})")
        while self._run is None or kind not in self._work_of_kind:
            try:
                if self._run is None:
                    self._run = await self._held.enter_async_context(open_run_context(self._log, self._store, sandbox))
                self._work_of_kind[kind] = await to_thread.run_sync(find_kind(kind).start, self._run)
                _freeze_garbage_collection()
            except OSError as problem:
                if not disk_space.blames_the_disk(problem):
                    raise
                await disk_space.wait_for_space()
        return self._run, self._work_of_kind[kind]


def _import_early(kind: str) -> None:
    """Import a kind's slow modules now, so that the second or more passes while the baseline is verified."""
    with suppress(LookupError):  # The first agent reports it.
        for module in find_kind(kind).slow_imports:
            importlib.import_module(module)


@functools.cache
def _freeze_garbage_collection() -> None:
    """Exempt the libraries' objects from collection: walking them would stop every agent for most of a second."""
    gc.freeze()


async def keep_working(agent: AgentContext, work: Work) -> ev.AgentStopped | None:
    """Run an agent, and start it again after a crash, with growing delays. Return None if it is to go on elsewhere."""
    delays = iter(RESTART_DELAYS)
    while True:
        began = anyio.current_time()
        try:
            await agent.start()
            await work(agent)
            return ev.AgentStopped(reason="done")
        except Retired as note:
            return ev.AgentStopped(reason="done", detail=str(note))
        except Leaving:
            return None
        except Fatal as problem:
            return ev.AgentStopped(reason="fatal", detail=str(problem)[:2000])
        except GiveUp as problem:
            return ev.AgentStopped(reason="gave_up", detail=str(problem)[:2000])
        except Exception as problem:
            if disk_space.blames_the_disk(problem):
                await disk_space.wait_for_space()
                continue
            logger.warning("agent %s crashed: %r", agent.name, problem)
            if anyio.current_time() - began > _HEALTHY_AFTER:
                delays = iter(RESTART_DELAYS)
            if (delay := next(delays, None)) is None:
                return ev.AgentStopped(reason="gave_up", detail=f"it crashed again and again: {problem!r}"[:2000])
            await anyio.sleep(delay)
