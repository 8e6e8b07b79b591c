"""Sends a Chat Completions server's own fields back with each of its replies.

Servers keep signatures and reasoning there, under names of their own, and refuse a history that lacks them.
"""

from collections.abc import AsyncIterator
from typing import Any

from openai.types.chat import ChatCompletionChunk, ChatCompletionMessageParam
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIStreamedResponse

_OWN_FIELDS = "own_fields"
_KNOWN = ("reasoning", "reasoning_content", "annotations", "audio", "index")
"""pydantic-ai deals with the first two. The others describe a reply, and have no place in a request."""
_LABELS = ("type", "format", "id")
"""Each piece of a streamed field repeats these."""


class _Stream(OpenAIStreamedResponse):
    async def validate_chunks(self) -> AsyncIterator[ChatCompletionChunk]:
        async for chunk in super().validate_chunks():
            extra = chunk.choices[0].delta.model_extra if chunk.choices and chunk.choices[0].delta else None
            if own := {name: value for name, value in (extra or {}).items() if value and name not in _KNOWN}:
                details = self.provider_details or {}
                self.provider_details = details | {_OWN_FIELDS: _joined(details.get(_OWN_FIELDS), own)}
            yield chunk


class EchoingChatModel(OpenAIChatModel):
    @property
    def streamed_response_cls(self) -> type[OpenAIStreamedResponse]:
        return _Stream

    def _map_model_response(self, message: ModelResponse) -> ChatCompletionMessageParam | None:
        mapped: Any = super()._map_model_response(message)
        if mapped:
            mapped.update((message.provider_details or {}).get(_OWN_FIELDS, {}))
        return mapped or None


def _joined(so_far: Any, piece: Any) -> Any:
    """Add the next piece of a streamed value. Text grows, and so does the last item of a list if its index recurs."""
    match so_far, piece:
        case str(), str():
            return so_far + piece
        case dict(), dict():
            return so_far | {
                name: (value or so_far.get(name)) if name in _LABELS else _joined(so_far.get(name), value)
                for name, value in piece.items()
            }
        case [*earlier, {"index": index} as last], [{"index": same} as first, *later] if index == same and last.get(
            "type"
        ) == first.get("type"):
            return [*earlier, _joined(last, first), *later]
        case list(), list():
            return so_far + piece
    return so_far if piece is None else piece
