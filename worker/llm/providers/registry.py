"""Lists the providers of models. It imports none of their libraries, so a run's settings can be checked quickly."""

from functools import cache
from pkgutil import resolve_name

from evidence_board.events import Model
from tasks.spec.toml_errors import nearest
from worker.llm.providers.base import Provider

PROVIDERS = {
    "anthropic": "worker.llm.providers.anthropic:Anthropic",
    "openai": "worker.llm.providers.openai:OpenAI",
    "openai-responses": "worker.llm.providers.openai:OpenAIResponses",
    "google": "worker.llm.providers.google:Google",
    "openrouter": "worker.llm.providers.openrouter:OpenRouter",
    "azure": "worker.llm.providers.azure:Azure",
    "bedrock": "worker.llm.providers.bedrock:Bedrock",
    "vertex": "worker.llm.providers.vertex:Vertex",
}
"""Each provider is listed by the name before the colon in `--model PROVIDER:NAME`."""


@cache
def find_provider(name: str) -> Provider:
    provider: Provider = resolve_name(PROVIDERS[name])()
    return provider


def provider_of(model: Model) -> Provider:
    return find_provider(split_name(model.name)[0])


def split_name(name: str) -> tuple[str, str]:
    """Split `PROVIDER:NAME` into its two parts. Raise ValueError if it is malformed or the provider is unknown."""
    provider, colon, model = name.strip().partition(":")
    if not colon or not model:
        raise ValueError(f"write PROVIDER:NAME, where PROVIDER is one of {', '.join(PROVIDERS)}")
    if provider.lower() not in PROVIDERS:
        raise ValueError(f'"{provider}" is not a known provider; {nearest(provider, PROVIDERS)}')
    return provider.lower(), model
