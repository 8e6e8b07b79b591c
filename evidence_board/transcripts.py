"""The stored form of an agent's conversation. Like the events, it may gain fields, and never changes one."""

import msgspec
from msgspec import Struct

from evidence_board.errors import Damage
from evidence_board.events import Tokens
from evidence_board.snapshots import Files

TURN_FILE = "turn.json"
"""A transcript is a set of files: this one, and the texts that were archived since the last, under obs/."""


class System(Struct, frozen=True, tag="system"):
    text: str


class User(Struct, frozen=True, tag="user"):
    text: str


class Call(Struct, frozen=True):
    id: str
    name: str
    arguments: str
    """As the model wrote them, which should be JSON."""


class Reply(Struct, frozen=True, tag="reply"):
    text: str
    calls: tuple[Call, ...] = ()
    thinking: str = ""


class Result(Struct, frozen=True, tag="result"):
    call: Call
    text: str


Item = System | User | Reply | Result


class Turn(Struct, frozen=True, kw_only=True):
    """One request. It held the first `kept` items of the previous one of its thread, then `sent`.

    A request to compact or to reduce is an aside: it is never the previous one.
    """

    purpose: str
    thread: str = ""
    """Empty for the agent's own conversation."""
    kept: int
    sent: tuple[Item, ...]
    reply: Reply
    tokens: Tokens
    tools: str = ""
    """Their definitions as JSON, in the first turn of a conversation."""
    arose: tuple[Item, ...] = ()
    """What came up since the previous reply, before the harness touched it."""
    step_finished: bool = False


def read_turn(files: Files) -> Turn:
    try:
        return msgspec.json.decode(files[TURN_FILE][0], type=Turn)
    except (KeyError, ValueError) as problem:
        raise Damage(f"a transcript cannot be read ({problem})") from None
