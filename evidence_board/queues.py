"""The work queues. A message only points at an order in a run's log."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal

import anyio
import msgspec
import nats.errors
import nats.js.errors
from nats.aio.msg import Msg
from nats.js import JetStreamContext
from nats.js.api import ConsumerConfig, RetentionPolicy

from evidence_board.connection import WORK_STREAM, Connection, persist, work_subject

QueueName = Literal["agents", "verdicts", "evaluations"]

_ACK_WAIT = 15

logger = logging.getLogger(__name__)


class Pointer(msgspec.Struct, frozen=True):
    run: str
    order: str


@dataclass(frozen=True)
class Delivery:
    run: str
    order: str
    attempt: int


async def create_queues(connection: Connection) -> None:
    subjects, retention = [work_subject("*")], RetentionPolicy.WORK_QUEUE
    await persist(partial(connection.js.add_stream, name=WORK_STREAM, subjects=subjects, retention=retention))


async def enqueue(connection: Connection, queue: QueueName, pointer: Pointer) -> None:
    headers = {"Nats-Msg-Id": f"{pointer.run}:{pointer.order}"}
    await persist(partial(connection.js.publish, work_subject(queue), msgspec.json.encode(pointer), headers=headers))


class Queue:
    def __init__(self, subscription: JetStreamContext.PullSubscription) -> None:
        self._subscription = subscription

    @asynccontextmanager
    async def take(self) -> AsyncIterator[Delivery]:
        """Wait for an order and hold it. It is done if the block ends well, and delivered again otherwise."""
        message, pointer = await self._next()
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(_keep_alive, message)
                yield Delivery(pointer.run, pointer.order, message.metadata.num_delivered)
                tasks.cancel_scope.cancel()
        except BaseException:
            with anyio.move_on_after(1, shield=True), suppress(nats.errors.Error):
                await message.nak()
            raise
        await message.ack()

    async def _next(self) -> tuple[Msg, Pointer]:
        while True:
            try:
                (message,) = await self._subscription.fetch(1, timeout=5)
            except TimeoutError:
                continue
            except (nats.errors.NoRespondersError, nats.js.errors.Error):
                await anyio.sleep(0.25)
                continue
            try:
                return message, msgspec.json.decode(message.data, type=Pointer)
            except ValueError:
                logger.warning("dropped a message on %s that points at no order", message.subject)
                await message.term()


async def open_queue(connection: Connection, name: QueueName) -> Queue:
    await create_queues(connection)
    config = ConsumerConfig(
        durable_name=name, filter_subject=work_subject(name), ack_wait=_ACK_WAIT, max_ack_pending=-1
    )
    await persist(partial(connection.js.add_consumer, WORK_STREAM, config))
    return Queue(await connection.js.pull_subscribe_bind(name, WORK_STREAM))


async def _keep_alive(message: Msg) -> None:
    while True:
        await anyio.sleep(_ACK_WAIT / 3)
        await message.in_progress()
