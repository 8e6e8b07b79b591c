"""Keeps a run's log on JetStream, where processes append to it, follow it, and wait for its state."""

import logging
import time
import uuid
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import TypeVar, TypeVarTuple

import anyio
import nats.js.errors
from msgspec.structs import replace
from nats.aio.msg import Msg
from nats.js.api import RePublish, StreamConfig

from evidence_board import events as ev
from evidence_board import upgrade
from evidence_board.concurrency import map_concurrently
from evidence_board.errors import BoardError, RunLost
from evidence_board.fold.dispatch import apply, begin, has_effect
from evidence_board.nats.connection import Connection
from evidence_board.nats.streams import message_at, state_of
from evidence_board.nats.subjects import feed_subject, log_stream, log_subject
from evidence_board.secrecy.variables import NO_MASK
from evidence_board.state.run_state import RunState

T = TypeVar("T")
Ts = TypeVarTuple("Ts")
Listener = Callable[[RunState, ev.Event], None]
Condition = Callable[[RunState], object]

_BATCH, _AT_ONCE = 1024, 64
_PACK_EVERY = 256
_QUIET = 1.0
"""After this many seconds without an event, a reader asks whether it has missed some."""
LOST_AFTER = 10
"""Events count as lost only after this many seconds, because a cluster's new leader may lag for a moment."""
_WRONG_LAST_SEQUENCE = 10071

logger = logging.getLogger(__name__)


class NoSuchRun(BoardError):
    pass


class LogLost(RunLost):
    """The server no longer has events that this reader has seen."""


class Log:
    """One process's view of a run's log. It folds each new event into `state`."""

    state: RunState

    def __init__(self, connection: Connection, run: str, on_event: Listener | None) -> None:
        self.run = run
        self.connection = connection
        self.mask = NO_MASK
        """Every event that this process appends passes through it. A process that runs the task's commands sets it."""
        self._on_event = on_event
        self._cursor, self._at_cursor = 0, b""
        self._last_promotion = 0
        self._count = 0
        self._fed: deque[Msg] = deque()
        self._wakeup = anyio.Event()
        self._refreshed: list[anyio.Event] = []
        self._waiting: dict[anyio.Event, Condition] = {}

    async def append(self, event: ev.Event, author: str) -> str:
        """Append an event, and return its id once the event is in the log and in `state`."""
        event_id = await self.send(event, author)
        await self.until(lambda state: event_id in state.seen)
        return event_id

    async def send(self, event: ev.Event, author: str) -> str:
        """Append an event and return its id, without waiting until `state` shows it."""
        return await publish(self.connection, self.run, self.mask.prose(event), author)

    async def promote(self, event: ev.Promoted, author: str) -> None:
        """Append only if no other promotion has come since the last one that `state` shows."""
        expected = self._last_promotion
        if event.replaces != self.state.champion.snapshot:
            return
        try:
            await publish(self.connection, self.run, event, author, expected)
        except nats.js.errors.APIError as problem:
            if problem.err_code != _WRONG_LAST_SEQUENCE:
                raise
        # Read back, whoever won: the conflict may have been with this very event's first try.
        await self.refresh()

    async def refresh(self) -> None:
        """Wait until `state` shows all that the server has now."""
        self._refreshed.append(done := anyio.Event())
        self._wakeup.set()
        await done.wait()

    async def until(self, condition: Condition) -> None:
        """Wait for the condition, or for the end of the run."""
        while not (self.state.finished or condition(self.state)):
            self._waiting[met := anyio.Event()] = condition
            try:
                await met.wait()
            finally:
                self._waiting.pop(met, None)

    async def news(self, known: int) -> None:
        """Wait until the log has more than `known` events."""
        await self.until(lambda state: len(state.seen) > known)

    async def unless(self, condition: Condition, work: Callable[[*Ts], Awaitable[T]], *arguments: *Ts) -> T | None:
        """Return the work's result, or cancel it and return None when the condition comes true or the run ends."""

        async def watch() -> None:
            await self.until(condition)
            tasks.cancel_scope.cancel()

        result = None
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(watch)
            result = await work(*arguments)
            tasks.cancel_scope.cancel()
        return result

    def _hear(self, message: Msg) -> None:
        self._fed.append(message)
        self._wakeup.set()

    async def _follow(self, connects: int) -> None:
        """Keep `state` current. The feed is quick but may drop messages, so what it missed is read from the stream."""
        while True:
            with anyio.move_on_after(_QUIET) as quiet:
                await self._wakeup.wait()
            self._wakeup = anyio.Event()
            askers, self._refreshed = self._refreshed, []
            if connects != self.connection.connects or not self._take_feed() or askers or quiet.cancelled_caught:
                connects = self.connection.connects
                await self._catch_up()
                self._wakeup.set()
            # One look at each condition for a whole batch: waking a thousand agents for every event would be too slow.
            for met, condition in self._waiting.items():
                if self.state.finished or condition(self.state):
                    met.set()
            for done in askers:
                done.set()

    def _take_feed(self) -> bool:
        """Fold the messages that the feed has brought. Return False at a gap, or if the stream has begun anew."""
        while self._fed:
            message = self._fed.popleft()
            place = (message.headers or {}).get("Nats-Sequence", "")
            if not place.isdecimal() or not 1 < int(place) <= self._cursor + 1:
                return False
            if int(place) > self._cursor:
                self._take(message.subject, message.data)
        return True

    async def _catch_up(self) -> None:
        doubted = None
        while not await self._read_on():
            doubted = doubted or anyio.current_time()
            if anyio.current_time() - doubted > LOST_AFTER:
                raise self._lost()
            await anyio.sleep(0.25)

    async def _read_on(self) -> bool:
        """Read the stream up to its end. Return False if the server lacks a message that it should have."""
        read = partial(message_at, self.connection, log_stream(self.run))
        stream = await state_of(self.connection, log_stream(self.run))
        end = stream.last_seq if stream else 0
        if not end and not self._cursor:
            raise NoSuchRun(f'that NATS server has no run called "{self.run}"; give the id that `waggle run` printed.')
        if self._cursor:
            if not (last := await read(self._cursor)):
                return False
            if last.data != self._at_cursor:
                raise self._lost()
        while self._cursor < end:
            for stored in await map_concurrently(
                read, range(self._cursor + 1, min(self._cursor + _BATCH, end) + 1), _AT_ONCE
            ):
                if stored is None:
                    return False
                self._take(stored.subject, stored.data)
        return True

    def _lost(self) -> LogLost:
        return LogLost(f"the NATS server has lost events of run {self.run}; `waggle resume` puts them back.")

    def _take(self, subject: str, data: bytes) -> None:
        self._cursor, self._at_cursor = self._cursor + 1, data
        kind = subject.rpartition(".")[2]
        if kind == "promoted":
            self._last_promotion = self._cursor
        try:
            event = replace(upgrade.decode(data), seq=self._count + 1)
        except ValueError as problem:
            logger.warning("passed over message %d of run %s, which is no event: %s", self._cursor, self.run, problem)
            return
        # Permissions go by subject, so an event counts only on the subject of its own type.
        if ev.type_of(event) != kind or isinstance(event, ev.Unknown):
            return
        if not self._count:
            self.state = begin(event)
        elif has_effect(self.state, event):
            apply(self.state, event)
        else:
            return
        self._count += 1
        if self._count % _PACK_EVERY == 0:
            self.state.pack()
        if self._on_event:
            self._on_event(self.state, event)


async def publish(connection: Connection, run: str, event: ev.Event, author: str, after: int | None = None) -> str:
    """Give the event its id, time and author, store it, and return the id.

    With `after`, the server takes it only if that is the stream position of the last message of this type.
    """
    event = replace(event, id=event.id or uuid.uuid4().hex, time=time.time(), author=author)
    await store_event(connection, run, event, after)
    return event.id


async def store_event(connection: Connection, run: str, event: ev.Event, after: int | None = None) -> None:
    subject, payload = log_subject(run, ev.type_of(event)), ev.encode(event)
    # A message that does not count, such as a replaced coordinator's, must not make the server drop one that does.
    headers = {"Nats-Msg-Id": f"{event.id}@{event.time}"}
    if after is not None:
        headers["Nats-Expected-Last-Subject-Sequence"] = str(after)
    await connection.persist(lambda: connection.js.publish(subject, payload, headers=headers))


async def create_log(connection: Connection, run: str) -> None:
    config = StreamConfig(
        name=log_stream(run),
        subjects=[log_subject(run, "*")],
        republish=RePublish(src=log_subject(run, ">"), dest=feed_subject(run, ">")),
        deny_delete=True,
        deny_purge=True,
    )
    await connection.ensure_stream(config)


async def delete_log(connection: Connection, run: str) -> None:
    with suppress(nats.js.errors.NotFoundError):
        await connection.persist(lambda: connection.js.delete_stream(log_stream(run)))


@asynccontextmanager
async def open_log(connection: Connection, run: str, on_event: Listener | None = None) -> AsyncIterator[Log]:
    """Open the log, read it up to now, and follow it while the block runs."""
    log = Log(connection, run, on_event)
    async with connection.listen(feed_subject(run, "*"), log._hear):
        connects = connection.connects
        await log._catch_up()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(log._follow, connects)
            yield log
            tasks.cancel_scope.cancel()
