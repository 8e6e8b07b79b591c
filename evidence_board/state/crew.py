"""Records which hosts, or which verifiers, have served a run, and which have declined it."""

from collections.abc import Set
from dataclasses import dataclass, field


@dataclass(slots=True)
class Crew:
    served: set[str] = field(default_factory=set)
    """Those given work since the run began, or was last resumed."""
    declined: dict[str, str] = field(default_factory=dict)
    """Those that cannot do the run's work, each with its reason."""

    def willing(self, alive: Set[str]) -> set[str]:
        return set(alive) - self.declined.keys()

    def has_nobody(self, alive: Set[str]) -> bool:
        """Return whether all have declined. One that has served and is now away may come back, so it still counts."""
        return bool(self.declined) and not self.willing(alive | self.served)

    @property
    def last_reason(self) -> str:
        return next(reversed(self.declined.values()))
