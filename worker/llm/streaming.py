"""Reads a reply as it comes, and hangs up when a stream rule matches."""

import json
from collections.abc import Sequence

from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings

from evidence_board.events import StreamRule
from worker.llm.stream_rules import RuleMatcher


async def watched_request(
    backend: Model,
    messages: Sequence[ai.ModelMessage],
    settings: ModelSettings,
    parameters: ModelRequestParameters,
    rules: Sequence[StreamRule],
) -> tuple[ai.ModelResponse, StreamRule | None]:
    """Stream a request. Return the response so far, and the rule that stopped it, if any."""
    matcher = RuleMatcher(rules)
    async with model_request_stream(
        backend, messages, model_settings=settings, model_request_parameters=parameters
    ) as stream:
        async for event in stream:
            if not isinstance(event, ai.PartStartEvent | ai.PartDeltaEvent):
                continue
            piece = event.part if isinstance(event, ai.PartStartEvent) else event.delta
            if rule := matcher.feed(event.index, *_text_of(piece)):
                await stream.cancel()
                return stream.get(), rule
        return stream.get(), None


def _text_of(piece: object) -> tuple[str, bool]:
    """Return the text in a piece of a streamed reply, and whether that text is JSON."""
    match piece:
        case ai.TextPart(content=text) | ai.TextPartDelta(content_delta=text):
            return text, False
        case ai.ToolCallPart(args=arguments) | ai.ToolCallPartDelta(args_delta=arguments) if arguments:
            return arguments if isinstance(arguments, str) else json.dumps(arguments), True
    return "", False
