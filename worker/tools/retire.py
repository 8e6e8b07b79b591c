"""Defines the `retire` tool, with which a model agent that has nothing left to try stops spending."""

from evidence_board.state.board import SHORT_ID
from worker.runtime.errors import Retired
from worker.runtime.workspace import ToolError, Workspace
from worker.tools.ideas import deal
from worker.tools.outcomes import tell_outcome, unheard
from worker.tools.swarm import Words
from worker.tools.tool import Output, Tool


class Retire(Tool):
    """Stop for good, when you see no further gain. `note` tells the others what you learned and what is left to try.
    While an idea is left for you, it takes a second call."""

    note: Words

    async def run(self, workspace: Workspace) -> Output:
        agent = workspace.agent
        asked_before, workspace.asked_to_retire = workspace.asked_to_retire, True
        if not asked_before and workspace.parent in agent.tried and agent.is_worth_submitting(workspace.parent):
            raise ToolError(
                f"your snapshot {workspace.parent[:SHORT_ID]} outscores the champion, and is not submitted; "
                "`submit` it, or call `retire` again"
            )
        if not asked_before and (idea := await deal(agent)):
            return Output(f"You have not retired. {idea}\nTry it, `claim` with `drop`, or call `retire` again.")
        for name in workspace.outcomes_told:
            await agent.wait_for_outcome(agent.state.queue.changes[name])
        if mendable := [change for change in unheard(workspace) if change.outcome in ("conflict", "invalid")]:
            told = [f"Your submission {await tell_outcome(workspace, change)}" for change in mendable]
            return Output("\n".join([*told, "You have not retired. Mend that, or call `retire` again."]))
        await agent.post("note", f"Retiring. {self.note}")
        raise Retired(self.note)
