"""The advisor: a second model, with a context of its own, that reads one agent's turns and now and then adds a note."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import StringConstraints

from evidence_board.transcripts import Item, Reply, Result, System, User
from worker.harness.context import as_text
from worker.llm.arguments import Arguments
from worker.llm.client import BadReply, ContextFull, ModelClient, Payer
from worker.llm.structured_answer import ask_once, parse
from worker.llm.tokens import tokens_in
from worker.runtime.errors import Fatal, GiveUp
from worker.tools.shell import both_ends

EVERY = 3
"""Of the agent's turns."""
FAILURES = 3
_MOST_TOKENS, _OF_AN_ITEM = 30_000, 2000


class Note(Arguments):
    """Give the agent one short note. If you have none, call nothing."""

    note: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=600)]


class Advisor:
    def __init__(self, client: ModelClient, payer: Payer, task: str) -> None:
        self._client, self._payer = client, payer
        instruction = Path(__file__).with_suffix(".md").read_text(encoding="utf-8")
        self._items: list[Item] = [System(f"{instruction}\n{task}")]
        self._unread: list[Item] = []
        self._known = self._failures = 0

    def hear(self, reply: Reply) -> None:
        self._unread += [reply] if self._failures < FAILURES else []

    async def read(self, items: Sequence[Item]) -> str | None:
        """What has happened since the last call. Whatever goes wrong, the agent goes on without a note."""
        if self._failures == FAILURES:
            return None
        self._unread += [item for item in items if not isinstance(item, System)]
        if sum(isinstance(item, Reply) for item in self._unread) < EVERY:
            return None
        if tokens_in(*self._items) > _MOST_TOKENS:
            self._items, self._known = self._items[:1], 0
        turns, self._unread = "\n".join(both_ends(as_text([item]), _OF_AN_ITEM) for item in self._unread), []
        sent = [*self._items, User(turns)]
        try:
            reply = await ask_once(self._client, self._payer, "advisor", sent, Note, self._known)
        except (BadReply, ContextFull, GiveUp, Fatal):
            self._failures, self._items, self._known = self._failures + 1, self._items[:1], 0
            return None
        self._failures, self._known = 0, len(sent)
        self._items = [
            *sent,
            *([reply] if reply.text or reply.calls else []),
            *(Result(c, "Noted.") for c in reply.calls),
        ]
        try:
            return parse(Note, reply.calls).note
        except ValueError:
            return None
