"""Turns a conversation into pydantic-ai's messages, and a model's response back."""

import json
import uuid
from collections.abc import Mapping, Sequence

from pydantic_ai import messages as ai
from pydantic_ai.tools import ToolDefinition

from evidence_board.transcripts import Call, Item, Reply, Result, System
from worker.llm.arguments import Arguments, arguments_of


def definitions(tools: Mapping[str, type[Arguments]]) -> list[ToolDefinition]:
    return [
        ToolDefinition(
            name=name, description=tool.description(), parameters_json_schema=tool.parameters(), strict=False
        )
        for name, tool in tools.items()
    ]


def to_messages(
    items: Sequence[Item], originals: Mapping[int, ai.ModelResponse], cache_point: int | None
) -> list[ai.ModelMessage]:
    """Convert a conversation into pydantic-ai's messages.

    `originals` holds the responses to send back as they came, with their signed thinking, by their index in `items`.
    `cache_point` is the index of the reply before which the cached part ends.
    """
    messages: list[ai.ModelMessage] = []
    parts: list[ai.ModelRequestPart] = []
    for place, item in enumerate(items):
        if isinstance(item, Reply):
            if parts:
                if place == cache_point:
                    parts.append(ai.UserPromptPart([ai.CachePoint()]))
                messages.append(ai.ModelRequest(parts))
            messages.append(originals.get(place) or _rebuilt(item))
            parts = []
        elif isinstance(item, Result):
            parts.append(ai.ToolReturnPart(item.call.name, item.text, item.call.id))
        elif isinstance(item, System):
            parts.append(ai.SystemPromptPart(item.text))
        else:
            parts.append(ai.UserPromptPart(item.text))
    return [*messages, ai.ModelRequest(parts)]


def from_response(response: ai.ModelResponse) -> tuple[Reply, ai.ModelResponse | None]:
    """Return the reply in a response, and the response too if it can be sent back as it is."""
    calls: dict[str, Call] = {}
    for part in response.tool_calls:
        arguments = part.args if isinstance(part.args, str) else json.dumps(part.args or {}, ensure_ascii=False)
        call_id = part.tool_call_id if part.tool_call_id not in calls else uuid.uuid4().hex
        calls[call_id] = Call(call_id, _text(part.tool_name), _text(arguments or "{}"))
    text = response.text or ""
    # Anthropic refuses a history with a block of nothing but white space.
    reply = Reply(_text(text) if text.strip() else "", tuple(calls.values()), _text(response.thinking or ""))
    intact = list(calls) == [part.tool_call_id for part in response.tool_calls] and all(map(_is_sound, reply.calls))
    return reply, response if intact and reply.text == text else None


def _rebuilt(reply: Reply) -> ai.ModelResponse:
    parts: list[ai.ModelResponsePart] = [ai.TextPart(reply.text)] if reply.text else []
    for call in reply.calls:
        # Servers parse the history's arguments, and refuse the whole request if one is cut off.
        arguments = call.arguments if _is_sound(call) else json.dumps({"malformed": call.arguments[:200]})
        parts.append(ai.ToolCallPart(call.name, arguments, call.id))
    return ai.ModelResponse(parts)


def _is_sound(call: Call) -> bool:
    return bool(arguments_of(call)) or call.arguments.strip() == "{}"


def _text(text: str) -> str:
    """Replace any half of a surrogate pair, which JSON can carry and UTF-8 cannot."""
    return text.encode(errors="replace").decode()
