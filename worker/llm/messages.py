"""Turns a conversation into pydantic-ai's messages, and a model's response back."""

import json
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace

from msgspec import structs
from pydantic_ai import messages as ai
from pydantic_ai.tools import ToolDefinition

from evidence_board.transcripts import Call, Item, Reply, Result, System
from worker.llm.arguments import Arguments, arguments_of
from worker.llm.tokens import CHARACTERS_PER_TOKEN, tokens_in


def definitions(tools: Mapping[str, type[Arguments]]) -> list[ToolDefinition]:
    return [
        ToolDefinition(
            name=name, description=tool.description(), parameters_json_schema=tool.parameters(), strict=False
        )
        for name, tool in tools.items()
    ]


def to_messages(
    items: Sequence[Item], originals: Mapping[str, ai.ModelResponse], cache_point: int | None
) -> list[ai.ModelMessage]:
    """Convert a conversation into pydantic-ai's messages.

    `originals` holds the responses as they came, with their reasoning and signatures, by the id of their reply.
    `cache_point` is the index of the item before which the cached part ends.
    """
    messages: list[ai.ModelMessage] = []
    parts: list[ai.ModelRequestPart] = []
    for place, item in enumerate(items):
        if parts and place == cache_point:
            parts.append(ai.UserPromptPart([ai.CachePoint()]))
        if isinstance(item, Reply):
            if parts:
                messages.append(ai.ModelRequest(parts))
            messages.append(_as_sent_back(item, originals[item.id]))
            parts = []
        elif isinstance(item, Result):
            parts.append(ai.ToolReturnPart(item.call.name, item.text, item.call.id))
        elif isinstance(item, System):
            parts.append(ai.SystemPromptPart(item.text))
        else:
            parts.append(ai.UserPromptPart(item.text))
    return [*messages, ai.ModelRequest(parts)]


def reply_in(response: ai.ModelResponse) -> Reply:
    calls: dict[str, Call] = {}
    for part in response.tool_calls:
        arguments = part.args if isinstance(part.args, str) else json.dumps(part.args or {}, ensure_ascii=False)
        call_id = part.tool_call_id if part.tool_call_id not in calls else _new_id()
        calls[call_id] = Call(call_id, _text(part.tool_name), _text(arguments or "{}"))
    text, thinking = response.text or "", response.thinking or ""
    reply = Reply(_text(text) if text.strip() else "", tuple(calls.values()), _text(thinking), id=_new_id())
    if not any(isinstance(part, ai.ThinkingPart) for part in response.parts):
        return reply
    # What can be read is often a summary, so the provider's count comes first.
    billed = response.usage.output_tokens - tokens_in(reply)
    return structs.replace(reply, reasoning_tokens=max(billed, round(len(thinking) / CHARACTERS_PER_TOKEN)))


def is_unfinished(response: ai.ModelResponse) -> bool:
    """Return whether a reply ran out of room while it was thinking, or in the middle of a call."""
    if response.finish_reason != "length":
        return False
    reply = reply_in(response)
    return not arguments_of(reply.calls[-1]) if reply.calls else not reply.text


def without_reasoning(response: ai.ModelResponse) -> ai.ModelResponse:
    return replace(response, parts=[part for part in response.parts if not isinstance(part, ai.ThinkingPart)])


def _as_sent_back(reply: Reply, original: ai.ModelResponse) -> ai.ModelResponse:
    """Return the response with the reply's calls as they are now, and all else that the provider put in it."""
    calls, parts = iter(reply.calls), list[ai.ModelResponsePart]()
    for part in original.parts:
        if isinstance(part, ai.ToolCallPart):
            call = next(calls)
            # Servers parse the history's arguments, and refuse the whole request if one is cut off.
            arguments = call.arguments if _is_sound(call) else json.dumps({"malformed": call.arguments[:200]})
            parts.append(
                ai.ToolCallPart(
                    call.name,
                    arguments,
                    call.id,
                    id=part.id,
                    provider_name=part.provider_name,
                    provider_details=part.provider_details,
                )
            )
        elif not isinstance(part, ai.TextPart | ai.ThinkingPart):
            parts.append(part)
        # Anthropic refuses a block of nothing but white space. Gemini may put a signature on one.
        elif isinstance(part, ai.ThinkingPart) or part.content.strip() or part.provider_details:
            parts.append(replace(part, content=_text(part.content)))
    return replace(original, parts=parts)


def _new_id() -> str:
    return uuid.uuid4().hex[:9]  # Mistral takes no other length for a call's id.


def _is_sound(call: Call) -> bool:
    return bool(arguments_of(call)) or call.arguments.strip() == "{}"


def _text(text: str) -> str:
    """Replace any half of a surrogate pair, which JSON can carry and UTF-8 cannot."""
    return text.encode(errors="replace").decode()
