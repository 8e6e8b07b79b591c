"""The agents of one run that are placed on this host: it starts them, keeps them at work and sends them off."""

import functools
import gc
import importlib
import logging
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack

import anyio
from anyio import to_thread
from anyio.abc import TaskGroup
from msgspec.structs import replace

from evidence_board import events as ev
from evidence_board.errors import BoardError
from evidence_board.log import Log
from evidence_board.state import RunState
from evidence_board.store import Store
from tasks import room
from tasks.errors import TaskError
from tasks.sandbox.client import Offer
from worker.seat import Fatal, GiveUp, Leaving, Seat
from worker.site import Site, open_site

Work = Callable[[Seat], Awaitable[None]]

RESTART_DELAYS = (1, 2, 4, 8)
_HEALTHY_AFTER = 60
_BETWEEN_STARTS = 0.02
"""A thousand agents that start at once would all be answered at once too, again and again."""

logger = logging.getLogger(__name__)


class Crew:
    def __init__(self, log: Log, store: Store, host: str, offer: Offer, draining: anyio.Event) -> None:
        self._log, self._store, self._host, self._offer, self._draining = log, store, host, offer, draining
        self._held = AsyncExitStack()
        self._equipment: tuple[Site, Work] | None = None
        self._dismissals: dict[tuple[str, int], anyio.Event] = {}
        self._door = anyio.Lock()

    async def work(self) -> None:
        """Until the run has finished, or the host has drained."""
        async with self._held, anyio.create_task_group() as seats:
            if not self._log.state.finished:
                # A second or more, which now passes while the baseline is verified, and with the heart beating.
                plan = self._log.state.plan
                kind = "llm" if plan.model else "external" if plan.outsider else "tuner"
                await to_thread.run_sync(importlib.import_module, f"worker.agents.{kind}")
            async with anyio.create_task_group() as watching:
                watching.start_soon(self._staff, seats)
                await self._log.unless(lambda _: False, self._draining.wait)
                watching.cancel_scope.cancel()
            if not self._log.state.finished:
                self._seat_newcomers(seats)
            for dismissal in self._dismissals.values():
                dismissal.set()
            if self._log.state.finished:
                seats.cancel_scope.cancel()

    async def _staff(self, seats: TaskGroup) -> None:
        def mark(state: RunState) -> object:
            return state.placements, state.stopping, state.term

        while not self._log.state.finished:
            known = mark(self._log.state)
            self._seat_newcomers(seats)
            for (name, placement), dismissal in self._dismissals.items():
                if not self._is_wanted(name, placement):
                    dismissal.set()
            await self._log.until(lambda state, known=known: mark(state) != known)  # type: ignore[misc]

    def _seat_newcomers(self, seats: TaskGroup) -> None:
        for name, agent in self._log.state.agents.items():
            if self._is_wanted(name, agent.placement) and (name, agent.placement) not in self._dismissals:
                self._dismissals[name, agent.placement] = anyio.Event()
                seats.start_soon(self._sit, name, agent.placement)

    def _is_wanted(self, name: str, placement: int) -> bool:
        agent = self._log.state.agents[name]
        return (agent.host, agent.placement) == (self._host, placement) and not (
            agent.stopped or self._log.state.stopping
        )

    async def _sit(self, name: str, placement: int) -> None:
        dismissal, last_word = self._dismissals[name, placement], None

        async def send_off(seat: Seat) -> None:
            await dismissal.wait()
            await seat.finish_turn() if self._is_wanted(name, placement) else await seat.finish_request()
            tasks.cancel_scope.cancel()

        try:
            async with self._door:
                site, work = await self._equip()
                await anyio.sleep(_BETWEEN_STARTS if len(self._dismissals) > 50 and not dismissal.is_set() else 0)
        except (BoardError, TaskError, ValueError, OSError, Fatal) as problem:
            last_word = ev.AgentStopped(reason="fatal", detail=f"a host cannot serve this run: {problem}"[:2000])
        if not last_word and not dismissal.is_set():
            seat = Seat(site, name, placement)
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(send_off, seat)
                last_word = await keep_working(seat, _PARTS.get(seat.agent.role, work))
                tasks.cancel_scope.cancel()
        if last_word or self._is_wanted(name, placement):
            await self._log.append(replace(last_word or ev.AgentLeft(), placement=placement), name)
        del self._dismissals[name, placement]

    async def _equip(self) -> tuple[Site, Work]:
        plan = self._log.state.plan
        abi = self._offer.landlock_abi if plan.sandbox == "auto" else None
        if not plan.has_tuners and plan.sandbox == "auto" and abi is None:
            raise Fatal(f"there is no sandbox for a model's commands ({self._offer.detail})")
        while self._equipment is None:
            try:
                site = await self._held.enter_async_context(open_site(self._log, self._store, abi))
                self._equipment = site, await to_thread.run_sync(_work_for, site)
                _spare_the_libraries()
            except OSError as problem:
                if not room.blames_the_disk(problem):
                    raise
                await room.wait_for_room()
        return self._equipment


@functools.cache
def _spare_the_libraries() -> None:
    """Once. A full collection that walks their objects stops every agent for most of a second."""
    gc.freeze()
    gc.set_threshold(10_000, 20, 20)


async def _lead(seat: Seat) -> None:
    await to_thread.run_sync(importlib.import_module, "worker.agents.lead")
    from worker.agents.lead import lead

    await lead(seat)


_PARTS: dict[str, Work] = {"lead": _lead}


def _work_for(site: Site) -> Work:
    """Each kind of agent has heavy imports, which only its own runs pay for."""
    if model := site.log.state.plan.model:
        from worker.agents.llm import ModelAgents

        return ModelAgents(site, model).work
    if outsider := site.log.state.plan.outsider:
        from worker.agents.external import ExternalAgents

        return ExternalAgents(site, outsider).work
    from worker.agents.tuner import Tuners

    return Tuners(site).work


async def keep_working(seat: Seat, work: Work) -> ev.AgentStopped | None:
    """The boundary of an agent: it is started again after a crash, with growing delays, and then given up."""
    delays = iter(RESTART_DELAYS)
    while True:
        began = anyio.current_time()
        try:
            await seat.start()
            await work(seat)
            return ev.AgentStopped(reason="done")
        except Leaving:
            return None
        except (Fatal, GiveUp) as problem:
            return ev.AgentStopped(
                reason="fatal" if isinstance(problem, Fatal) else "gave_up", detail=str(problem)[:2000]
            )
        except Exception as problem:
            if room.blames_the_disk(problem):
                await room.wait_for_room()
                continue
            logger.warning("agent %s crashed: %r", seat.name, problem)
            if anyio.current_time() - began > _HEALTHY_AFTER:
                delays = iter(RESTART_DELAYS)
            if (delay := next(delays, None)) is None:
                return ev.AgentStopped(reason="gave_up", detail=f"it crashed again and again: {problem!r}"[:2000])
            await anyio.sleep(delay)
