"""Describes the tuner as a kind of agent: in a swarm of its own, or beside agents of another kind."""

from collections.abc import Sequence

from evidence_board.events import TUNERS, AgentTraits, Plan
from tasks.fs.folders import Files
from tasks.fs.knobs import find_knobs
from worker.agents.kind import AgentKind, Work
from worker.agents.tuner.directions import FOR_TUNERS
from worker.runtime.run_context import RunContext


class TunerKind(AgentKind):
    traits = TUNERS
    slow_imports = ("worker.agents.tuner.loop",)

    def start(self, run: RunContext) -> Work:
        from worker.agents.tuner.loop import Tuners

        return Tuners(run).work

    def objection(self, plan: Plan, files: Files) -> str:
        if plan.model or plan.outside_agent:
            return "tuners use no --model, --agent or --agent-command; leave that out, or --agent-kind."
        if find_knobs(files):
            return ""
        return (
            "the task has no knobs and the run has no model, so no agent could change anything; give --model "
            "PROVIDER:NAME or --agent-command CMD, or mark a value in an editable file, as in "
            "`TILE = 8  # tune: 4..256`."
        )

    def directions(self, of_the_task: Sequence[str]) -> Sequence[str]:
        """Return the ways to search the knobs, since a tuner cannot read the task's directions."""
        return FOR_TUNERS


class PolisherKind(AgentKind):
    traits = AgentTraits(name="polisher", cost_is_known=True)

    def start(self, run: RunContext) -> Work:
        from worker.agents.tuner.polisher import polish

        return polish
