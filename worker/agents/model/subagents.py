"""Runs subagents. Each is a short conversation in a workspace of its own, and acts in the run as its parent agent."""

import uuid
from dataclasses import dataclass, field, replace
from typing import Any

from anyio import to_thread

from evidence_board.transcripts import System, User
from tasks.fs.folders import Files
from worker.agents.model.session import Session
from worker.agents.model.setup import ModelSetup
from worker.llm.failures import BadReply
from worker.runtime.agent_context import AgentContext
from worker.runtime.errors import Fatal, GiveUp, Leaving
from worker.runtime.workspace import ToolError, open_workspace
from worker.tools.subagents import DEPTH, MAX_SUBAGENTS, answer_tool

TURNS = 20
_WITHHELD = frozenset({"submit", "post", "plan", "retire", "propose", "claim"})
_ROLE = "You are a helper of {agent}. Do only this, in at most {turns} turns, and then call `answer`:\n\n{prompt}"


@dataclass(frozen=True)
class SubagentStarter:
    """Starts the subagents of a model agent, within the limits on their number and depth."""

    agent: AgentContext
    setup: ModelSetup
    system: System
    depth: int = 0
    started: list[int] = field(default_factory=list)
    """How many subagents each `task` call has taken. Nested calls share the list, so that one limit covers them all."""

    def take(self, count: int) -> "SubagentStarter":
        started = self.started if self.depth else []
        if sum(started) + count > MAX_SUBAGENTS:
            raise ToolError(
                f"one task may have {MAX_SUBAGENTS} helpers in all, and {sum(started)} are taken; do it yourself"
            )
        started.append(count)
        return replace(self, depth=self.depth + 1, started=started)

    async def run(self, prompt: str, schema: dict[str, Any], files: Files, parent: str) -> object:
        answers: list[object] = []
        withheld = _WITHHELD
        if self.depth == DEPTH:
            withheld |= {"task"}
        tools = {name: tool for name, tool in self.setup.tools.items() if name not in withheld | {"answer"}}
        setup = replace(self.setup, tools={**tools, "answer": answer_tool(schema, answers)}, advisor=None)
        opening = User(_ROLE.format(agent=self.agent.name, turns=TURNS, prompt=prompt))
        async with open_workspace(self.agent) as workspace:
            await to_thread.run_sync(workspace.replace_editable, files)
            workspace.begin_at(parent)
            workspace.outcomes_told.clear()  # They are the parent's to hear.
            workspace.subagents, workspace.withheld = self, withheld
            session = Session(setup, workspace, [self.system, opening], thread=f"helper-{uuid.uuid4().hex[:8]}")
            try:
                await _converse(session, answers)
            except (BadReply, GiveUp, Fatal, Leaving) as problem:
                # If the problem affects the parent agent too, its own next request will show that.
                return {"error": f"the helper failed: {problem}"[:500]}
        return {"result": answers[0]} if answers else {"error": f"the helper gave no valid answer in {TURNS} turns"}


async def _converse(session: Session, answers: list[object]) -> None:
    for _ in range(TURNS):
        reply = await session.ask()
        await session.use_all(reply.calls)
        if answers:
            return
        if not reply.calls:
            session.tell("End with a call of `answer`.")
