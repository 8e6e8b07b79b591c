"""Reads a reply as it comes. It hangs up on a stream rule's match, a long silence, or a reply far past its room."""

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
from worker.llm.failures import BrokenOff
from worker.llm.stream_rules import RuleMatcher

_LONGEST_TOKENS = 8
"""No model's tokens have this many characters on average, if white space is left out."""


@dataclass
class Reading:
    """Says how to read one reply, and records how that went."""

    streams: bool
    silence: float
    """The request fails after this many seconds without a piece of the reply. A server's pings do not count."""
    room: int
    rules: Sequence[StreamRule]
    on_first_piece: Callable[[], None]
    has_begun: bool = False
    cut_by: StreamRule | None = None
    characters: int = 0

    @property
    def has_overrun(self) -> bool:
        """Return whether the server has plainly ignored the limit on the reply."""
        return self.characters > _LONGEST_TOKENS * self.room

    def take(self, index: int, piece: object, matcher: RuleMatcher) -> None:
        if not self.has_begun:
            self.has_begun = True
            self.on_first_piece()
        text, is_json = _text_of(piece)
        self.characters += len("".join((text or _thinking_of(piece)).split()))
        if self.rules and not self.cut_by:
            self.cut_by = matcher.feed(index, text, is_json)


async def read_reply(
    backend: Model,
    messages: Sequence[ai.ModelMessage],
    settings: ModelSettings,
    parameters: ModelRequestParameters,
    reading: Reading,
) -> ai.ModelResponse:
    """Send a request, and return the response, as far as it was read."""
    matcher = RuleMatcher(reading.rules)
    with anyio.move_on_after(reading.silence) as patience:
        if not reading.streams:
            whole = await model_request(backend, messages, model_settings=settings, model_request_parameters=parameters)
            for index, part in enumerate(whole.parts):
                reading.take(index, part, matcher)
            return whole
        async with model_request_stream(
            backend, messages, model_settings=settings, model_request_parameters=parameters
        ) as stream:
            async for event in stream:
                patience.deadline = anyio.current_time() + reading.silence
                if isinstance(event, ai.PartStartEvent | ai.PartDeltaEvent):
                    reading.take(
                        event.index, event.part if isinstance(event, ai.PartStartEvent) else event.delta, matcher
                    )
                if reading.cut_by or reading.has_overrun:
                    await stream.cancel()
                    return stream.get()
            response = stream.get()
        # With Chat Completions, pydantic-ai makes a missing reason "stop". Anthropic counts one token at the start.
        has_ended = response.finish_reason not in (None, "stop") or "finish_reason" in (response.provider_details or {})
        if not has_ended and response.usage.output_tokens <= 1:
            raise BrokenOff(backend.model_name, "the reply broke off", phase="read")
        return response
    message = f"it was silent for {reading.silence:g} s; if it needs longer, raise --model-timeout"
    raise ModelTimeoutError(backend.model_name, message, phase="read")


def _thinking_of(piece: object) -> str:
    match piece:
        case ai.ThinkingPart(content=text) | ai.ThinkingPartDelta(content_delta=str(text)):
            return text
    return ""


def _text_of(piece: object) -> tuple[str, bool]:
    """Return the text in a piece of a streamed reply, and whether that text is JSON."""
    match piece:
        case ai.TextPart(content=text) | ai.TextPartDelta(content_delta=text):
            return text, False
        case ai.ToolCallPart(args=arguments) | ai.ToolCallPartDelta(args_delta=arguments) if arguments:
            return arguments if isinstance(arguments, str) else json.dumps(arguments), True
    return "", False
