"""What all the agents of one model share: the harness, the tools and the clients."""

import json
from dataclasses import dataclass
from functools import cached_property

from pydantic_ai.tools import ToolDefinition

from evidence_board import events as ev
from evidence_board.transcripts import Item
from worker.harness.context import USUAL_PRICE, USUAL_WINDOW, Context
from worker.harness.pipeline import Pipeline
from worker.llm import prices
from worker.llm.client import ModelClient
from worker.llm.messages import definitions
from worker.llm.tokens import CHARACTERS_PER_TOKEN
from worker.runtime.observations import ObservationStore
from worker.tools.tool import Tools


@dataclass(frozen=True)
class ModelSetup:
    profile: ev.Harness
    pipeline: Pipeline
    tools: Tools
    client: ModelClient
    reducer: ModelClient | None
    advisor: ModelClient | None

    @cached_property
    def definitions(self) -> list[ToolDefinition]:
        return definitions(self.tools)

    @cached_property
    def tools_json(self) -> str:
        return json.dumps(
            [
                {"name": tool.name, "description": tool.description, "parameters": tool.parameters_json_schema}
                for tool in self.definitions
            ]
        )

    @cached_property
    def price(self) -> ev.Price | None:
        """Return the model's price, unless a cached token is free: the harness divides by that price."""
        price = prices.rates(self.client.model)
        return price if price and price.cache_read > 0 else None

    @property
    def window(self) -> int:
        known = self.profile.context_window or prices.context_window(self.client.model) or USUAL_WINDOW
        return min(known, self.client.room.window or known)

    def new_context(self, head: list[Item], observations: ObservationStore) -> Context:
        tool_tokens = round(len(self.tools_json) / CHARACTERS_PER_TOKEN)
        return Context(head, observations, self.price or USUAL_PRICE, self.window, tool_tokens, head=len(head))
