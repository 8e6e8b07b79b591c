"""Defines the hooks of a mechanism. The agent's loop and the replay know only these, and no particular mechanism."""

from typing import ClassVar, Protocol

from evidence_board.events import Harness
from evidence_board.transcripts import Call
from worker.harness.context import Context
from worker.tools.tool import Output, Tools

SHARE_TO_COME = 0.4
"""A conversation is counted on to go on for this share of its length so far. Most last longer, but one that ends just
after its cache was voided has cost more than with no harness."""


class Services(Protocol):
    """Lists what a mechanism may ask of the agent around it. A model's answer is None if the request failed."""

    has_reducer: bool

    async def ask_own_model(self, mechanism: str, instruction: str) -> str | None:
        """Ask the agent's model, with the whole context before the instruction."""

    async def ask_reducer(self, mechanism: str, instruction: str, text: str) -> str | None:
        """Ask the reducer model, which sees only the instruction and the text."""

    def facts(self) -> str:
        """Return what must outlast any cut of the context, such as the plan and the best result."""

    def is_editable(self, path: str) -> bool:
        """Return whether the agent may change the file at this path."""

    def requests_left(self) -> float:
        """Estimate how many more requests the conversation will make, as far as the run's limits can tell."""


class Mechanism:
    """A mechanism is one way to save tokens. It overrides the hooks that it needs."""

    name: ClassVar[str]
    """The key of the profile that switches the mechanism on."""

    def __init__(self, profile: Harness) -> None:
        self.profile = profile

    def offer(self, tools: Tools) -> Tools:
        """Return the tools, with this mechanism's changes."""
        return tools

    def as_if_offered(self, call: Call, text: str) -> str:
        """Return a recorded result as this mechanism's tool would have shown it. Only a replay needs this."""
        return text

    async def before_request(self, context: Context, services: Services) -> None:
        """Edit the context, just before it is sent to the model."""

    async def after_tool(self, context: Context, services: Services, call: Call, output: Output) -> Output:
        """Return a tool's output as it should enter the context."""
        return output

    def write_read_ratio(self, context: Context) -> float:
        """Return how many times more it costs to write a token to the cache than to read it."""
        return self.profile.cache_write_read_ratio or context.price.cache_write / context.price.cache_read

    def horizon(self, context: Context, services: Services) -> float:
        """Return for how many requests a saving can be counted on."""
        return min(SHARE_TO_COME * context.requests, self.profile.horizon, services.requests_left())


def worth(saving: int, horizon: float, wasted: int) -> float:
    """Return the most that it is worth paying to drop `saving` tokens now, in reads of a cached token.

    The next `horizon` requests must repay the cost. But acting as soon as they would pays the fixed cost too often. As
    with restocking a shelf, it is cheapest to wait until keeping the tokens has cost (`wasted`) as much as acting does.
    """
    return min(saving * horizon, wasted)
