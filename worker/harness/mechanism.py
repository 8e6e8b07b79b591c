"""The hooks. The agent's loop and the replay know these, and no mechanism."""

from typing import ClassVar, Protocol

from evidence_board.events import Harness
from evidence_board.transcripts import Call
from worker.harness.context import Context
from worker.tools.tool import Output, Tools


class Services(Protocol):
    """What a mechanism may ask of the agent around it. A model's answer is None if the request failed."""

    has_reducer: bool

    async def ask_own_model(self, mechanism: str, instruction: str) -> str | None:
        """With the whole context before the instruction."""

    async def ask_reducer(self, mechanism: str, instruction: str, text: str) -> str | None: ...

    def facts(self) -> str:
        """What must outlast any cut of the context, such as the plan and the best result."""

    def requests_left(self) -> float:
        """As far as the limits of the run can tell."""


class Mechanism:
    name: ClassVar[str]

    def __init__(self, profile: Harness) -> None:
        self.profile = profile

    def offer(self, tools: Tools) -> Tools:
        """The tools, with this mechanism's changes."""
        return tools

    def as_if_offered(self, call: Call, text: str) -> str:
        """For a replay: a recorded result, as the offered tool would have shown it."""
        return text

    async def before_request(self, context: Context, services: Services) -> None:
        pass

    async def after_tool(self, context: Context, services: Services, call: Call, output: Output) -> Output:
        return output

    def write_read_ratio(self, context: Context) -> float:
        return self.profile.cache_write_read_ratio or context.price.cache_write / context.price.cache_read

    def horizon(self, context: Context, services: Services) -> float:
        """The requests that a saving can be counted on for: a conversation is expected to last as long again."""
        return min(context.requests, self.profile.horizon, services.requests_left())


def worth(saving: int, horizon: float, wasted: int) -> float:
    """The most that dropping so many tokens now may cost, in cached reads; `wasted` is what they have cost so far.

    The future must repay it. But acting as soon as it would pays the fixed cost too often: as with restocking a shelf,
    the cheapest rhythm is to wait until the waiting has cost as much as the act.
    """
    return min(saving * horizon, wasted)
