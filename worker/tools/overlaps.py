"""Tells an agent, as it edits a file, that another is editing the same lines, or that the champion has changed them."""

from collections.abc import Iterator, Sequence

from anyio import to_thread

from evidence_board import events as ev
from evidence_board.state.ideas import show_idea
from evidence_board.state.run_state import RunState
from tasks.fs.diff import LineMatcher, matching_lines
from tasks.fs.merge import merge
from worker.runtime.workspace import Workspace

_NEAR = 3
"""Edits that are this many lines apart are often the same idea, or conflict."""
_MOST_STRETCHES = 50
_MOST_NAMED = 3
_NO_FILE = (b"", False)


async def tell_overlaps(workspace: Workspace, name: str, before: bytes, after: bytes) -> str:
    """Let the others know where an edit was. Return what its author should hear, which is mostly nothing."""
    agent = workspace.agent
    if not (agent.state.plan.lists_ideas and workspace.selection.takes(name)) or "submit" in workspace.withheld:
        return ""
    original = agent.run.task.baseline.get(name, _NO_FILE)[0]
    touched = await to_thread.run_sync(lines_touched, name, original, before, after)
    if fresh := [each for each in touched if not any(_covers(old, each) for old in workspace.editing)]:
        workspace.editing = [*workspace.editing, *fresh][-_MOST_STRETCHES:]
        await agent.run.log.append(ev.Editing(lines=tuple(workspace.editing)), agent.name)
    told = [*list(_rivals(agent.state, agent.name, fresh))[:_MOST_NAMED], await _conflict(workspace, name, after)]
    new = [each for each in told if each and each not in workspace.overlaps_told]
    workspace.overlaps_told.update(new)
    return "".join(f"\n{each}" for each in new)


def lines_touched(path: str, original: bytes, before: bytes, after: bytes) -> list[ev.Lines]:
    """Return where `before` and `after` differ, by the numbers of the lines that `original` has there."""
    first, old, new = (each.splitlines() for each in (original, before, after))
    kept = list(matching_lines(first, old))
    touched: list[ev.Lines] = []
    for kind, start, end, _, _ in LineMatcher(old, new).get_opcodes():
        if kind != "equal" and len(touched) < _MOST_STRETCHES:
            above = max((here for here, there in kept if there < start), default=-1)
            below = min((here for here, there in kept if there >= end), default=len(first))
            touched.append(ev.Lines(path, above + 2, max(below, above + 2)))
    return touched


def _covers(outer: ev.Lines, inner: ev.Lines) -> bool:
    return outer.path == inner.path and outer.first <= inner.first and inner.last <= outer.last


def _meeting(ours: Sequence[ev.Lines], theirs: Sequence[ev.Lines]) -> str:
    for one in ours:
        for other in theirs:
            if one.path == other.path and one.first - _NEAR <= other.last and other.first - _NEAR <= one.last:
                return f"{one.path} near line {max(one.first, other.first)}"
    return ""


def _rivals(state: RunState, name: str, ours: Sequence[ev.Lines]) -> Iterator[str]:
    ideas, advice = state.ideas, "If yours is the same idea, undo it and `claim` another; if not, it may conflict."
    for other, theirs in ideas.editing.items():
        if other != name and (place := _meeting(ours, theirs)):
            held = ideas.held_by(other)
            yield f"{other} is editing {place} too{f', for {show_idea(held, 200)}' if held else '.'} {advice}"
    for change in state.queue.waiting.values():
        if change.author != name and (place := _meeting(ours, ideas.submitted.get(change.id, ()))):
            title = " ".join(change.submissions[0].summary.split())[:200]
            yield f"{change.author} has submitted an edit of {place}, and says: {title} {advice}"


async def _conflict(workspace: Workspace, name: str, ours: bytes) -> str:
    agent, champion = workspace.agent, workspace.agent.state.champion.snapshot
    base = agent.state.queue.back_to_landed(reversed(workspace.history))[-1]
    if base == champion:
        return ""
    old, theirs = [(await agent.files_of(snapshot)).get(name, _NO_FILE)[0] for snapshot in (base, champion)]
    merged = await to_thread.run_sync(merge, {name: (old, False)}, {name: (theirs, False)}, {name: (ours, False)})
    if not merged.conflicts:
        return ""
    return (
        f"The champion has changed the same lines of {name}, so yours would conflict. "
        "`checkout` `champion` with `keep_edits` shows both."
    )
