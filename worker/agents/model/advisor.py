"""Runs the advisor, a second model with its own context, which reads one agent's turns and sometimes adds a note."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import StringConstraints
from pydantic_ai.messages import ModelResponse

from evidence_board.transcripts import Item, Reply, Result, System, User
from worker.harness.context import as_text
from worker.llm.arguments import Arguments
from worker.llm.client import ModelClient
from worker.llm.failures import BadReply, ContextFull
from worker.llm.sender import Payer
from worker.llm.structured_answer import ask_once, parse
from worker.llm.tokens import tokens_in
from worker.runtime.errors import Fatal, GiveUp
from worker.tools.shell import both_ends

TURNS_BETWEEN_READS = 3
"""The advisor is asked once in this many of the agent's turns."""
FAILURES = 3
"""After this many failed requests in a row, the advisor is no longer asked."""
_MOST_TOKENS = 30_000
"""Beyond this, the advisor starts a fresh context."""
_CHARACTERS_PER_ITEM = 2000


class Note(Arguments):
    """Give the agent one short note. If you have none, call nothing."""

    note: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=600)]


class Advisor:
    def __init__(self, client: ModelClient, payer: Payer, task: str) -> None:
        self._client, self._payer = client, payer
        instruction = Path(__file__).with_suffix(".md").read_text(encoding="utf-8")
        self._items: list[Item] = [System(f"{instruction}\n{task}")]
        self._originals: dict[str, ModelResponse] = {}
        self._unread: list[Item] = []
        self._items_recorded = self._failures = 0

    def hear(self, reply: Reply) -> None:
        """Keep a reply of the agent's model for the advisor's next reading."""
        if self._failures < FAILURES:
            self._unread.append(reply)

    async def read(self, items: Sequence[Item]) -> str | None:
        """Take in what has happened since the last call, and return a note if the advisor has one.

        Whatever goes wrong, the agent goes on without a note.
        """
        if self._failures == FAILURES:
            return None
        self._unread += [item for item in items if not isinstance(item, System)]
        if sum(isinstance(item, Reply) for item in self._unread) < TURNS_BETWEEN_READS:
            return None
        if tokens_in(*self._items) > _MOST_TOKENS:
            self._start_again()
        turns, self._unread = "\n".join(both_ends(as_text([item]), _CHARACTERS_PER_ITEM) for item in self._unread), []
        sent = [*self._items, User(turns)]
        try:
            reply = await ask_once(
                self._client, self._payer, "advisor", sent, self._originals, Note, self._items_recorded
            )
        except (BadReply, ContextFull, GiveUp, Fatal):
            self._failures += 1
            self._start_again()
            return None
        self._failures, self._items_recorded = 0, len(sent)
        self._items = list(sent)
        if reply.text or reply.calls:
            self._items.append(reply)
        self._items += [Result(call, "Noted.") for call in reply.calls]
        try:
            return parse(Note, reply.calls).note
        except ValueError:
            return None

    def _start_again(self) -> None:
        self._items, self._originals, self._items_recorded = self._items[:1], {}, 0
