"""Learns from a server's refusals how it differs from its protocol. A refusal is free, and each is needed only once."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic_ai import messages as ai

from worker.llm.messages import without_reasoning

_UNKNOWN = re.compile(
    r"extra_forbidden|extra inputs|unrecognized|unknown (?:field|param|name)|unsupported param|is unsupported", re.I
)
_ROLES = re.compile(r"unexpected role|expected last role|roles must alternate", re.I)
_NO_STREAMS = re.compile(
    r"verified to stream|tools with stream|stream(?:ing)?\W* (?:is )?not (?:supported|allowed)", re.I
)


@dataclass(frozen=True)
class Quirks:
    refused_fields: frozenset[str] = frozenset()
    streams: bool = True
    roles_alternate: bool = False
    """The server's template, like Mistral's, wants the model to speak between any two turns of others."""
    takes_reasoning_back: bool = True

    def after(self, refusal: str, optional_fields: Sequence[str]) -> "Quirks":
        """Return what is known once the server has said this."""
        if _ROLES.search(refusal):
            return replace(self, roles_alternate=True)
        if _NO_STREAMS.search(refusal):
            return replace(self, streams=False)
        if not _UNKNOWN.search(refusal):
            return self
        if named := {name for name in optional_fields if re.search(rf"\b{name}\b", refusal)}:
            return replace(self, refused_fields=self.refused_fields | named)
        return replace(self, takes_reasoning_back=False) if "messages" in refusal else self

    def adapt(self, messages: Sequence[ai.ModelMessage]) -> list[ai.ModelMessage]:
        adapted: list[ai.ModelMessage] = []
        for message in messages:
            if isinstance(message, ai.ModelRequest):
                adapted += _alternating(message) if self.roles_alternate else [message]
            elif self.takes_reasoning_back:
                adapted.append(message)
            else:
                adapted.append(replace(without_reasoning(message), provider_details=None))
        return adapted


def _alternating(request: ai.ModelRequest) -> list[ai.ModelMessage]:
    """Join the user's messages into one, and put a word of the model's between it and any results of tools."""
    texts = [part.content for part in request.parts if isinstance(part, ai.UserPromptPart)]
    others = [part for part in request.parts if not isinstance(part, ai.UserPromptPart)]
    if not (text := "\n\n".join(each for each in texts if isinstance(each, str))):
        return [request]
    if not any(isinstance(part, ai.ToolReturnPart) for part in others):
        return [ai.ModelRequest([*others, ai.UserPromptPart(text)])]
    return [ai.ModelRequest(others), ai.ModelResponse([ai.TextPart("OK")]), ai.ModelRequest([ai.UserPromptPart(text)])]
