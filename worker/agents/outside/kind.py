"""Describes the outside agent as a kind of agent."""

from collections.abc import Mapping
from pathlib import Path

from evidence_board.events import OUTSIDE_AGENTS, Plan
from tasks.fs.folders import Files
from worker.agents.kind import AgentKind, Work
from worker.agents.outside.permissions import find_permissions
from worker.runtime.run_context import RunContext


class OutsideKind(AgentKind):
    traits = OUTSIDE_AGENTS
    slow_imports = ("worker.agents.outside.loop",)

    def start(self, run: RunContext) -> Work:
        from worker.agents.outside.loop import OutsideAgents

        program = run.log.state.plan.outside_agent
        assert program
        return OutsideAgents(run, program).work

    def objection(self, plan: Plan, files: Files) -> str:
        return "" if plan.outside_agent else "outside agents need a command; add --agent-command CMD."

    def check_machine(self, plan: Plan, secrets: Mapping[str, Path]) -> None:
        if plan.outside_agent:
            find_permissions(plan.outside_agent, secrets)
