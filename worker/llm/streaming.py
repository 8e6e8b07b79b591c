"""Reads a reply as it comes. It hangs up when a stream rule matches, or when the model has been silent for too long."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import anyio
from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.exceptions import ModelTimeoutError
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings

from evidence_board.events import StreamRule
from worker.llm.stream_rules import RuleMatcher


@dataclass(frozen=True)
class Reading:
    """Says how to read one reply."""

    streams: bool
    silence: float
    """The request fails after this many seconds without a piece of the reply. A server's pings do not count."""
    rules: Sequence[StreamRule]
    on_first_piece: Callable[[], None]


async def read_reply(
    backend: Model,
    messages: Sequence[ai.ModelMessage],
    settings: ModelSettings,
    parameters: ModelRequestParameters,
    reading: Reading,
) -> tuple[ai.ModelResponse, StreamRule | None]:
    """Send a request. Return the response so far, and the rule that stopped it, if any."""
    matcher, has_begun = RuleMatcher(reading.rules), False
    with anyio.move_on_after(reading.silence) as patience:
        if not reading.streams:
            whole = await model_request(backend, messages, model_settings=settings, model_request_parameters=parameters)
            reading.on_first_piece()
            matches = (matcher.feed(index, *_text_of(part)) for index, part in enumerate(whole.parts))
            return whole, next(filter(None, matches), None)
        async with model_request_stream(
            backend, messages, model_settings=settings, model_request_parameters=parameters
        ) as stream:
            async for event in stream:
                patience.deadline = anyio.current_time() + reading.silence
                if not has_begun:
                    has_begun = True
                    reading.on_first_piece()
                if not (reading.rules and isinstance(event, ai.PartStartEvent | ai.PartDeltaEvent)):
                    continue
                piece = event.part if isinstance(event, ai.PartStartEvent) else event.delta
                if rule := matcher.feed(event.index, *_text_of(piece)):
                    await stream.cancel()
                    return stream.get(), rule
            return stream.get(), None
    message = f"it was silent for {reading.silence:g} s; if it needs longer, raise --model-timeout"
    raise ModelTimeoutError(backend.model_name, message, phase="read")


def _text_of(piece: object) -> tuple[str, bool]:
    """Return the text in a piece of a streamed reply, and whether that text is JSON."""
    match piece:
        case ai.TextPart(content=text) | ai.TextPartDelta(content_delta=text):
            return text, False
        case ai.ToolCallPart(args=arguments) | ai.ToolCallPartDelta(args_delta=arguments) if arguments:
            return arguments if isinstance(arguments, str) else json.dumps(arguments), True
    return "", False
