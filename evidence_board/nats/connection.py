"""Keeps a connection to NATS alive through outages.

When the connection breaks, a new client is made. The library's own reconnection can give up, or hang on a vanished
peer, and it sends again what it had buffered, however stale.
"""

import itertools
import json
import logging
import math
import random
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

import anyio
import nats.errors
import nats.js.errors
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.js import JetStreamContext
from nats.js.api import StreamConfig

from evidence_board.errors import BoardError
from evidence_board.nats import subjects
from evidence_board.nats.access import Access
from evidence_board.nats.connect import Connector, Refused, close_client
from evidence_board.nats.patched_client import PatchedClient

T = TypeVar("T")

_CONNECT_WITHIN = 10
_NEWEST_EVENT = {"worker": "analysis_requested", "verifier": "declined"}
_SILENT_SECONDS = 6
_FIRST_TIMEOUT, _LONGEST_TIMEOUT = 3, 30
_WARN_AFTER = 10
_NO_SUITABLE_PEERS = 10005

logger = logging.getLogger(__name__)


class Connection:
    """A connection outlives its clients: it reconnects, subscribes again and repeats requests."""

    client: PatchedClient
    js: JetStreamContext
    api: str

    def __init__(self, access: Access, patience: float) -> None:
        self.access = access
        self._connector = Connector(access)
        self._patience = patience
        self.online = False
        self.connects = 0
        """The number of successful connects. Messages may have been missed between two of them."""
        self.stuck_at = -math.inf
        """The last time that a request failed which had already been failing for long."""
        self._changed = anyio.Event()
        self._requests: set[anyio.CancelScope] = set()
        self._listeners: dict[Callable[[Msg], Awaitable[None]], tuple[str, Subscription | None]] = {}
        self._warned = -math.inf
        self._pongs = 0

    async def require_role(self, role: subjects.Role) -> None:
        """Raise `BoardError` unless the credentials are this role's, and its account may send the newest events.

        A user may send heartbeats only as its own role, which makes them a test of the role. Accounts that an earlier
        release set up lack the newest events.
        """
        if not await self._may_publish(subjects.heartbeat_subject(role)):
            raise BoardError(f"these credentials are not a {role}'s; give {role}.creds to --nats-creds.")
        if role in _NEWEST_EVENT and not await self._may_publish(subjects.log_subject("_", _NEWEST_EVENT[role])):
            raise BoardError(
                "the server's accounts.conf is from an earlier Waggle; run `waggle credentials` on its folder again, "
                "which keeps the keys, and restart the server."
            )

    async def _may_publish(self, subject: str) -> bool:
        """Test a permission with an empty message. The server refuses at once, and otherwise says nothing."""
        await self.announce(subject, b"")
        with suppress(OSError, nats.errors.Error):
            for _ in range(2):  # The first ping can overtake what the client has yet to write.
                await self.client.flush(_SILENT_SECONDS)
        return subject not in str(self.client.last_error)

    async def until_online(self) -> None:
        while not self.online:
            await self._changed.wait()

    async def persist(self, request: Callable[[], Awaitable[T]], timeout: float = _FIRST_TIMEOUT) -> T:
        """Repeat a request that is safe to repeat, while the server does not answer or cannot store."""
        began = anyio.current_time()
        while True:
            cause = "no answer"
            with anyio.move_on_after(timeout) as attempt:
                try:
                    await self.until_online()
                    self._requests.add(attempt)
                    return await request()
                except (nats.js.errors.ServiceUnavailableError, nats.js.errors.ServerError) as problem:
                    cause = problem.description or "JetStream is not available"
                except (OSError, nats.errors.ConnectionClosedError, nats.errors.NoRespondersError):
                    pass
                except nats.js.errors.NoStreamResponseError:
                    cause = "no stream takes it"
                finally:
                    self._requests.discard(attempt)
            if attempt.cancelled_caught and self.online:
                timeout = max(timeout, min(2 * timeout, _LONGEST_TIMEOUT))
            self._note_delay(anyio.current_time() - began, cause)
            await anyio.sleep(random.uniform(0.1, 0.4))

    async def call(self, name: str, body: object = None) -> bytes:
        """Make one attempt at a call of JetStream's API."""
        payload = b"" if body is None else json.dumps(body).encode()
        return (await self.client.request(f"{self.api}.{name}", payload, _LONGEST_TIMEOUT)).data

    async def ensure_stream(self, config: StreamConfig) -> None:
        """Create the stream unless it exists. In a cluster, a new stream is kept on three nodes."""
        with suppress(nats.js.errors.NotFoundError):
            await self.persist(lambda: self.js.stream_info(config.name or ""))
            return
        replicas = 3 if self.client.server_is_in_a_cluster else 1
        try:
            await self.persist(lambda: self.js.add_stream(config, num_replicas=replicas))
        except nats.js.errors.APIError as problem:
            cure = "bring three of its nodes up" if problem.err_code == _NO_SUITABLE_PEERS else "check its limits"
            raise BoardError(f"NATS at {self.access} cannot make a stream ({problem.description}); {cure}.") from None

    async def announce(self, subject: str, payload: bytes) -> None:
        """Publish a message at most once. It is lost if the connection is down."""
        with suppress(OSError, nats.errors.ConnectionClosedError):
            await self.client.publish(subject, payload)

    @asynccontextmanager
    async def listen(self, subject: str, hear: Callable[[Msg], None]) -> AsyncIterator[None]:
        """Call `hear` with each message on the subject while the block runs, also after a reconnect."""

        async def listener(message: Msg) -> None:
            hear(message)

        self._listeners[listener] = subject, None
        try:
            if self.online:
                await self._subscribe(listener)
            yield
        finally:
            if subscription := self._listeners.pop(listener)[1]:
                with anyio.move_on_after(1, shield=True), suppress(OSError, nats.errors.Error):
                    await subscription.unsubscribe()

    async def _subscribe(self, listener: Callable[[Msg], Awaitable[None]]) -> None:
        subject = self._listeners[listener][0]
        with suppress(OSError, nats.errors.ConnectionClosedError):
            subscription = await self.client.subscribe(subject, cb=listener)
            if listener in self._listeners:
                self._listeners[listener] = subject, subscription

    def _note_delay(self, waited: float, cause: str) -> None:
        trouble = f"NATS at {self.access} has failed for {waited:.0f} s ({cause}); check the server and its disk"
        if waited > self._patience:
            raise BoardError(f"{trouble}.")
        if waited > _WARN_AFTER:
            self.stuck_at = anyio.current_time()
        if waited > _WARN_AFTER and anyio.current_time() - self._warned > 6 * _WARN_AFTER:
            self._warned = anyio.current_time()
            logger.warning("%s. Still trying.", trouble)

    def _set_online(self, online: bool) -> None:
        self.online = online
        self._changed.set()
        self._changed = anyio.Event()
        if not online:
            for request in self._requests:
                request.cancel()

    async def _connect(self, within: float) -> None:
        began, urls = anyio.current_time(), self.access.urls
        for url in itertools.cycle(random.sample(urls, len(urls))):
            self._broken = anyio.Event()
            try:
                self.client = await self._connector.connect_to(url, self._broken.set)
                await self._find_api()
                break
            except (OSError, Refused) as problem:
                if isinstance(problem, Refused) and not self.connects:
                    raise
                if anyio.current_time() - began > within:
                    raise BoardError(
                        f"cannot connect to NATS at {self.access} ({problem}); check the address, and that it runs."
                    ) from None
                self._note_delay(min(anyio.current_time() - began, self._patience), str(problem))
            await anyio.sleep(random.uniform(0.1, 0.5))
        self.js = self.client.jetstream(prefix=self.api, timeout=_LONGEST_TIMEOUT)
        self.connects += 1
        listeners = list(self._listeners)
        self._set_online(True)
        for listener in listeners:
            if listener in self._listeners:
                await self._subscribe(listener)

    async def _find_api(self) -> None:
        if self.connects:
            return
        cause = "JetStream does not answer"
        for api in (subjects.OWN_API, subjects.LENT_API):
            with suppress(nats.errors.Error):
                answer = json.loads((await self.client.request(f"{api}.INFO", timeout=_FIRST_TIMEOUT)).data)
                if "error" not in answer:
                    self.api = api
                    return
                cause = answer["error"].get("description", cause)
        await close_client(self.client)
        raise ConnectionError(f"{cause}; a server needs -js, and a cluster most of its nodes")

    async def _keep_up(self) -> None:
        while True:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._ping)
                tasks.start_soon(self._break_when_silent)
                await self._broken.wait()
                tasks.cancel_scope.cancel()
            self._set_online(False)
            await close_client(self.client)
            await self._connect(math.inf)

    async def _ping(self) -> None:
        with suppress(OSError, nats.errors.Error):
            while True:
                await anyio.sleep(1)
                await self.client.flush(10 * _LONGEST_TIMEOUT)
                self._pongs += 1
        self._broken.set()

    async def _break_when_silent(self) -> None:
        """Mark the connection as broken once the server has been silent for too long.

        On a slow network a pong can wait behind a large object, so any message is a sign of life.
        """
        silent = 0
        while silent < _SILENT_SECONDS:
            heard = self._pongs, self.client.stats["in_msgs"]
            await anyio.sleep(1)
            silent = silent + 1 if heard == (self._pongs, self.client.stats["in_msgs"]) else 0
        self._broken.set()


@asynccontextmanager
async def connect(access: Access, patience: float = 30, within: float = _CONNECT_WITHIN) -> AsyncIterator[Connection]:
    """Connect to a server, which must answer `within` this many seconds.

    Later, a request that fails is repeated for `patience` seconds.
    """
    connection = Connection(access, patience)
    await connection._connect(within)
    try:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(connection._keep_up)
            yield connection
            tasks.cancel_scope.cancel()
    finally:
        await close_client(connection.client)
