"""Says which submissions a patch is made of. It goes by their edits, whatever their summaries and outcomes say."""

from collections.abc import Awaitable, Callable, Collection
from typing import NamedTuple

from anyio import to_thread

from evidence_board.state.merge_queue import Change
from evidence_board.state.run_state import RunState
from tasks.fs.folders import Files
from verifier.delivery.edits import Edits, edits_between, share_of


class Source(NamedTuple):
    change: Change
    is_whole: bool
    """Otherwise the patch has only some of its edits, or a later version of them."""
    is_a_repeat: bool
    """An earlier source has made the same edits."""


class Sources:
    """Knows the edits that each submission has made itself, and not just taken over from an earlier one."""

    def __init__(self, state: RunState, files_of: Callable[[str], Files]) -> None:
        self._state, self._files_of = state, files_of
        self._edits: dict[str, Edits] = {}

    def of_a_patch(self, patch: Edits, brought_by: Collection[str], elsewhere: Collection[str] = ()) -> list[Source]:
        """Return the submissions whose edits the patch has, those first through which it came about.

        The patch came about by merging the changes `brought_by`. Those `elsewhere` have patches of their own.
        """
        changes = self._state.queue.changes
        bringers = [changes[name] for name in brought_by]
        authors, earlier = {each.author for each in bringers}, _snapshots_of(bringers)
        line, others = [], []
        for change in changes.values():
            if change.id in elsewhere and change not in bringers:
                continue
            if change in bringers or (not self._state.plan.has_tuners and change.snapshot in earlier):
                line.append(change)
            elif not self._state.plan.has_tuners:
                others.append(change)
        # Two agents' edits of one function have much in common, so another agent's counts only if all of it is there.
        shares = {change.id: share_of(self._edits_of(change), patch) for change in (*line, *others)}
        held = [change for change in line if shares[change.id] != "none"]
        held += [
            each for each in others if shares[each.id] in (("all", "some") if each.author in authors else ("all",))
        ]
        for change in reversed(bringers):
            untold = patch.keys() - {place for each in held for place in self._edits_of(each)}
            # Moving or indenting lines changes none of their words.
            if (untold or patch.keys() & self._edits_of(change).keys()) and change not in held:
                held.append(change)
        if bringers:  # What the last one lacks in the patch, it has taken back from those before it.
            shares[bringers[-1].id] = "all"
        held.sort(key=lambda change: (change not in line, change.queued_at))
        return [
            Source(change, shares[change.id] == "all", any(self._are_alike(change, each) for each in held[:place]))
            for place, change in enumerate(held)
        ]

    def _are_alike(self, one: Change, other: Change) -> bool:
        ours, theirs = self._edits_of(one), self._edits_of(other)
        return share_of(ours, theirs) == share_of(theirs, ours) == "all"

    def _edits_of(self, change: Change) -> Edits:
        if change.id not in self._edits:
            start = _start_of(self._state, change)
            self._edits[change.id] = edits_between(self._files_of(start), self._files_of(change.snapshot))
        return self._edits[change.id]


async def waiting_in_the_champion(state: RunState, fetch: Callable[[str], Awaitable[Files]]) -> tuple[str, ...]:
    """Return the changes that wait for a verdict, though the champion holds them or a later version of them."""

    async def edits(old: str, new: str) -> Edits:
        return await to_thread.run_sync(edits_between, await fetch(old), await fetch(new))

    waiting = list(state.queue.waiting.values())
    if not (waiting and state.promotions):
        return ()
    patch, earlier = await edits(state.task.baseline, state.champion.snapshot), _snapshots_of(state.queue.promoted())
    held = []
    for change in waiting:
        share = share_of(await edits(_start_of(state, change), change.snapshot), patch)
        if share == "all" or (share == "some" and change.snapshot in earlier):
            held.append(change.id)
    return tuple(held)


def _start_of(state: RunState, change: Change) -> str:
    """Return the latest snapshot before this one that was submitted or was a champion."""
    queue, earlier = state.queue, _ancestors_of(change)
    known = (name for name in earlier if name in queue.by_snapshot or queue.landed.get(name) == "")
    return next(known, change.ancestors[-1] if change.ancestors else state.task.baseline)


def _ancestors_of(change: Change) -> list[str]:
    """Without a board the queue keeps none, but the submission has them."""
    earlier = change.ancestors or change.submissions[0].ancestors
    return [name for name in earlier if name != change.snapshot]


def _snapshots_of(changes: Collection[Change]) -> set[str]:
    return {name for change in changes for name in (change.snapshot, *_ancestors_of(change))}
