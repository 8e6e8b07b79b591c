"""A run's log on JetStream: append to it, follow it, and wait for its state."""

import json
import logging
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import TypeVar, TypeVarTuple

import anyio
import nats.errors
import nats.js.errors
from msgspec.structs import replace
from nats.js.api import AckPolicy, ConsumerConfig, DeliverPolicy

from evidence_board import events as ev
from evidence_board.connection import Connection, log_stream, log_subject, persist
from evidence_board.errors import BoardError
from evidence_board.fold import apply, begin
from evidence_board.state import RunState

T = TypeVar("T")
Ts = TypeVarTuple("Ts")
Listener = Callable[[RunState, ev.Event], None]

_BATCH = 256
_PULL_SECONDS = 5
_WRONG_LAST_SEQUENCE = 10071

logger = logging.getLogger(__name__)


class NoSuchRun(BoardError):
    pass


class Log:
    state: RunState

    def __init__(self, connection: Connection, run: str, on_event: Listener | None) -> None:
        self.run = run
        self._connection = connection
        self._on_event = on_event
        self._cursor = 0
        self._last_promotion = 0
        self._count = 0
        self._changed = anyio.Event()

    async def append(self, event: ev.Event, author: str) -> str:
        """Returns the event's id, once the event is in the log and in `state`."""
        event_id = await self.send(event, author)
        await self.until(lambda state: event_id in state.seen)
        return event_id

    async def send(self, event: ev.Event, author: str) -> str:
        """Like `append`, but `state` may not show the event yet."""
        return await publish(self._connection, self.run, event, author, {})

    async def promote(self, event: ev.Promoted, author: str) -> None:
        """Append only if no other promotion has come since the last one that `state` shows."""
        expected = self._last_promotion
        if event.replaces != self.state.champion.snapshot:
            return
        try:
            await publish(
                self._connection, self.run, event, author, {"Nats-Expected-Last-Subject-Sequence": str(expected)}
            )
        except nats.js.errors.APIError as problem:
            if problem.err_code != _WRONG_LAST_SEQUENCE:
                raise
        # Read back, whoever won: the conflict may have been with this very event's first try.
        await self.until(lambda _: self._last_promotion != expected)

    async def until(self, condition: Callable[[RunState], object]) -> None:
        """Wait for the condition, or for the end of the run."""
        while not (self._count and (self.state.finished or condition(self.state))):
            await self._changed.wait()

    async def news(self, known: int) -> None:
        """Wait until the log has more than this many events."""
        await self.until(lambda state: len(state.seen) > known)

    async def unless(
        self, condition: Callable[[RunState], object], work: Callable[[*Ts], Awaitable[T]], *arguments: *Ts
    ) -> T | None:
        """The work's result, or None if it was cancelled because the condition came true or the run ended."""

        async def watch() -> None:
            await self.until(condition)
            tasks.cancel_scope.cancel()

        result = None
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(watch)
            result = await work(*arguments)
            tasks.cancel_scope.cancel()
        return result

    async def _follow(self) -> None:
        while not (self._count and self.state.finished):
            try:
                await self._pull()
            except (TimeoutError, nats.errors.NoRespondersError, nats.js.errors.APIError) as problem:
                logger.debug("reading the log again from %d: %r", self._cursor + 1, problem)
                await anyio.sleep(0.25)

    async def _pull(self) -> None:
        """Read from the cursor on, with a consumer of our own, until a message is lost."""
        client, stream = self._connection.client, log_stream(self.run)
        config = ConsumerConfig(
            name=uuid.uuid4().hex,
            deliver_policy=DeliverPolicy.BY_START_SEQUENCE,
            opt_start_seq=self._cursor + 1,
            ack_policy=AckPolicy.NONE,
            inactive_threshold=30,
            mem_storage=True,
        )
        await self._connection.js.add_consumer(stream, config)
        inbox = await client.subscribe(client.new_inbox())
        request = json.dumps({"batch": _BATCH, "expires": _PULL_SECONDS * 10**9}).encode()
        delivered = 0
        try:
            while True:
                await client.publish(f"$JS.API.CONSUMER.MSG.NEXT.{stream}.{config.name}", request, inbox.subject)
                for _ in range(_BATCH):
                    message = await inbox.next_msg(timeout=_PULL_SECONDS + 2)
                    if not message.reply:
                        if (message.headers or {}).get("Status") != "408":
                            raise TimeoutError
                        break
                    delivered += 1
                    if message.metadata.sequence.consumer != delivered:
                        return
                    self._take(message.data, message.metadata.sequence.stream)
                    if self._count and self.state.finished:
                        return
        finally:
            with anyio.move_on_after(1, shield=True), suppress(nats.errors.Error):
                await inbox.unsubscribe()

    def _take(self, data: bytes, position: int) -> None:
        self._cursor = position
        try:
            event = replace(ev.decode(data), seq=self._count + 1)
        except ValueError as problem:
            logger.warning("passed over message %d of run %s, which is no event: %s", position, self.run, problem)
            return
        if isinstance(event, ev.Promoted):
            self._last_promotion = position
        if not self._count or not (isinstance(event, ev.Unknown) or event.id in self.state.seen):
            if self._count:
                apply(self.state, event)
            else:
                self.state = begin(event)
            self._count += 1
            if self._on_event:
                self._on_event(self.state, event)
        self._changed.set()
        self._changed = anyio.Event()


async def publish(connection: Connection, run: str, event: ev.Event, author: str, headers: dict[str, str]) -> str:
    event = replace(event, id=event.id or uuid.uuid4().hex, time=time.time(), author=author)
    subject = log_subject(run, ev.type_of(event))
    await persist(
        partial(connection.js.publish, subject, ev.encode(event), headers={"Nats-Msg-Id": event.id, **headers})
    )
    return event.id


async def create_log(connection: Connection, opened: ev.Opened, author: str) -> None:
    stream, subjects = log_stream(opened.run), [log_subject(opened.run, "*")]
    await persist(partial(connection.js.add_stream, name=stream, subjects=subjects, deny_delete=True, deny_purge=True))
    await publish(connection, opened.run, opened, author, {})


@asynccontextmanager
async def open_log(connection: Connection, run: str, on_event: Listener | None = None) -> AsyncIterator[Log]:
    """The log, read up to now, and followed from then on."""
    try:
        end = (await persist(partial(connection.js.stream_info, log_stream(run)))).state.last_seq
    except (nats.js.errors.NotFoundError, ValueError):
        raise NoSuchRun(f'that NATS server has no run called "{run}"; give the id that `waggle run` printed.') from None
    log = Log(connection, run, on_event)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(log._follow)
        await log.until(lambda _: log._cursor >= end)
        yield log
        tasks.cancel_scope.cancel()
