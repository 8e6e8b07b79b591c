"""Keeps a conversation within the model's window. The usual turn needs none of it.

Most servers refuse a prompt that is too long. Some drop its start without a word, and some end the reply early.
"""

import math
from contextlib import suppress

from worker.agents.model.requests import Requests
from worker.harness.context import Context
from worker.harness.mechanism import Services
from worker.harness.truncation import cut_to_fit
from worker.llm.client import ModelClient
from worker.llm.failures import ContextFull
from worker.llm.prices import FEWEST_OUTPUT_TOKENS
from worker.llm.sender import Answer
from worker.runtime.errors import Fatal, GiveUp

_SMALLEST_WINDOW = 2000
_SHARE_COUNTED = 0.8
"""Our count of a prompt's tokens is an estimate, so a server's must be below this share of it to show a cut."""


class PromptTooLong(GiveUp):
    """The conversation's fixed beginning does not fit the window."""


class Overflow:
    def __init__(
        self, client: ModelClient, requests: Requests, context: Context, services: Services, is_a_subagent: bool
    ) -> None:
        self._client, self._requests, self._context, self._services = client, requests, context, services
        self._is_a_subagent = is_a_subagent
        served = client.served_window
        self._silent_limit = served.tokens if served and served.is_cut_silently else math.inf
        self._last_count: int | None = None
        """The server's count of the last prompt, if the harness has only added to the conversation since."""
        self._count_has_grown = False

    def narrow_the_window(self) -> None:
        """Take over what any agent's request has shown about the model's window."""
        self._context.window = min(self._context.window, self._client.room.window or self._context.window)

    async def send_what_fits(self) -> Answer:
        """Ask for the next reply. After an overflow, cut the history, and when none is left, the room for the reply."""
        while True:
            if self._context.is_edited:
                self._last_count = None
            if self._context.tokens <= self._silent_limit:
                with suppress(ContextFull):
                    return await self._requests.send_turn()
            if self._cut():
                continue
            if self._requests.most_room is None:
                self._requests.most_room = FEWEST_OUTPUT_TOKENS
            elif (served := self._client.served_window) and not self._context.requests and not self._is_a_subagent:
                raise Fatal(f"{served}, and the task's prompt takes about {self._context.tokens:,}; {served.cure}")
            else:
                raise PromptTooLong("the task's prompt does not fit the model's context; choose a larger one")

    def cut_if_it_did_not_fit(self, answer: Answer) -> None:
        """Shorten the history if a recorded answer shows that the server has cut the prompt, or the reply for it."""
        context, room, count = self._context, self._client.room, answer.bill.tokens.sent
        is_at_the_limit = count >= self._silent_limit
        if (
            (served := self._client.served_window)
            and is_at_the_limit
            and context.requests == 1
            and not self._is_a_subagent
        ):
            raise Fatal(f"{served}, and has cut the task's prompt to that; {served.cure}")
        if is_at_the_limit or self._count_stands_still(answer):
            self._cut()
            context.window = min(context.window, count)
        self._last_count = count
        had_too_little_room = answer.response.finish_reason == "length" and answer.room < room.usual
        if had_too_little_room and room.window and context.tokens > room.window / 2:
            self._cut()

    def _count_stands_still(self, answer: Answer) -> bool:
        """A server that drops the start of each prompt counts no more tokens than before, though it once did."""
        if self._last_count is None or answer.bill.estimated:
            return False
        count = answer.bill.tokens.sent
        if count > self._last_count:
            self._count_has_grown = True
            return False
        return self._count_has_grown and _SMALLEST_WINDOW <= count < _SHARE_COUNTED * self._context.tokens

    def _cut(self) -> bool:
        return cut_to_fit(self._context, self._services)
