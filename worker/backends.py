"""Connects to a provider, with its cache controls set."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from pydantic_ai.exceptions import DeprecatedModelWarning
from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from evidence_board import events as ev
from worker.providers import split_name

_TIMEOUT = 600
_REQUESTS_EACH = 32

warnings.filterwarnings("ignore", category=DeprecatedModelWarning)  # `Backends.retirement` says it.


class Backends:
    """An HTTP client looks through all its connections for every request, so many requests need several clients."""

    def __init__(self, model: ev.Model, key: str) -> None:
        self._model, self._key = model, key
        self._free = [_connect(model, key)] * _REQUESTS_EACH
        self.retirement = _retirement(model, self._free[0])
        """A sentence, if the provider has announced the model's end."""

    @contextmanager
    def one(self) -> Iterator[Model]:
        self._free = self._free or [_connect(self._model, self._key)] * _REQUESTS_EACH
        backend = self._free.pop()
        try:
            yield backend
        finally:
            self._free.append(backend)


def settings(model: ev.Model, run: str) -> ModelSettings:
    common, provider = ModelSettings(timeout=_TIMEOUT), split_name(model.name)[0]
    if provider == "google":
        common["max_retries"] = 0
    if provider != "openai":
        return {**common, "cache": True}
    if model.base_url:
        return common  # A local server may refuse a field that it does not know.
    return cast(ModelSettings, {**common, "cache": True, "openai_prompt_cache_key": run})


def _retirement(model: ev.Model, backend: Model) -> str:
    if not (notice := backend.profile.get("deprecation")):
        return ""
    when = f" as of {notice.retirement_date}" if notice.retirement_date else ""
    instead = f", and recommends {notice.replacement}" if notice.replacement else ""
    return f"The provider of {model.name} retires it{when}{instead}."


def _connect(model: ev.Model, key: str) -> Model:
    """Each provider's library takes a second or so to import.

    Its own retries would send requests that no grant covers. They are turned off on the client, because the setting
    copies the client for each request. Only Google's needs the setting.
    """
    provider, name = split_name(model.name)
    if provider == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        anthropic = AnthropicProvider(api_key=key, base_url=model.base_url)
        anthropic.client.max_retries = 0
        return AnthropicModel(name, provider=anthropic)
    if provider == "google":
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google import GoogleProvider

        return GoogleModel(name, provider=GoogleProvider(api_key=key, base_url=model.base_url))
    if provider == "openrouter":
        from openai import AsyncOpenAI
        from pydantic_ai.models.openrouter import OpenRouterModel
        from pydantic_ai.providers.openrouter import OpenRouterProvider

        client = AsyncOpenAI(api_key=key, base_url=model.base_url or "https://openrouter.ai/api/v1", max_retries=0)
        return OpenRouterModel(name, provider=OpenRouterProvider(openai_client=client))
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    openai = OpenAIProvider(api_key=key, base_url=model.base_url)
    openai.client.max_retries = 0
    return (OpenAIChatModel if model.base_url else OpenAIResponsesModel)(name, provider=openai)
