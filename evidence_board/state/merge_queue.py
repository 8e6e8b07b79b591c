"""The state of the merge queue: submitted changes, and the batches in which they are tried on the champion."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from evidence_board import events as ev

MOST_ANCESTORS = 200


@dataclass(slots=True)
class Change:
    """The difference between a submitted snapshot and the latest of its ancestors that the champion holds."""

    id: str
    snapshot: str
    ancestors: tuple[str, ...]
    """The latest first."""
    submissions: list[ev.Submitted]
    """Several agents may submit the same snapshot. A removal has none."""
    queued_at: int
    """A place in the log, like `settled_at`."""
    whole: bool = False
    """It is a whole state, such as a tuner's point, which takes the place of the last such one."""
    removes: str | None = None
    """It is the queue's own try at taking this passenger of a batch out of the champion again. Removals are batched
    too, so the passenger may itself be a removal, and then what that took out comes back."""

    left_over: bool = False
    """It was still unjudged when the run last ended."""
    screening: ev.Screened | None = None
    glanced: bool = False
    """Its screening was only a glance."""
    half: str = ""
    """Its batch has failed, and it now rides only with the changes of the same half."""
    displaced: int = 0
    """How often its verdict has made way for a more promising one."""
    clashes_with: str = ""
    """A snapshot that may soon be champion, and that this change cannot be merged into."""

    outcome: ev.ChangeOutcome | None = None
    reason: str = ""
    """The outcome in words that an agent may read."""
    settled_at: int = 0
    gain: ev.Gain | None = None
    """The latest estimate of what it gains alone."""
    base: str = ""
    """What it was last taken to be a change of."""
    promoted_in: str = ""

    @property
    def author(self) -> str | None:
        return self.submissions[0].author if self.submissions else None

    def is_related_to(self, other: "Change") -> bool:
        """One was built on the other, so the two cannot be merged side by side."""
        return self.snapshot in other.ancestors or other.snapshot in self.ancestors


@dataclass(slots=True)
class Batch:
    opened: ev.BatchOpened
    changes: tuple[str, ...]
    snapshot: str | None = None
    """None until its changes have been merged."""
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
    """All of the run's, by id, like the next two."""
    waiting: dict[str, Change] = field(default_factory=dict)
    reserve: dict[str, Change] = field(default_factory=dict)
    """Probable gains that were too small to prove alone. They ride along with later batches."""
    by_snapshot: dict[str, Change] = field(default_factory=dict)
    """The latest change that was submitted as each."""
    batches: dict[str, Batch] = field(default_factory=dict)
    """The open ones."""
    batches_opened: int = 0
    verdicts: dict[tuple[str, str], ev.Verified] = field(default_factory=dict)
    """By snapshot and champion. No such pair gets a second one."""
    parents: dict[str, str] = field(default_factory=dict)
    landed: dict[str, str] = field(default_factory=dict)
    """The snapshots whose work the champion holds, each with the change that brought it, if one did."""

    def note_parent(self, snapshot: str, parent: str) -> None:
        if snapshot != parent and snapshot not in self.landed:
            self.parents.setdefault(snapshot, parent)

    def lineage(self, snapshot: str) -> Iterator[str]:
        """The snapshot, its parent, and so on."""
        seen: set[str] = set()
        while snapshot not in seen:
            yield snapshot
            seen.add(snapshot)
            snapshot = self.parents.get(snapshot, snapshot)

    def back_to_landed(self, lineage: Iterable[str]) -> tuple[str, ...]:
        """The snapshots up to the first that the champion holds. So the last one is the base for a merge."""
        found = []
        for snapshot in lineage:
            found.append(snapshot)
            if snapshot in self.landed:
                break
        return (*found[:-1][: MOST_ANCESTORS - 1], *found[-1:])

    def open_batches(self, purpose: str) -> list[Batch]:
        """In order. Each batch for a verdict builds on the one before it."""
        return [batch for batch in self.batches.values() if batch.opened.purpose == purpose]

    def submitted_by(self, agent: str) -> list[Change]:
        """Its changes that wait."""
        return [change for change in self.waiting.values() if any(each.author == agent for each in change.submissions)]

    def batch_of(self, change: Change) -> Batch | None:
        return next((batch for batch in self.batches.values() if change.id in batch.changes), None)

    def outcomes(self) -> Counter[str]:
        """Of the submissions. One that has no outcome yet counts as `queued`."""
        return Counter(change.outcome or "queued" for change in self.changes.values() for _ in change.submissions)

    def promoted(self) -> list[Change]:
        """The submitted changes that the champion holds, in the order of their promotions."""
        held = [change for change in self.changes.values() if change.outcome == "promoted" and change.submissions]
        return sorted(held, key=lambda change: change.settled_at)
