"""Reads a stream's messages one by one.

Reading needs no consumer this way. Whoever may make a consumer can have the server publish anywhere in their name.
"""

from typing import Any

import msgspec
import nats.js.errors

from evidence_board.nats.connection import Connection

_NOT_FOUND = 404


class Stored(msgspec.Struct, frozen=True):
    subject: str
    data: bytes = b""


class State(msgspec.Struct):
    messages: int
    last_seq: int


class _Answer(msgspec.Struct):
    message: Stored | None = None
    state: State | None = None
    error: dict[str, Any] | None = None


_answers = msgspec.json.Decoder(_Answer)


async def _ask(connection: Connection, name: str, body: object = None) -> _Answer:
    async def once() -> _Answer:
        answer = _answers.decode(await connection.call(name, body))
        if answer.error and answer.error.get("code") != _NOT_FOUND:
            raise nats.js.errors.ServiceUnavailableError(description=answer.error.get("description"))
        return answer

    return await connection.persist(once)


async def state_of(connection: Connection, stream: str) -> State | None:
    return (await _ask(connection, f"STREAM.INFO.{stream}")).state


async def message_at(connection: Connection, stream: str, place: int) -> Stored | None:
    return (await _ask(connection, f"STREAM.MSG.GET.{stream}", {"seq": place})).message


async def message_on(connection: Connection, stream: str, subject: str) -> Stored | None:
    return (await _ask(connection, f"STREAM.MSG.GET.{stream}", {"last_by_subj": subject})).message
