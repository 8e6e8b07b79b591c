"""Defines the tools for the swarm's list of ideas, `propose` and `claim`, and tells an agent which idea it has."""

from collections.abc import Collection, Sequence
from typing import Annotated

from pydantic import Field, StringConstraints

from evidence_board import events as ev
from evidence_board.state.ideas import MOST_IDEAS, Idea, show_idea, show_ideas
from worker.llm.arguments import Arguments
from worker.runtime.agent_context import AgentContext
from worker.runtime.workspace import ToolError, Workspace
from worker.tools.tool import Output, Tool

MOST_AT_ONCE = 30
_LIST_SIZE, _NEWS_SIZE = 4000, 1000

Sentences = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=600)]


class NewIdea(Arguments):
    idea: Sentences
    place: Annotated[str, Field(max_length=200, description="PATH:FUNCTION")]
    gain_percent: Annotated[float, Field(ge=0, le=100)]

    @property
    def proposal(self) -> ev.Proposal:
        return ev.Proposal(text=self.idea, place=self.place.strip(), gain=self.gain_percent / 100)


class Propose(Tool):
    """Add ideas to the swarm's list, for any agent to try. With `claim`, you take the first yourself."""

    ideas: Annotated[list[NewIdea], Field(min_length=1, max_length=MOST_AT_ONCE)]
    claim: bool = False

    async def run(self, workspace: Workspace) -> Output:
        agent, proposals = workspace.agent, tuple(each.proposal for each in self.ideas)
        log, ideas = agent.run.log, agent.state.ideas
        await log.append(ev.Proposed(ideas=proposals, claims=self.claim), agent.name)
        added = [idea for each in proposals if (idea := ideas.worded(log.mask.prose(each)))]
        if not added:
            raise ToolError(f"the list is full, with {MOST_IDEAS} ideas; try yours without it")
        places = {idea.proposal.place for idea in added}
        beside = [idea for idea in ideas.listed if idea.proposal.place in places and idea not in added]
        lines = [f"Listed as {', '.join(f'idea {idea.number}' for idea in added)}."]
        if self.claim:
            lines.append(_tell_claim(agent, added[0]))
        if beside:
            lines += ["At the same place:", *show_ideas(beside, _NEWS_SIZE)]
        return Output("\n".join(lines))


class Claim(Tool):
    """Take the open idea with this number, or else the best one, and give back the one that you have. `drop` says why
    that one is not worth trying, so that nobody gets it again."""

    idea: Annotated[int, Field(ge=1)] | None = None
    drop: Sentences | None = None

    async def run(self, workspace: Workspace) -> Output:
        agent, ideas = workspace.agent, workspace.agent.state.ideas
        wanted = ideas.numbered(self.idea or 0)
        if self.idea and not wanted:
            raise ToolError(f"there is no idea {self.idea}; board://ideas has the list")
        if self.drop and not ideas.held_by(agent.name):
            raise ToolError("you have no idea to drop; `post` a `dead_end` instead")
        await agent.run.log.append(ev.Claimed(idea=self.idea or 0, drops=self.drop or ""), agent.name)
        if wanted and wanted.holder == agent.name:
            return Output(_tell_claim(agent, wanted))
        lost = _tell_claim(agent, wanted) if wanted else ""
        return Output("\n".join(filter(None, [lost, await deal(agent) or "No idea is open."])))


def _tell_claim(agent: AgentContext, idea: Idea) -> str:
    is_held = idea is agent.state.ideas.held_by(agent.name)
    return f"{'You have' if is_held else 'You cannot have'} {show_idea(idea)}"


async def deal(agent: AgentContext) -> str:
    """Give the agent the best open idea, unless it has one or the run is about to end. Say which it has."""
    ideas = agent.state.ideas
    if agent.seconds_to_last_call <= 0 or agent.state.evaluations_left <= 0:
        return ""
    if not ideas.held_by(agent.name) and ideas.open():
        await agent.run.log.append(ev.Claimed(), agent.name)
    held = ideas.held_by(agent.name)
    return f"Yours to try now is {show_idea(held)}" if held else ""


def tell_list(workspace: Workspace) -> list[str]:
    """Return the whole list, with what is still to do first, and note that the agent has heard of it."""
    ideas = workspace.agent.state.ideas
    workspace.ideas_told = len(ideas.listed)
    held = ideas.held_by(workspace.agent.name)
    others = sorted((idea for idea in ideas.listed if idea is not held), key=lambda idea: idea.status != "taken")
    lines = ["The swarm's other ideas:", *show_ideas(others, _LIST_SIZE)] if others else []
    return [*lines, f"Yours to try now is {show_idea(held)}"] if held else lines


def tell_new_ideas(workspace: Workspace) -> list[str]:
    agent = workspace.agent
    listed = agent.state.ideas.listed
    new, workspace.ideas_told = listed[workspace.ideas_told :], len(listed)
    lines = list(show_ideas((idea for idea in new if idea.author != agent.name), _NEWS_SIZE))
    return ["\n".join(["New on the list of ideas:", *lines])] if lines else []


def ideas_tried(agent: AgentContext, named: Sequence[int] | None, changed: Collection[str]) -> tuple[int, ...]:
    """Return the ideas that a submission holds. Unless the agent names them, guess from the files that it changes.

    An idea whose submission has failed comes before the one that the agent has now, since it is told to mend that.
    """
    ideas = agent.state.ideas
    if named is not None:
        return tuple(number for number in named if ideas.numbered(number))
    failed = [idea for idea in ideas.listed if idea.holder == agent.name and idea.can_be_mended]
    for idea in filter(None, [*failed[-1:], ideas.held_by(agent.name)]):
        path = idea.proposal.place.partition(":")[0]
        if path in changed or path not in agent.run.task.baseline:
            return (idea.number,)
    return ()
