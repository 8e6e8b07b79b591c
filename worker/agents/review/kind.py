"""Describes the breaker as a kind of agent."""

from evidence_board.events import AgentTraits
from worker.agents.kind import AgentKind, Work
from worker.runtime.run_context import RunContext


class BreakerKind(AgentKind):
    traits = AgentTraits(name="breaker", cost_is_known=True)

    def start(self, run: RunContext) -> Work:
        from worker.agents.review.breaker import try_to_break

        return try_to_break
