"""Words the changes that the champion holds, for the dashboard's list of them."""

from collections import Counter
from typing import NamedTuple

from evidence_board.results.delivery import delivery_of
from evidence_board.state.board import show_gain
from evidence_board.state.merge_queue import Change
from evidence_board.state.run_state import RunState
from waggle.text.merge_queue import show_estimate

MOST_LISTED = 30


class Listed(NamedTuple):
    change: Change
    start: str
    gain: str
    remark: str


def champions_changes(state: RunState) -> tuple[int, list[Listed]]:
    """Return how many changes the champion holds, and the latest of them, newest first."""
    held = state.queue.ideas(state.task.baseline)
    batch_sizes = Counter(change.promoted_in for change, _ in held)
    delivery = delivery_of(state) if state.sealed else None
    steps = delivery.steps if delivery and delivery.trimming else ()
    delivered = {name for step in steps for name in step.changes}
    alone = {step.changes[0]: step.gain for step in steps if len(step.changes) == 1}
    listed = []
    for change, start in reversed(held[-MOST_LISTED:]):
        verdict, remarks = state.verdicts.get(change.promoted_in), []
        if measured := alone.get(change.id):
            gain = show_gain(measured)
        elif change.outcome != "promoted":
            gain = show_estimate(change)
            remarks.append("proved as a part of the next one")
        elif batch_sizes[change.promoted_in] == 1:
            gain = show_gain(verdict.gain) if verdict else ""
        else:
            gain = show_estimate(change)
            remarks.append(f"proved in a batch of {batch_sizes[change.promoted_in]}, so its gain is an estimate")
        if steps and change.id not in delivered:
            remarks.append("left out of the delivery")
        listed.append(Listed(change, start, gain, "; ".join(remarks)))
    return len(held), listed


def champions_summary(state: RunState) -> str:
    changes = (state.queue.changes[name] for name in state.champion.changes)
    return "; ".join(each.summary for change in changes for each in change.submissions[:1])[:300]
