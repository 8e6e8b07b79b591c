"""Describes the outside agent as a kind of agent."""

from collections.abc import Mapping
from pathlib import Path

import anyio

from evidence_board.events import OUTSIDE_AGENTS, Plan
from tasks.fs.folders import Files
from tasks.sandbox.environment import readable_paths
from tasks.sandbox.registry import find_sandbox
from tasks.spec.task_toml import Run
from worker.agents.kind import AgentKind, Work
from worker.agents.outside.assistants.installed import find_installed
from worker.agents.outside.permissions import find_permissions
from worker.runtime.run_context import RunContext


class OutsideKind(AgentKind):
    traits = OUTSIDE_AGENTS
    slow_imports = ("worker.agents.outside.assistant_agents", "worker.agents.outside.command_agents")

    def start(self, run: RunContext) -> Work:
        from worker.agents.outside.assistant_agents import AssistantAgents
        from worker.agents.outside.command_agents import CommandAgents

        program = run.log.state.plan.outside_agent
        assert program
        return (AssistantAgents if program.assistant else CommandAgents)(run, program).work

    def objection(self, plan: Plan, files: Files) -> str:
        return "" if plan.outside_agent else "outside agents need a program; add --agent NAME or --agent-command CMD."

    def check_machine(self, plan: Plan, run: Run, folder: Path, secrets: Mapping[str, Path]) -> None:
        if plan.outside_agent and plan.outside_agent.assistant:
            from worker.agents.outside.assistants.start import check

            installed = find_installed(plan.outside_agent, secrets)
            installed.refuse_project(folder)
            installed.refuse_sharing(readable_paths(run), run.pass_env)
            anyio.run(check, installed, anyio.run(find_sandbox, plan.sandbox))
        elif plan.outside_agent:
            find_permissions(plan.outside_agent, secrets)
