"""Describes the lead as a kind of agent."""

from evidence_board.events import AgentTraits
from worker.agents.kind import AgentKind, Work
from worker.runtime.run_context import RunContext


class LeadKind(AgentKind):
    traits = AgentTraits(name="lead", cost_is_known=True)
    slow_imports = ("worker.agents.lead.loop",)

    def start(self, run: RunContext) -> Work:
        from worker.agents.lead.loop import lead

        return lead
