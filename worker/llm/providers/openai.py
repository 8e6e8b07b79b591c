"""Connects to OpenAI's Responses API, or with a base URL to any server that offers Chat Completions."""

from typing import TYPE_CHECKING

from evidence_board.events import Model
from worker.llm.providers.base import Provider

if TYPE_CHECKING:
    from pydantic_ai.models import Model as Connection


class OpenAI(Provider):
    key_variables = ("OPENAI_API_KEY",)

    def connect(self, name: str, key: str, base_url: str | None) -> "Connection":
        from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
        from pydantic_ai.providers.openai import OpenAIProvider

        provider = OpenAIProvider(api_key=key, base_url=base_url)
        provider.client.max_retries = 0  # The setting of that name would copy the client for each request.
        if base_url:
            return OpenAIChatModel(name, provider=provider)
        return OpenAIResponsesModel(name, provider=provider)

    def settings(self, model: Model, run: str) -> dict[str, object]:
        if model.base_url:
            return {}  # A local server may refuse a field that it does not know.
        return {"cache": True, "openai_prompt_cache_key": run}
