"""Subagents: each is a short conversation of its own, at a desk of its own, in its agent's seat."""

import uuid
from dataclasses import dataclass, field, replace
from typing import Any

from anyio import to_thread

from evidence_board.transcripts import System, User
from tasks.files import Files
from worker.models import BadReply
from worker.seat import Fatal, GiveUp, Leaving, Seat
from worker.session import Equipment, Session
from worker.tools.delegating import DEPTH, IN_ALL, answer_tool
from worker.tools.desk import ToolError, open_desk

TURNS = 20
_WITHHELD = frozenset({"submit", "post", "plan"})
_ROLE = "You are a helper of {agent}. Do only this, in at most {turns} turns, and then call `answer`:\n\n{prompt}"


@dataclass(frozen=True)
class Helpers:
    seat: Seat
    equipment: Equipment
    system: System
    depth: int = 0
    started: list[int] = field(default_factory=list)
    """The helpers of each call, under the agent's own latest."""

    def take(self, count: int) -> "Helpers":
        started = self.started if self.depth else []
        if sum(started) + count > IN_ALL:
            raise ToolError(f"one task may have {IN_ALL} helpers in all, and {sum(started)} are taken; do it yourself")
        started.append(count)
        return replace(self, depth=self.depth + 1, started=started)

    async def run(self, prompt: str, schema: dict[str, Any], files: Files, parent: str) -> object:
        answers: list[object] = []
        withheld = _WITHHELD | ({"task"} if self.depth == DEPTH else set())
        tools = {name: tool for name, tool in self.equipment.tools.items() if name not in withheld | {"answer"}}
        equipment = replace(self.equipment, tools={**tools, "answer": answer_tool(schema, answers)}, advisor=None)
        opening = User(_ROLE.format(agent=self.seat.name, turns=TURNS, prompt=prompt))
        async with open_desk(self.seat) as desk:
            await to_thread.run_sync(desk.replace_editable, files)
            desk.begin_at(parent)
            desk.helpers, desk.withheld = self, withheld
            session = Session(equipment, desk, [self.system, opening], str, f"helper-{uuid.uuid4().hex[:8]}")
            try:
                await _converse(session, answers)
            except (BadReply, GiveUp, Fatal, Leaving) as problem:
                # If it holds for the agent too, that finds out with its own next request.
                return {"error": f"the helper failed: {problem}"[:500]}
        return {"result": answers[0]} if answers else {"error": f"the helper gave no valid answer in {TURNS} turns"}


async def _converse(session: Session, answers: list[object]) -> None:
    for _ in range(TURNS):
        reply = await session.ask()
        for call in reply.calls:
            await session.use(call)
        if answers:
            return
        if not reply.calls:
            session.tell("End with a call of `answer`.")
