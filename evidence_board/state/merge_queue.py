"""Holds the merge queue's state: the submitted changes, and the batches in which they are tried on the champion."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from evidence_board import events as ev

MOST_ANCESTORS = 200


@dataclass(slots=True)
class Change:
    """A change is what a submitted snapshot adds to the latest of its ancestors that the champion holds."""

    id: str
    snapshot: str
    ancestors: tuple[str, ...]
    """The latest ancestor comes first."""
    submissions: list[ev.Submitted]
    """Several agents may submit the same snapshot."""
    queued_at: int
    """A position in the log, like `settled_at`."""
    whole: bool = False
    """The change is a whole state, such as a tuner's knob values, and replaces the last such change."""
    goes_alone: bool = False
    """It gets a verdict of its own, with no screening before it and no second try in a later batch."""

    left_over: bool = False
    """The change was still unjudged when the run last ended."""
    screening: ev.Screened | None = None
    half: str = ""
    """If this is set, the change's batch failed and was split. It is now batched only with changes of the same half."""
    clashes_with: str = ""
    """The change cannot be merged into this snapshot, which may soon be the champion."""
    rejoins: int = 0
    """If a witness has revoked the champion that this change had made, the number of that promotion."""

    outcome: ev.ChangeOutcome | None = None
    reason: str = ""
    """The outcome in words that an agent may read."""
    settled_at: int = 0
    gain: ev.Gain | None = None
    """The latest estimate of what the change gains alone."""
    base: str = ""
    """The snapshot that its latest batch took the difference from."""
    promoted_in: str = ""
    tried_as: str = ""
    """The merged snapshot of the latest screening or verdict that it had alone."""
    tried_against: str = ""

    @property
    def author(self) -> str:
        return self.submissions[0].author

    def is_related_to(self, other: "Change") -> bool:
        """Return whether one change was built on the other. Two such changes cannot be merged side by side."""
        return self.snapshot in other.ancestors or other.snapshot in self.ancestors


@dataclass(slots=True)
class Batch:
    opened: ev.BatchOpened
    changes: tuple[str, ...]
    snapshot: str | None = None
    """None until the batch's changes have been merged."""
    job: str | None = None
    verdict: ev.Verified | None = None

    @property
    def id(self) -> str:
        return self.opened.id

    @property
    def onto(self) -> str:
        return self.opened.onto


@dataclass(slots=True)
class MergeQueue:
    changes: dict[str, Change] = field(default_factory=dict)
    """All of the run's changes. Like `waiting`, they are keyed by id."""
    waiting: dict[str, Change] = field(default_factory=dict)
    by_snapshot: dict[str, Change] = field(default_factory=dict)
    """Maps each submitted snapshot to its latest change."""
    batches: dict[str, Batch] = field(default_factory=dict)
    """Only the open batches are kept."""
    batches_opened: int = 0
    verdicts: dict[tuple[str, str], ev.Verified] = field(default_factory=dict)
    """Verdicts are keyed by snapshot and champion. No such combination gets a second one."""
    parents: dict[str, str] = field(default_factory=dict)
    landed: dict[str, str] = field(default_factory=dict)
    """Maps each snapshot whose work the champion holds to the change that brought it, or to "" if none did."""

    def note_parent(self, snapshot: str, parent: str) -> None:
        if snapshot != parent and snapshot not in self.landed:
            self.parents.setdefault(snapshot, parent)

    def lineage(self, snapshot: str) -> Iterator[str]:
        """Yield the snapshot, its parent, and so on."""
        seen: set[str] = set()
        while snapshot not in seen:
            yield snapshot
            seen.add(snapshot)
            snapshot = self.parents.get(snapshot, snapshot)

    def back_to_landed(self, lineage: Iterable[str]) -> tuple[str, ...]:
        """Cut a lineage after the first snapshot that the champion holds, which is then the base for a merge."""
        found = []
        for snapshot in lineage:
            found.append(snapshot)
            if snapshot in self.landed:
                break
        return (*found[:-1][: MOST_ANCESTORS - 1], *found[-1:])

    def open_batches(self, purpose: str) -> list[Batch]:
        """Return the open batches of this purpose, in order. Each batch for a verdict builds on the one before it."""
        return [batch for batch in self.batches.values() if batch.opened.purpose == purpose]

    def submitted_by(self, agent: str) -> list[Change]:
        """Return the agent's changes that are still waiting."""
        return [change for change in self.waiting.values() if any(each.author == agent for each in change.submissions)]

    def batch_of(self, change: Change) -> Batch | None:
        return next((batch for batch in self.batches.values() if change.id in batch.changes), None)

    def outcomes(self) -> Counter[str]:
        """Count the submissions by outcome. One that has no outcome yet counts as `queued`."""
        return Counter(change.outcome or "queued" for change in self.changes.values() for _ in change.submissions)

    def promoted(self) -> list[Change]:
        """Return the submitted changes that the champion holds, in the order of their promotions."""
        held = [change for change in self.changes.values() if change.outcome == "promoted"]
        return sorted(held, key=lambda change: change.settled_at)

    def ideas(self, baseline: str, with_invalid: bool = False) -> list[tuple[Change, str]]:
        """Return the submissions that the champion was made from, each with the snapshot that it began from.

        A promoted change may be built on earlier submissions that were not promoted by themselves. They count too.
        """
        left_out = ("promoted",) if with_invalid else ("promoted", "invalid")
        others = {c.snapshot: c for c in self.changes.values() if c.outcome not in left_out}
        found = []
        for change in self.promoted():
            base = change.base or baseline
            between = [] if change.whole else list(takewhile(base.__ne__, change.ancestors))
            for each in [*(others.pop(name) for name in reversed(between) if name in others), change]:
                found.append((each, base))
                base = each.snapshot
        return found
