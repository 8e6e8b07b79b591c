"""Holds a run's ledger: the grants that were asked for and given, and what has been spent."""

from dataclasses import dataclass, field

from evidence_board import events as ev

WAITS_THAT_MATTER = 8


@dataclass(slots=True)
class Spending:
    requests: int = 0
    tokens: ev.Tokens = field(default_factory=ev.Tokens)
    usd: float = 0.0


@dataclass(slots=True)
class RateLimit:
    waits: int = 0
    latest: dict[str | None, ev.Paced] = field(default_factory=dict)
    """The latest wait on each host."""
    agents: int = 0
    """How many agents used the model then."""

    @property
    def per_minute(self) -> float:
        return sum(paced.per_minute for paced in self.latest.values())

    @property
    def agents_fed(self) -> int:
        """Return how many agents are not waiting. By Little's law, the others number the rate times the wait."""
        waiting = sum(paced.seconds * paced.per_minute / 60 for paced in self.latest.values())
        return max(round(self.agents - waiting), 1)

    def describe(self, model: str) -> str:
        """Return a warning, or nothing if the limit has hardly mattered."""
        if self.waits < WAITS_THAT_MATTER:
            return ""
        limit = f"the rate limit of {model}, about {self.per_minute:,.0f} requests a minute, holds the run back"
        if self.agents_fed >= self.agents:
            return limit
        return (
            f"{limit}: it feeds about {self.agents_fed} of {self.agents} agents, so run fewer, or have the limit raised"
        )


@dataclass(slots=True)
class Ledger:
    waiting: dict[str, ev.GrantRequested] = field(default_factory=dict)
    open: dict[str, ev.GrantRequested] = field(default_factory=dict)
    abandoned: dict[str, ev.GrantRequested] = field(default_factory=dict)
    """Granted to an agent that has since started again. Nobody waits for them, but they may yet settle."""
    withdrawn: dict[str, ev.GrantRequested] = field(default_factory=dict)
    """Still waiting when their agent started again, or optional and never able to fit. Their grant may
    already have been on its way."""
    settled_usd: float = 0.0
    failed_usd: float = 0.0
    """The part of it that is the worst case of requests that broke off, which the provider may or may not bill."""
    failed: int = 0
    requests: int = 0
    tokens: ev.Tokens = field(default_factory=ev.Tokens)
    spending: dict[tuple[int, str], Spending] = field(default_factory=dict)
    """The settled spending, by group and purpose."""
    saved: dict[str, ev.Saving] = field(default_factory=dict)
    estimated: bool = False
    unpriced: bool = False
    last_error: ev.GrantSettled | None = None
    rate_limits: dict[str, RateLimit] = field(default_factory=dict)
    """The limits that have made requests wait, by the model's name."""

    @property
    def committed_usd(self) -> float:
        """Return what has been spent or reserved. A grant that is not settled counts in full."""
        return self.sunk_usd + sum(request.usd or 0.0 for request in self.open.values())

    @property
    def spent_usd(self) -> float:
        """Return the cost of the requests that were answered. The provider bills at most `committed_usd`."""
        return max(self.settled_usd - self.failed_usd, 0.0)

    @property
    def sunk_usd(self) -> float:
        """Return the money that will not come back: the settled requests, and the abandoned grants in full."""
        return self.settled_usd + sum(request.usd or 0.0 for request in self.abandoned.values())

    @property
    def unsettled(self) -> int:
        return len(self.open) + len(self.abandoned)
