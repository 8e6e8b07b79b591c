"""Connects to Anthropic's Messages API."""

from typing import TYPE_CHECKING

from worker.llm.providers.base import Provider

if TYPE_CHECKING:
    from pydantic_ai.models import Model as Connection


class Anthropic(Provider):
    key_variables = ("ANTHROPIC_API_KEY",)
    takes_cache_points = True
    may_be_local = True

    def connect(self, name: str, key: str, base_url: str | None) -> "Connection":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        from worker.llm.providers.http import http_for

        url, http = http_for(base_url)
        provider = AnthropicProvider(api_key=key, base_url=url, http_client=http)
        provider.client.max_retries = 0  # The setting of that name would copy the client for each request.
        return AnthropicModel(name, provider=provider)
