"""Holds what a run knows of behaviour: the witnesses, the programs that look for more, and who has met them."""

from dataclasses import dataclass, field

from evidence_board import events as ev

MOST_KNOWN = 100
"""Every candidate meets them all, so the oldest are forgotten."""
MOST_PROGRAMS = 8
"""Each is run again for every candidate, so only the latest authors' count."""
LONGEST_PROGRAM = 12_000
"""In characters: about as much as a model writes in one reply."""


@dataclass(slots=True)
class Witnesses:
    known: dict[tuple[str, str], ev.Witness] = field(default_factory=dict)
    """Those that have refused a snapshot, by name and text."""
    posted: set[tuple[str, str]] = field(default_factory=set)
    """These have been on the boards."""
    programs: dict[str, str] = field(default_factory=dict)
    """Each author's latest."""
    refused: set[str] = field(default_factory=set)
    """The snapshots that show a witness."""
    behaviours: dict[str, ev.Behaviour] = field(default_factory=dict)
    """Each snapshot's latest."""
    errors: dict[str, str] = field(default_factory=dict)
    """Why a snapshot's latest comparison came to nothing."""

    found_at: int = 0
    """A position in the log, like the rest: that of the latest new witness, or of a revocation that one caused."""
    written_at: int = 0
    """That of the latest new program."""
    compared_at: dict[str, int] = field(default_factory=dict)
    """Where each snapshot's latest comparison was ordered. It has met what was known by then."""
    requested_at: dict[str, int] = field(default_factory=dict)
    """Where an agent asked for the comparison of a snapshot, for as long as that is outstanding."""

    def is_compared(self, snapshot: str, since: int) -> bool:
        return self.compared_at.get(snapshot, 0) >= since
