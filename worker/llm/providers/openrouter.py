"""Connects to OpenRouter."""

from typing import TYPE_CHECKING

from worker.llm.providers.base import Provider

if TYPE_CHECKING:
    from pydantic_ai.models import Model as Connection


class OpenRouter(Provider):
    key_variables = ("OPENROUTER_API_KEY",)

    def connect(self, name: str, key: str, base_url: str | None) -> "Connection":
        from openai import AsyncOpenAI
        from pydantic_ai.models.openrouter import OpenRouterModel
        from pydantic_ai.providers.openrouter import OpenRouterProvider

        client = AsyncOpenAI(api_key=key, base_url=base_url or "https://openrouter.ai/api/v1", max_retries=0)
        return OpenRouterModel(name, provider=OpenRouterProvider(openai_client=client))
