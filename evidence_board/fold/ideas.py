"""Folds the list of ideas. The log has one order for all groups, so of two claims on an idea the earlier one holds."""

from collections.abc import Iterable

from evidence_board import events as ev
from evidence_board.state.ideas import MOST_IDEAS, Idea
from evidence_board.state.merge_queue import Change
from evidence_board.state.run_state import RunState

_SEEDER = "profile"


def seed(state: RunState, event: ev.Seeded) -> None:
    state.ideas.is_seeded = True
    _add(state, event.ideas, _SEEDER)


def end_reading(state: RunState, event: ev.ReadingEnded) -> None:
    if state.agents[event.author].role not in ("reader", "lead") or state.ideas.reading:
        return
    state.ideas.reading = event
    for idea in state.ideas.open() if event.ideas else ():
        if idea.author == _SEEDER:
            idea.dropped = "The reading has come, late, with ideas that say more."
    begun = {idea.proposal.place for idea in state.ideas.listed if idea.author == _SEEDER and idea.holder}
    _add(state, (each for each in event.ideas if each.place not in begun), event.author)


def propose(state: RunState, event: ev.Proposed) -> None:
    added = _add(state, event.ideas, event.author)
    if event.claims and added:
        _take(state, event.author, added[0])


def _add(state: RunState, proposals: Iterable[ev.Proposal], author: str) -> list[Idea]:
    """Return the idea of each proposal that is now on the list."""
    ideas, found = state.ideas, []
    for proposal in proposals if state.plan.board else ():
        if known := ideas.worded(proposal):
            found.append(known)
        elif len(ideas.listed) < MOST_IDEAS:
            ideas.listed.append(Idea(len(ideas.listed) + 1, proposal, author))
            found.append(ideas.listed[-1])
    return found


def claim(state: RunState, event: ev.Claimed) -> None:
    ideas = state.ideas
    if event.drops and (held := ideas.held_by(event.author)):
        held.dropped = event.drops
    if wanted := ideas.numbered(event.idea) if event.idea else next(iter(ideas.open()), None):
        _take(state, event.author, wanted)


def _take(state: RunState, agent: str, idea: Idea) -> None:
    if idea.status == "open" and state.agents[agent].works_on_the_task:
        if held := state.ideas.held_by(agent):
            held.holder = ""
        idea.holder = agent


def edit(state: RunState, event: ev.Editing) -> None:
    state.ideas.editing[event.author] = event.lines


def submit(state: RunState, event: ev.Submitted, change: Change) -> None:
    """Note which ideas a submission holds. One that names none joins the list, so that nobody writes it again."""
    ideas = state.ideas
    if not (state.plan.lists_ideas and state.agents[event.author].works_on_the_task) or change.whole:
        return
    ideas.submitted = {name: lines for name, lines in ideas.submitted.items() if name in state.queue.waiting}
    lines = ideas.submitted[change.id] = ideas.editing.pop(event.author, ())
    named = [idea for idea in map(ideas.numbered, event.ideas) if idea]
    if not named and len(change.submissions) == 1:
        proposal = ev.Proposal(text=event.summary.partition("\n")[0][:300], place=lines[0].path if lines else "")
        named = _add(state, [proposal], event.author)
    for idea in named:
        if idea.status in ("open", "dropped") or idea.holder == event.author:
            idea.holder, idea.change, idea.dropped = event.author, change, ""


def release(state: RunState, agent: str) -> None:
    """The agent has stopped. What it had not finished is open again, so that no idea is lost with it."""
    state.ideas.editing.pop(agent, None)
    for idea in state.ideas.listed:
        if idea.holder == agent and idea.status in ("taken", "conflict", "error"):
            idea.holder, idea.change = "", None
