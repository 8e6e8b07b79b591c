"""Defines the stored form of an agent's conversation. Like the events, it may gain fields, but never changes one."""

import msgspec
from msgspec import Struct

from evidence_board.errors import CorruptData
from evidence_board.events import Tokens
from evidence_board.snapshots import Files

TURN_FILE = "turn.json"
"""A transcript is a set of files: this one, and under obs/ the observations archived since the last transcript."""


class System(Struct, frozen=True, tag="system"):
    text: str


class User(Struct, frozen=True, tag="user"):
    text: str


class Call(Struct, frozen=True):
    id: str
    name: str
    arguments: str
    """The arguments are kept as the model wrote them, which should be JSON."""


class Reply(Struct, frozen=True, tag="reply"):
    text: str
    calls: tuple[Call, ...] = ()
    thinking: str = ""
    reasoning_tokens: int = 0
    """The model's reasoning, readable or not, takes about this many tokens when the reply is sent back."""
    id: str = ""
    """Finds the response as the provider sent it, after the harness has moved or shortened the reply."""


class Result(Struct, frozen=True, tag="result"):
    call: Call
    text: str


Item = System | User | Reply | Result


class Turn(Struct, frozen=True, kw_only=True):
    """A turn is one model request. It held the first `kept` items of its thread's previous request, then `sent`.

    A request to compact or to reduce is an aside: it never counts as the previous request.
    """

    purpose: str
    thread: str = ""
    """Empty for the agent's own conversation."""
    kept: int
    sent: tuple[Item, ...]
    reply: Reply
    tokens: Tokens
    tools: str = ""
    """The first turn of a conversation holds the tools' definitions here, as JSON."""
    arose: tuple[Item, ...] = ()
    """The items that are new since the previous reply, as they were before the harness changed them."""
    step_finished: bool = False


def read_turn(files: Files) -> Turn:
    try:
        return msgspec.json.decode(files[TURN_FILE][0], type=Turn)
    except (KeyError, ValueError) as problem:
        raise CorruptData(f"a transcript cannot be read ({problem})") from None
