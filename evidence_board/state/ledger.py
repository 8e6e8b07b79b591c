"""Holds a run's ledger: the grants that were asked for and given, and what has been spent."""

from dataclasses import dataclass, field

from evidence_board import events as ev


@dataclass(slots=True)
class Spending:
    requests: int = 0
    tokens: ev.Tokens = field(default_factory=ev.Tokens)
    usd: float = 0.0


@dataclass(slots=True)
class Ledger:
    waiting: dict[str, ev.GrantRequested] = field(default_factory=dict)
    open: dict[str, ev.GrantRequested] = field(default_factory=dict)
    abandoned: dict[str, ev.GrantRequested] = field(default_factory=dict)
    """These were granted to an agent that has since started again. Nobody waits for them, but they may yet settle."""
    withdrawn: dict[str, ev.GrantRequested] = field(default_factory=dict)
    """These were still waiting when their agent started again. Their grant may already have been on its way."""
    settled_usd: float = 0.0
    requests: int = 0
    tokens: ev.Tokens = field(default_factory=ev.Tokens)
    spending: dict[tuple[int, str], Spending] = field(default_factory=dict)
    """This is the settled spending, by group and purpose."""
    saved: dict[str, ev.Saving] = field(default_factory=dict)
    estimated: bool = False
    unpriced: bool = False
    last_error: ev.GrantSettled | None = None

    @property
    def committed_usd(self) -> float:
        """Return what has been spent or reserved. A grant that is not settled counts in full."""
        return self.spent_usd + sum(request.usd or 0.0 for request in self.open.values())

    @property
    def spent_usd(self) -> float:
        """Return the money that will not come back: the settled requests, and the abandoned grants in full."""
        return self.settled_usd + sum(request.usd or 0.0 for request in self.abandoned.values())

    @property
    def unsettled(self) -> int:
        return len(self.open) + len(self.abandoned)
