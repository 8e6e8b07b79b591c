"""Tells an agent what has become of its submissions."""

from evidence_board.board import SHORT_ID, counted, digest
from evidence_board.changes import Change
from evidence_board.state import RunState
from tasks.errors import RefusedFile
from worker.tools.desk import Desk
from worker.tools.history import rebase


async def news_for(desk: Desk) -> str:
    """The outcomes that the agent has not heard yet, and then what others have put on its board."""
    seat = desk.seat
    told = [f"Your submission {await tell_outcome(desk, change)}" for change in _unheard(desk)]
    if entries := [entry for entry in seat.news() if entry.author != seat.name]:
        told.append(f"News on your board:\n{digest(entries)}")
    return "\n\n".join(told)


async def wait_for_an_outcome(desk: Desk) -> None:
    """Returns at once if the agent has no submission in the queue."""
    queue = desk.seat.state.queue
    await desk.seat.site.log.until(lambda _: _unheard(desk) or all(queue.changes[name].outcome for name in desk.heard))


def _unheard(desk: Desk) -> list[Change]:
    changes = desk.seat.state.queue.changes
    return [changes[name] for name, heard in desk.heard.items() if changes[name].settled_at > heard]


async def tell_outcome(desk: Desk, change: Change) -> str:
    """After a conflict the agent gets the champion, unless it has since turned to other work."""
    state = desk.seat.state
    desk.heard[change.id] = change.settled_at
    told = f"{change.snapshot[:SHORT_ID]}: {change.reason}"
    if change.outcome == "promoted" and change.promoted_in == change.snapshot:
        return f"{told}, and promoted"
    if change.outcome == "promoted":
        return (
            f"{told}, and promoted as part of {change.promoted_in[:SHORT_ID]}. To get the others' changes too, "
            "`checkout` `champion` with `keep_edits`."
        )
    if change.outcome == "conflict" and change.snapshot in desk.history:
        try:
            return f"{told}. {await rebase(desk, state.champion.snapshot)}"
        except RefusedFile as problem:
            return f"{told}. Your files are as they were, because {problem}."
    return told


def tell_place(state: RunState, change: Change) -> str:
    others = counted(sum(bool(each.submissions) for each in state.queue.waiting.values()) - 1, "other")
    batch = state.queue.batch_of(change)
    if batch and batch.opened.purpose == "verdict":
        return f"its verdict is under way, with {others} in the queue"
    earlier = [each for each in state.queue.waiting.values() if each.submissions and each.queued_at < change.queued_at]
    return f"it is number {len(earlier) + 1} in the queue, where the most promising go first"
