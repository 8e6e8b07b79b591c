"""Describes the model agent as a kind of agent."""

from evidence_board.events import MODEL_AGENTS, Plan
from tasks.fs.folders import Files
from worker.agents.kind import AgentKind, Work
from worker.runtime.run_context import RunContext


class ModelKind(AgentKind):
    traits = MODEL_AGENTS
    slow_imports = ("worker.agents.model.loop",)

    def start(self, run: RunContext) -> Work:
        from worker.agents.model.loop import ModelAgents

        model = run.log.state.plan.model
        assert model
        return ModelAgents(run, model).work

    def objection(self, plan: Plan, files: Files) -> str:
        return "" if plan.model else "model agents need a model; add --model PROVIDER:NAME."
