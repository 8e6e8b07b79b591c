"""Keeps the queues from which verifiers take jobs. A message only points at a `JobOrdered` event in a run's log."""

import json
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Literal

import anyio
import msgspec
import nats.errors
from nats.aio.msg import Msg
from nats.js.api import ConsumerConfig, RetentionPolicy, StreamConfig

from evidence_board.nats.connection import Connection
from evidence_board.nats.streams import state_of
from evidence_board.nats.subjects import WORK_STREAM, work_subject

QueueName = Literal["verdicts", "evaluations"]
QUEUES: tuple[QueueName, ...] = ("verdicts", "evaluations")

ACK_WAIT = 8
_PULL_SECONDS = 2
_PULL = json.dumps({"batch": 1, "expires": _PULL_SECONDS * 10**9}).encode()

logger = logging.getLogger(__name__)


class Pointer(msgspec.Struct, frozen=True):
    """A pointer names a job by its run and the id of its `JobOrdered` event."""

    run: str
    order: str


class HandBack(Exception):
    """Raise this while holding a job, to put it back in its queue. Nobody gets it for this many seconds."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


async def create_queues(connection: Connection) -> None:
    stream = StreamConfig(name=WORK_STREAM, subjects=[work_subject("*")], retention=RetentionPolicy.WORK_QUEUE)
    await connection.ensure_stream(stream)

    async def add_consumers() -> None:
        for name in QUEUES:
            config = ConsumerConfig(
                durable_name=name, filter_subject=work_subject(name), ack_wait=ACK_WAIT, max_ack_pending=-1
            )
            await connection.js.add_consumer(WORK_STREAM, config)

    await connection.persist(add_consumers)


async def enqueue(connection: Connection, queue: QueueName, pointer: Pointer, series: str) -> None:
    """Put a pointer in a queue. One that is sent twice with the same `series` is queued once."""
    headers = {"Nats-Msg-Id": f"{series}/{pointer.order}"}
    payload = msgspec.json.encode(pointer)
    await connection.persist(lambda: connection.js.publish(work_subject(queue), payload, headers=headers))


async def is_empty(connection: Connection) -> bool:
    """Return whether the queues hold no job at all. A job stays in its queue until it is done."""
    state = await state_of(connection, WORK_STREAM)
    return state is not None and not state.messages


class Queue:
    """One verifier's end of a queue. It receives a job only when it asks for one."""

    def __init__(self, connection: Connection, name: QueueName) -> None:
        self._connection, self._name = connection, name
        self._inbox = connection.client.new_inbox()
        self._send, self._messages = anyio.create_memory_object_stream[Msg](float("inf"))
        self._held: set[str] = set()

    @asynccontextmanager
    async def take(self) -> AsyncIterator[Pointer | None]:
        """Wait a little for a job, and hold it. It is done if the block ends well, and delivered again otherwise."""
        message = await self._next()
        if message is None:
            yield None
            return
        self._held.add(message.reply)
        answer = b"-NAK"
        try:
            yield self._read(message)
            answer = b"+ACK"
        except HandBack as later:
            answer = b'-NAK {"delay": %d}' % (later.seconds * 10**9)
        finally:
            self._held.discard(message.reply)
            with anyio.move_on_after(1, shield=True):
                await self._connection.announce(message.reply, answer)

    def _read(self, message: Msg) -> Pointer | None:
        try:
            return msgspec.json.decode(message.data, type=Pointer)
        except ValueError:
            logger.warning("dropped a message on %s that points at no order", message.subject)
            return None

    async def _next(self) -> Msg | None:
        connection, message = self._connection, None
        await connection.until_online()
        with suppress(OSError, nats.errors.ConnectionClosedError), anyio.move_on_after(_PULL_SECONDS + 1):
            if not self._messages.statistics().current_buffer_used:
                subject = f"{connection.api}.CONSUMER.MSG.NEXT.{WORK_STREAM}.{self._name}"
                await connection.client.publish(subject, _PULL, self._inbox)
            message = await self._messages.receive()
        if message and message.reply.startswith("$JS.ACK."):
            return message
        if not message or (message.headers or {}).get("Status") != "408":
            await anyio.sleep(0.05)  # No coordinator has made the queue yet, or its leader is changing.
        return None

    async def _keep_holding(self) -> None:
        while True:
            await anyio.sleep(ACK_WAIT / 4)
            for reply in list(self._held):
                await self._connection.announce(reply, b"+WPI")


@asynccontextmanager
async def open_queue(connection: Connection, name: QueueName) -> AsyncIterator[Queue]:
    queue = Queue(connection, name)
    with queue._send, queue._messages:
        async with connection.listen(queue._inbox, queue._send.send_nowait), anyio.create_task_group() as tasks:
            tasks.start_soon(queue._keep_holding)
            yield queue
            tasks.cancel_scope.cancel()
