"""The tools that reach the rest of the swarm: evaluate, submit, post, checkout and plan."""

from typing import Annotated

from anyio import to_thread
from pydantic import Field, StringConstraints

from evidence_board.board import SHORT_ID, describe_evaluation, describe_verdict
from evidence_board.events import PostKind
from tasks.editable import Capture
from worker.seat import Seat
from worker.tools.desk import Desk, ToolError
from worker.tools.tool import Output, Tool

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]


class Evaluate(Tool):
    """Score your editable files on the dev cases. The result goes on the board."""

    async def run(self, desk: Desk) -> Output:
        seat, captured = desk.seat, await desk.capture()
        known = len(seat.state.seen)
        desk.parent = snapshot = await seat.request_evaluation(captured.files, desk.parent, {})
        result = await seat.evaluation(snapshot)
        if result is None:
            raise ToolError("the run has no evaluations left")
        lines = [f"Snapshot {snapshot[:SHORT_ID]}: {describe_evaluation(result)}"]
        if result.seq <= known:
            lines.append("These very files were evaluated before; this is that result.")
        if (champion := seat.state.dev_score(seat.state.champion.snapshot)) is not None:
            lines.append(f"The champion's dev score is {champion:.8g}.")
        lines += [" ".join(f"{name}={value:.8g}" for name, value in result.metrics.items()), result.feedback]
        return Output("\n".join(filter(None, [*lines, _left_out(captured)])), score=result.score)


class Submit(Tool):
    """Offer your editable files for promotion, and wait for the verdict. `summary` says what you changed."""

    summary: Words

    async def run(self, desk: Desk) -> Output:
        seat, captured = desk.seat, await desk.capture()
        known = len(seat.state.seen)
        desk.parent, verdict = await seat.submit(captured.files, desk.parent, self.summary)
        if verdict is None:
            answer = "not_better: these files are the baseline"
        elif verdict.seq <= known:
            answer = f"these very files were submitted before, and the verdict stands: {describe_verdict(verdict)}"
        else:
            answer = describe_verdict(verdict) + (", and promoted" if verdict.outcome == "better" else "")
        return Output(
            "\n".join(filter(None, [f"Snapshot {desk.parent[:SHORT_ID]}: {answer}", _left_out(captured)])),
            ends_a_step=True,
        )


class Post(Tool):
    """Tell your group something, in a few sentences."""

    kind: PostKind
    text: Words

    async def run(self, desk: Desk) -> Output:
        await desk.seat.post(self.kind, self.text)
        if self.kind == "finding" and desk.seat.state.agents[desk.seat.name].measured is None:
            return Output(
                "Posted, to your group alone: a finding is relayed only after its author has a valid evaluation."
            )
        return Output("Posted.")


class Checkout(Tool):
    """Replace your editable files with those of a snapshot: its id, `champion` or `baseline`."""

    snapshot: str

    async def run(self, desk: Desk) -> Output:
        snapshot = find_snapshot(desk.seat, self.snapshot)
        await to_thread.run_sync(desk.replace_editable, await desk.seat.site.store.get_files(snapshot))
        desk.parent = snapshot
        return Output(f"Your editable files are now snapshot {snapshot[:SHORT_ID]}.")


class Plan(Tool):
    """Keep the steps that you have yet to take; call it again when one is done. They outlast this conversation."""

    steps: Annotated[list[Annotated[str, Field(max_length=300)]], Field(max_length=20)]

    async def run(self, desk: Desk) -> Output:
        finished = bool(desk.plan) and desk.plan[0] not in self.steps
        desk.plan = self.steps
        return Output("Kept.", ends_a_step=finished)


def find_snapshot(seat: Seat, name: str) -> str:
    state = seat.state
    if name == "baseline":
        return state.task.baseline
    known = (*state.evaluations, *state.verdicts) if state.plan.board else {state.start, *seat.tried}
    found = {each for each in known if each.startswith(state.champion.snapshot if name == "champion" else name)}
    if len(found) != 1 or len(name) < 4:
        raise ToolError(f"{name[:80]!r} names no single snapshot; use an id from the board, `champion` or `baseline`")
    return found.pop()


def _left_out(captured: Capture) -> str:
    names = captured.left_out
    more = f", and {len(names) - 10} more" if len(names) > 10 else ""
    return f"Left out, because they are not editable: {', '.join(names[:10])}{more}" if names else ""
