"""Brings an earlier run's champion and findings into a run that was started with `--from`."""

from msgspec.structs import replace

from evidence_board import events as ev
from evidence_board.fold import agents, merge_queue
from evidence_board.fold.boards import normalized
from evidence_board.fold.evaluations import request_evaluation
from evidence_board.state.board import Entry
from evidence_board.state.run_state import WARM_START, RunState


def apply_warm_start(state: RunState, warm_start: ev.WarmStart, seq: int) -> None:
    """Copy the earlier run's posts to the boards, and have its champion evaluated and submitted."""
    agents.add(state, WARM_START, 1, "stand_in")
    _copy_posts(state, warm_start, seq)
    snapshot, parent = warm_start.snapshot, state.task.baseline
    summary = f"the champion of run {warm_start.run}"
    if snapshot != parent:
        request_evaluation(
            state, ev.EvaluationRequested(id=f"{WARM_START}:1", author=WARM_START, snapshot=snapshot, parent=parent)
        )
        merge_queue.submit(
            state,
            ev.Submitted(id=f"{WARM_START}:2", author=WARM_START, snapshot=snapshot, parent=parent, summary=summary),
        )


def _copy_posts(state: RunState, warm_start: ev.WarmStart, seq: int) -> None:
    for index, (kind, text) in enumerate(warm_start.posts):
        state.offered_texts.add(normalized(text))
        entry = Entry(
            id=f"{WARM_START}:post:{index}", seq=seq, group=1, author=WARM_START, grade="claimed", kind=kind, claim=text
        )
        if kind == "dead_end":
            state.dead_ends.append(entry)
        for number, group in state.groups.items():
            group.board.append(replace(entry, group=number))
