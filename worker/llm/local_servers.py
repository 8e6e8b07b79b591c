"""Asks Ollama, llama.cpp, vLLM or LM Studio how large a context it serves. That is often far below the model's."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import httpx2

from evidence_board.events import Model
from worker.llm.credentials import Credentials
from worker.llm.providers.registry import provider_of, split_name

ENOUGH = 16_000
"""An agent's first request takes about 4,000 tokens. With less than this it can read little code."""
_ASKING_SECONDS, _LOADING_SECONDS = 2, 120


class Window(NamedTuple):
    tokens: int
    server: str
    cure: str

    @property
    def is_cut_silently(self) -> bool:
        """Return whether the server drops part of a longer prompt, where others refuse it."""
        return self.server == "Ollama"

    def __str__(self) -> str:
        return f"{self.server} serves a context of {self.tokens:,} tokens"


def window_of(model: Model, credentials: Credentials) -> Window | None:
    """Return the context size of the model's server, or None if it is none of the four, or cannot be reached."""
    if not (model.base_url and provider_of(model).may_be_local):
        return None
    url, _, query = (credentials.complete(model.base_url) or "").partition("?")
    headers = {"Authorization": f"Bearer {credentials.key}"} | credentials.headers
    root = url.rstrip("/").removesuffix("/v1")
    with httpx2.Client(base_url=root, params=query, headers=headers, timeout=_ASKING_SECONDS) as client:
        for server, (ask, cure) in _SERVERS.items():
            try:
                with suppress(ValueError, LookupError, TypeError, AttributeError):  # It is some other server.
                    if (tokens := int(ask(client, split_name(model.name)[1]))) > 0:
                        return Window(tokens, server, cure)
            except httpx2.HTTPError:
                return None
    return None


def _entry(entries: Any, key: str, *names: str) -> Any:
    return [each for each in entries if each[key] in names][0]  # noqa: RUF015


def _ollama(client: httpx2.Client, name: str) -> Any:
    """Only a model that is loaded has a context size, and a request with no prompt loads it."""
    names = name, f"{name}:latest"
    if not any(each["name"] in names for each in client.get("/api/ps").json()["models"]):
        client.post("/api/generate", json={"model": name}, timeout=_LOADING_SECONDS)
    return _entry(client.get("/api/ps").json()["models"], "name", *names)["context_length"]


def _llama_cpp(client: httpx2.Client, name: str) -> Any:
    return client.get("/props", params={"model": name}).json()["default_generation_settings"]["n_ctx"]


def _vllm(client: httpx2.Client, name: str) -> Any:
    return _entry(client.get("/v1/models").json()["data"], "id", name)["max_model_len"]


def _lm_studio(client: httpx2.Client, name: str) -> Any:
    return _entry(client.get("/api/v0/models").json()["data"], "id", name)["loaded_context_length"]


_SERVERS: dict[str, tuple[Callable[[httpx2.Client, str], Any], str]] = {
    "Ollama": (_ollama, "restart it as OLLAMA_CONTEXT_LENGTH=64000 ollama serve"),
    "llama.cpp": (_llama_cpp, "restart it with a larger --ctx-size, which its --parallel slots may share"),
    "vLLM": (_vllm, "restart it with a larger --max-model-len"),
    "LM Studio": (_lm_studio, "load the model again with a larger context length"),
}
