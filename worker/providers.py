"""The providers of models and their keys. It imports none of their libraries, so a run can be checked quickly."""

import os

from evidence_board.events import Model
from tasks.written import nearest

KEYS = {
    "anthropic": ("ANTHROPIC_API_KEY",),
    "openai": ("OPENAI_API_KEY",),
    "google": ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    "openrouter": ("OPENROUTER_API_KEY",),
}


def split_name(name: str) -> tuple[str, str]:
    provider, colon, model = name.strip().partition(":")
    if not colon or not model:
        raise ValueError(f"write PROVIDER:NAME, where PROVIDER is one of {', '.join(KEYS)}")
    if provider.lower() not in KEYS:
        raise ValueError(f'"{provider}" is not a known provider; {nearest(provider, KEYS).rstrip(".")}')
    return provider.lower(), model


def key_for(model: Model) -> str:
    """Raises LookupError, with the cure. A server at a URL of the user's own may need no key."""
    variables = KEYS[split_name(model.name)[0]]
    for variable in variables:
        if key := os.environ.get(variable, "").strip():
            return key
    if model.base_url:
        return "no-key"
    raise LookupError(f"{model.name} needs a key; set {variables[0]} in the environment.")
