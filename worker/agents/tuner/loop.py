"""Runs the tuner, an agent that needs no model. It searches the task's knobs, and learns from its board."""

from dataclasses import dataclass
from functools import partial

import anyio
from anyio import to_thread

from evidence_board import events as ev
from evidence_board.state.run_state import RunState
from tasks.errors import TaskError
from tasks.fs.folders import Files
from tasks.fs.knobs import Knob, find_knobs, set_knobs
from worker.agents.tuner.search import Search
from worker.runtime.agent_context import AgentContext
from worker.runtime.run_context import RunContext

_QUEUED = 2
"""A point is chosen only when fewer evaluations are waiting than this, or than are running, so that the choice rests on
the latest results."""


@dataclass(frozen=True)
class Attempt:
    """Holds a point, which is one value for each knob, and the snapshot that it gives."""

    snapshot: str
    parent: str
    point: ev.Knobs
    files: Files


class Tuners:
    """Runs the tuners of one run on one host. The tuners of a group share one search."""

    def __init__(self, run: RunContext) -> None:
        self._run = run
        self._start: Files = {}
        self._knobs: list[Knob] = []
        self._searches: dict[int, Search] = {}
        self._turn = anyio.Lock(fast_acquire=True)

    async def work(self, agent: AgentContext) -> None:
        """Run one tuner: evaluate point after point, and submit its best whenever that is worth a verdict."""
        if not self._start:
            start = await agent.files_of(agent.state.start_snapshot)
            self._start, self._knobs = start, find_knobs(start)
        if not self._knobs:
            return
        best: Attempt | None = None
        attempt = await self._resume(agent) or await self._request(agent)
        while attempt and (result := await agent.wait_for_evaluation(attempt.snapshot)):
            best_score = agent.state.dev_score(best.snapshot) if best else None
            if result.score is not None and (
                best_score is None or ev.is_better(result.score, best_score, agent.state.task.goal)
            ):
                best = attempt
            if best and agent.is_worth_submitting(best.snapshot):
                await self._submit(agent, best)
                best = None
            attempt = await self._request(agent)
        # Its last good point may have been held back for a rival that then lost.
        await self._run.log.until(lambda state: not state.queue.waiting)
        if best and agent.is_worth_submitting(best.snapshot):
            await self._submit(agent, best)

    async def _resume(self, agent: AgentContext) -> Attempt | None:
        """Return the attempt that the agent was at on another host, since nobody else would submit it."""
        snapshot = agent.record.snapshot
        if snapshot is None or not (snapshot in agent.state.evaluation_requests or snapshot in agent.state.evaluations):
            return None
        files = await agent.files_of(snapshot)
        return Attempt(snapshot, agent.group.best, self._point_of(files), files)

    async def _request(self, agent: AgentContext) -> Attempt | None:
        """Choose the next point, and ask for its evaluation. Return None if points or evaluations have run out."""
        async with self._turn:
            await self._run.log.until(lambda state: _may_request(state) or state.evaluations_left <= 0)
            if agent.state.evaluations_left <= 0:
                return None
            parent, search = agent.group.best, self._search(agent)
            best = self._point_of(files := await agent.files_of(parent))
            if set_knobs(self._start, self._knobs, best) == files:  # A guest's code may differ in more than knobs.
                search.learn(best, agent.state.dev_score(parent))
            for entry in agent.news():
                search.learn(entry.knobs, entry.score)
            pending = {search.key(first.knobs) for first, *_ in agent.state.evaluation_requests.values() if first.knobs}
            propose = partial(search.propose, best, pending)
            point = await to_thread.run_sync(propose) if search.may_ask_optuna else propose()
            if point is None:
                return None
            files = set_knobs(self._start, self._knobs, point)
            return Attempt(await agent.request_evaluation(files, parent, point), parent, point, files)

    def _search(self, agent: AgentContext) -> Search:
        state, number = agent.state, agent.group_number
        if number not in self._searches:
            self._searches[number] = Search(
                self._knobs, state.task.goal, agent.direction, f"{state.plan.seed}/{agent.name}"
            )
            self._searches[number].learn(
                {knob.name: knob.value for knob in self._knobs}, state.dev_score(state.start_snapshot)
            )
        return self._searches[number]

    async def _submit(self, agent: AgentContext, attempt: Attempt) -> None:
        changes = [
            f"{knob.name}={attempt.point[knob.name]}" for knob in self._knobs if attempt.point[knob.name] != knob.value
        ]
        await agent.wait_for_outcome(await agent.submit(attempt.files, [attempt.parent], " ".join(changes)[:2000]))

    def _point_of(self, files: Files) -> ev.Knobs:
        """Return the knobs' values in these files. A knob that a guest has redefined or removed has its first value."""
        try:
            found = {(knob.name, knob.domain): knob.value for knob in find_knobs(files)}
        except TaskError:
            found = {}
        return {knob.name: found.get((knob.name, knob.domain), knob.value) for knob in self._knobs}


def _may_request(state: RunState) -> bool:
    running = sum(state.jobs[job].kind == "evaluation" for job in state.running)
    return len(state.evaluation_requests) - running < max(_QUEUED, running)
