"""Searches the knobs of one snapshot for a short while. The `tune` tool and the tuners of a mixed run both do."""

from dataclasses import dataclass, field

from anyio import to_thread

from evidence_board import events as ev
from tasks.fs.folders import Files
from tasks.fs.knobs import Knob, set_knobs
from worker.agents.tuner.directions import MODEL_THE_SPACE
from worker.agents.tuner.search import Key, Search
from worker.runtime.agent_context import AgentContext


@dataclass
class Tuning:
    agent: AgentContext
    snapshot: str
    files: Files
    knobs: list[Knob]
    direction: str = MODEL_THE_SPACE
    gains: dict[Key, float | None] = field(default_factory=dict)
    """Each point's gain over the snapshot, or None if it was invalid."""

    def __post_init__(self) -> None:
        self.start: ev.Knobs = {knob.name: knob.value for knob in self.knobs}
        self.best, self.gain = self.start, 0.0
        seed = f"{self.agent.state.plan.seed}/{self.agent.name}/{self.snapshot}"
        self._search = Search(self.knobs, "maximize", self.direction, seed)
        self._search.learn(self.start, 0.0)
        self.gains[self._search.key(self.start)] = 0.0

    def files_at(self, point: ev.Knobs) -> Files:
        return set_knobs(self.files, self.knobs, point)

    async def step(self) -> bool:
        """Try one more point. Return False if points or evaluations have run out."""
        point = await to_thread.run_sync(self._search.propose, self.best, ())
        if point is None or self.agent.state.evaluations_left <= 0:
            return False
        await self.try_point(point)
        return True

    async def try_point(self, point: ev.Knobs) -> float | None:
        """Return the point's gain. Times are taken in pairs with the snapshot, so that a drift is no gain."""
        agent, key = self.agent, self._search.key(point)
        if key in self.gains:
            return self.gains[key]
        against = self.snapshot if agent.run.task.spec.metric.measure.is_a_time else None
        tried = await agent.request_evaluation(self.files_at(point), self.snapshot, point, against)
        gain = self.gains[key] = self._gain_in(await agent.wait_for_evaluation(tried))
        self._search.learn(point, gain)
        if gain is not None and gain > self.gain:
            self.best, self.gain = point, gain
        return gain

    def _gain_in(self, result: ev.Evaluated | None) -> float | None:
        state = self.agent.state
        if result and result.gain and result.against == self.snapshot:
            return result.gain.value
        if result is None or result.score is None or (before := state.dev_score(self.snapshot)) is None:
            return None
        return (result.score - before) / (abs(before) or 1) * (1 if state.task.goal == "maximize" else -1)
