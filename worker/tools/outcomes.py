"""Tells an agent what has become of its submissions."""

from evidence_board.events import Behaviour, Covered
from evidence_board.results.behaviour import show_witness
from evidence_board.results.profiles import show_lines, show_missed
from evidence_board.state.board import SHORT_ID, counted, show_gain
from evidence_board.state.merge_queue import Change
from evidence_board.state.run_state import RunState
from tasks.errors import RefusedFile
from tasks.units import show_duration
from worker.runtime.workspace import Workspace
from worker.tools.checkout import rebase


def unheard(workspace: Workspace) -> list[Change]:
    changes = workspace.agent.state.queue.changes
    return [changes[name] for name, heard in workspace.outcomes_told.items() if changes[name].settled_at > heard]


async def tell_outcome(workspace: Workspace, change: Change) -> str:
    """Describe the change's outcome with the doubts about its behaviour, and mark it as told."""
    told, state = await _tell_outcome(workspace, change), workspace.agent.state
    if change.outcome not in ("promoted", "not_better") or not (behaviour := state.behaviour_of(change.tried_as)):
        return told
    if doubts := tell_doubts(behaviour, inherited=state.behaviour_of(change.tried_against)):
        return "\n".join([told, f"It was judged as snapshot {change.tried_as[:SHORT_ID]}:", *doubts])
    return told


def tell_doubts(behaviour: Behaviour, inherited: Behaviour | None = None) -> list[str]:
    """Say what refuses nothing, and is still worth knowing. What the `inherited` behaviour had is others' doing."""
    inherited = inherited or Behaviour()
    old = {each.name for each in inherited.witnesses}
    doubts = [
        f"{each.name} differs, which refuses nothing ({each.excuse}):\n{show_witness(each)}"
        for each in behaviour.witnesses
        if each.excuse and each.name not in old
    ]
    missed = {path: lines for path, lines in behaviour.not_reached.items() if lines != inherited.not_reached.get(path)}
    if missed and behaviour.calls:
        doubts.append(f"No compared call reached these changed lines; a `compare` program can: {show_lines(missed)}")
    return doubts


async def _tell_outcome(workspace: Workspace, change: Change) -> str:
    """After a conflict, also rebase the agent's files onto the champion, unless it has since turned to other work."""
    state = workspace.agent.state
    workspace.outcomes_told[change.id] = change.settled_at
    told = f"{change.snapshot[:SHORT_ID]}: {change.reason}"
    if state.is_noisy and change.gain and change.outcome in ("promoted", "not_better"):
        told += f" (alone, its gain was measured as {show_gain(change.gain)})"
    if change.outcome == "promoted" and change.promoted_in == change.snapshot:
        return f"{told}, and promoted"
    if change.outcome == "promoted":
        return (
            f"{told}, and promoted as part of {change.promoted_in[:SHORT_ID]}. To get the others' changes too, "
            "`checkout` `champion` with `keep_edits`."
        )
    if change.outcome == "conflict" and change.snapshot in workspace.history:
        try:
            return f"{told}. {await rebase(workspace, state.champion.snapshot)}"
        except RefusedFile as problem:
            return f"{told}. Your files are as they were, because {problem}."
    return told


def tell_coverage(workspace: Workspace) -> list[str]:
    """Name the changed lines of the agent's submissions that nothing runs, as far as that is newly known."""
    results = {each: workspace.agent.state.analyses.result(each) for each in workspace.coverage_awaited}
    workspace.coverage_awaited = [each for each, result in results.items() if result is None]
    return [
        f"Neither the tests nor a dev case runs these changed lines of {result.snapshot[:SHORT_ID]}, so no verdict can "
        f"catch a fault there. Try them yourself, or do without them: {show_missed(result)}"
        for result in results.values()
        if isinstance(result, Covered) and result.missed
    ]


def tell_place(state: RunState, change: Change) -> str:
    """Describe where the change stands in the merge queue."""
    batch = state.queue.batch_of(change)
    if batch and batch.opened.purpose == "screening":
        return "it is being tested and screened"
    if batch and (progress := state.progress.get(batch.job or "")):
        gain = f", gain {show_gain(progress.gain)}" if progress.gain else ""
        left = show_duration(max(round(progress.seconds_left), 1))
        return f"its verdict is under way, after {counted(progress.pairs, 'pair')}{gain}, with about {left} to go"
    if batch:
        return "its verdict is under way"
    earlier = [each for each in state.queue.waiting.values() if each.queued_at < change.queued_at]
    return f"it is number {len(earlier) + 1} in the queue, where the most promising go first"
