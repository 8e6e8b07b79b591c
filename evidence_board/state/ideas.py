"""Holds the run's one list of ideas, who has each, and which lines each agent is editing. All of it only advises."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from evidence_board import events as ev
from evidence_board.state.merge_queue import Change

MOST_IDEAS = 300
_CROWDING = 4
"""Rival rewrites of one function conflict, so an idea is worth this many times less for each agent at its place."""
_USUAL_GAIN = 0.01
"""Stands in for a gain that nobody has guessed."""
_CAN_BE_MENDED = ("conflict", "invalid", "error")


@dataclass(slots=True)
class Idea:
    number: int
    """Counted from 1."""
    proposal: ev.Proposal
    author: str
    holder: str = ""
    """The agent that has claimed it. It stays, once that agent has submitted the idea or dropped it."""
    change: Change | None = None
    """Its latest submission."""
    dropped: str = ""
    """Why its holder has given it up, in the holder's words."""

    @property
    def status(self) -> str:
        """Return `open`, `taken`, `dropped`, `queued`, or the outcome of its submission."""
        if self.dropped:
            return "dropped"
        if self.change:
            return self.change.outcome or "queued"
        return "taken" if self.holder else "open"

    @property
    def can_be_mended(self) -> bool:
        return self.status in _CAN_BE_MENDED


@dataclass(slots=True)
class Ideas:
    listed: list[Idea] = field(default_factory=list)
    reading: ev.ReadingEnded | None = None
    is_seeded: bool = False
    editing: dict[str, tuple[ev.Lines, ...]] = field(default_factory=dict)
    """The lines that each agent has changed, and has yet to submit."""
    submitted: dict[str, tuple[ev.Lines, ...]] = field(default_factory=dict)
    """The same of each change, by its id. They count while it waits in the queue."""

    def numbered(self, number: int) -> Idea | None:
        return self.listed[number - 1] if 0 < number <= len(self.listed) else None

    def worded(self, proposal: ev.Proposal) -> Idea | None:
        """Return the idea that has these very words, at this place."""
        return next((idea for idea in self.listed if _words(idea.proposal) == _words(proposal)), None)

    def held_by(self, agent: str) -> Idea | None:
        """Return the idea that the agent is working on. It has one at most."""
        return next((idea for idea in self.listed if idea.holder == agent and idea.status == "taken"), None)

    def open(self) -> list[Idea]:
        """Return the ideas that nobody has, the most worthwhile first."""
        rivals = Counter(idea.proposal.place for idea in self.listed if idea.status in ("taken", "queued"))

        def worth(idea: Idea) -> float:
            gain = _USUAL_GAIN if idea.proposal.gain is None else idea.proposal.gain
            return float(gain / _CROWDING ** rivals[idea.proposal.place])

        return sorted((idea for idea in self.listed if idea.status == "open"), key=worth, reverse=True)


def _words(proposal: ev.Proposal) -> list[str]:
    return f"{proposal.place} {proposal.text}".casefold().split()


def show_idea(idea: Idea, width: int = 600) -> str:
    """Show an idea on one line, whatever its text holds. All after the bracket is its author's or holder's claim."""
    proposal, status = idea.proposal, idea.status.replace("_", " ")
    gain = "" if proposal.gain is None else f", may gain {proposal.gain:.0%}"
    about = f"{proposal.place}{gain}".lstrip(", ")
    words = " ".join((f"({about}) " * bool(about) + proposal.text).split())
    words = words if len(words) <= width else words[: width - 1] + "…"
    why = f" Dropped: {' '.join(idea.dropped.split())[:200]}" if idea.dropped else ""
    return f"idea {idea.number} [{status}{f', {idea.holder}' * bool(idea.holder)}] {words}{why}"


def show_ideas(ideas: Iterable[Idea], size: int) -> Iterator[str]:
    """Yield a short line for each idea, as far as they fit in `size` characters."""
    lines = [show_idea(idea, 200) for idea in ideas]
    for count, line in enumerate(lines):
        if (size := size - len(line) - 1) < 0:
            yield f"({len(lines) - count} more on board://ideas)"
            return
        yield line
