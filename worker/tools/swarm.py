"""Defines the tools that reach the rest of the swarm: `evaluate`, `submit`, `checkout` and `plan`."""

import math
from typing import Annotated

import anyio
from pydantic import Field, StringConstraints

from evidence_board.events import Gain
from evidence_board.state.board import SHORT_ID, describe_evaluation, show_gain
from tasks.errors import RefusedFile
from tasks.fs.capture import Capture
from worker.runtime.agent_context import AgentContext
from worker.runtime.workspace import ToolError, Workspace
from worker.tools.checkout import rebase, replace_files
from worker.tools.ideas import deal, ideas_tried
from worker.tools.outcomes import tell_coverage, tell_outcome, tell_place
from worker.tools.tool import Output, Tool

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]


class Evaluate(Tool):
    """Score your editable files on the dev cases."""

    async def run(self, workspace: Workspace) -> Output:
        agent, captured = workspace.agent, await workspace.capture()
        known = len(agent.state.seen)
        start = workspace.starting_point if agent.run.task.spec.metric.measure.is_a_time else None
        snapshot = await agent.request_evaluation(captured.files, workspace.parent, {}, start)
        workspace.note_snapshot(snapshot)
        result = await agent.wait_for_evaluation(snapshot)
        if result is None:
            raise ToolError("the run has no evaluations left")
        # A time from other minutes can be half or twice as long, so beside a paired gain it only misleads.
        found = "valid" if result.outcome == "valid" and result.against and result.gain else describe_evaluation(result)
        lines = [f"Snapshot {snapshot[:SHORT_ID]}: {found}"]
        if result.seq <= known:
            lines.append("These very files were evaluated before; this is that result.")
        if result.against and result.gain:
            lines.append(_paired(result.against, start, result.gain, result.runs))
        elif (champion := agent.state.dev_score(agent.state.champion.snapshot)) is not None:
            lines.append(f"The champion's dev score is {champion:.8g}.")
        lines += [" ".join(f"{name}={value:.8g}" for name, value in result.metrics.items()), result.feedback]
        text = "\n".join(filter(None, [*lines, _left_out(workspace, captured)]))
        return Output(text, score=result.score, evidence="evaluation" if result.outcome == "valid" else "failure")


def _paired(against: str, start: str | None, gain: Gain, runs: int) -> str:
    rival = f"{'your starting point' if against == start else 'snapshot'} {against[:SHORT_ID]}"
    unclear = " That is within the noise." if abs(gain.value) <= gain.margin_of_error else ""
    return f"Gain over {rival}, in {runs} pairs of runs: {show_gain(gain)}.{unclear}"


class Submit(Tool):
    """Offer your changes for promotion. They are merged into the champion and verified. `summary` is a commit
    message: a short line, then why it is better. `wait` says whether to wait for the outcome, which
    otherwise comes as news. `ideas` are those of the list that it tries, if not just the one that you have."""

    summary: Words
    ideas: Annotated[list[int], Field(max_length=30)] | None = None
    wait: bool | None = None

    async def run(self, workspace: Workspace) -> Output:
        agent, captured = workspace.agent, await workspace.capture()
        known = len(agent.state.seen)
        # A comparison of behaviour tells which changed lines it has not reached, without running the tests again.
        if "coverage" in agent.state.plan.analyses and "behaviour" not in agent.state.plan.analyses:
            asked = await agent.request_analysis("coverage", captured.files, workspace.starting_point)
            workspace.coverage_awaited.append(asked)
        tried: tuple[int, ...] = ()
        if agent.state.plan.lists_ideas:
            start = await agent.files_of(workspace.starting_point)
            changed = [name for name, file in captured.files.items() if file != start.get(name)]
            tried = ideas_tried(agent, self.ideas, changed)
        change = await agent.submit(captured.files, workspace.history, self.summary, tried)
        workspace.note_snapshot(change.snapshot)
        workspace.editing, workspace.asked_to_retire = [], False
        next_idea = await deal(agent)
        timeout = {None: 0 if next_idea else workspace.submit_timeout, True: math.inf, False: 0}[self.wait]
        with anyio.move_on_after(min(timeout, workspace.longest_wait)):
            await agent.wait_for_outcome(change)
        name = change.snapshot[:SHORT_ID]
        if change.outcome is None:
            workspace.outcomes_told[change.id] = change.settled_at
            answer = f"{name}: submitted; {tell_place(agent.state, change)}. Go on; the outcome will come as news."
        elif change.settled_at <= known:
            answer = f"{name}: these very files were submitted before, and the verdict stands: {change.reason}"
        else:
            answer = await tell_outcome(workspace, change)
        if agent.state.plan.lists_ideas and not agent.state.ideas.open():
            next_idea = next_idea or "No idea of the list is open."
        text = "\n".join(
            filter(None, [f"Snapshot {answer}", *tell_coverage(workspace), _left_out(workspace, captured), next_idea])
        )
        return Output(text, evidence="failure" if change.outcome in ("invalid", "conflict") else None, ends_a_step=True)


class Checkout(Tool):
    """Replace your editable files with those of a snapshot: its id, `champion` or `baseline`. With `keep_edits`, your
    own changes are merged into it."""

    snapshot: str
    keep_edits: bool = False

    async def run(self, workspace: Workspace) -> Output:
        snapshot = find_snapshot(workspace.agent, self.snapshot)
        try:
            if self.keep_edits:
                return Output(await rebase(workspace, snapshot))
            return Output(await replace_files(workspace, snapshot))
        except RefusedFile as problem:
            raise ToolError(
                f"your files could not be saved first, because {problem}; remove what is too much"
            ) from None


class KeepTodo(Tool):
    """Keep the steps that you have yet to take; call it again when one is done. They outlast this conversation."""

    steps: Annotated[list[Annotated[str, Field(max_length=300)]], Field(max_length=20)]

    async def run(self, workspace: Workspace) -> Output:
        finished = bool(workspace.todo) and workspace.todo[0] not in self.steps
        workspace.todo = self.steps
        return Output("Kept.", ends_a_step=finished)


def find_snapshot(agent: AgentContext, name: str) -> str:
    """Return the snapshot that `champion`, `baseline` or the start of an id names, among those the agent may see."""
    state = agent.state
    if name == "baseline":
        return state.task.baseline
    start = state.champion.snapshot if name == "champion" else name
    known = {state.start_snapshot, *agent.tried, *agent.saved}
    if state.plan.board:
        known.update(
            state.evaluations.starting_with(start), state.verdicts, state.queue.by_snapshot, state.queue.parents
        )
    found = {each for each in known if each.startswith(start)}
    if len(found) != 1 or len(name) < 4:
        raise ToolError(f"{name[:80]!r} names no single snapshot; use an id from the board, `champion` or `baseline`")
    return found.pop()


def _left_out(workspace: Workspace, captured: Capture) -> str:
    """Name the changed files that the snapshot lacks. Of a new file, such as a build's, the agent hears once."""
    reasons = {"they are not editable": captured.left_out, "they are backups or git ignores them": captured.leftovers}
    lines = []
    for reason, all_names in reasons.items():
        names = [
            name for name in all_names if name in workspace.selection.workspace or name not in workspace.left_out_told
        ]
        workspace.left_out_told.update(names)
        more = f", and {len(names) - 10} more" if len(names) > 10 else ""
        lines += [f"Left out, because {reason}: {', '.join(names[:10])}{more}"] if names else []
    return "\n".join(lines)
