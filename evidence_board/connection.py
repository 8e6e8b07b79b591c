"""A connection to NATS that lasts, and the names of what Waggle keeps there."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import urlsplit

import anyio
import nats.errors
import nats.js.errors
from nats.aio.client import Client
from nats.js import JetStreamContext

from evidence_board.errors import BoardError

T = TypeVar("T")

OLDEST_SERVER = (2, 9, 10)
WORK_STREAM = "waggle-work"
_CONNECT_WITHIN = 10
_PATIENCE = 60

logger = logging.getLogger(__name__)


def log_stream(run: str) -> str:
    return f"waggle-log-{run}"


def log_subject(run: str, event_type: str) -> str:
    return f"waggle.log.{run}.{event_type}"


def work_subject(queue: str) -> str:
    return f"waggle.work.{queue}"


@dataclass(frozen=True)
class Connection:
    client: Client
    js: JetStreamContext


def without_credentials(url: str) -> str:
    return url.rpartition("@")[2].rpartition("://")[2]


@asynccontextmanager
async def connect(url: str) -> AsyncIterator[Connection]:
    client = await _dial(url)
    try:
        version = client.connected_server_version
        if (version.major, version.minor, version.patch) < OLDEST_SERVER:
            raise BoardError(f"the NATS server at {without_credentials(url)} is too old; use 2.9.10 or later.")
        js = client.jetstream(timeout=10)
        try:
            await js.account_info()
        except nats.errors.Error:
            raise BoardError(
                f"the NATS server at {without_credentials(url)} has no JetStream; start it with -js."
            ) from None
        yield Connection(client, js)
    finally:
        with anyio.move_on_after(2, shield=True), suppress(OSError, nats.errors.Error):
            await client.close()


async def _dial(url: str) -> Client:
    try:
        if not urlsplit(url if "://" in url else f"nats://{url}").port and "://" not in url:
            url = f"nats://{url}:4222"
    except ValueError:
        raise BoardError(f"{without_credentials(url)} is not a NATS address; write nats://HOST:PORT.") from None
    client = Client()
    problems: list[Exception] = []
    with anyio.move_on_after(_CONNECT_WITHIN) as dialling:

        async def note(problem: Exception) -> None:
            logger.debug("NATS: %r", problem)
            problems[:] = [problem]
            if "authorization" in str(problem).lower():
                dialling.cancel()

        try:
            await client.connect(url, error_cb=note, max_reconnect_attempts=-1, reconnect_time_wait=1)
            return client
        except (OSError, nats.errors.Error) as problem:
            problems.append(problem)
    cause = problems[-1] if problems and str(problems[-1]) else "no answer"
    raise BoardError(
        f"cannot connect to NATS at {without_credentials(url)} ({cause}); "
        "check that the server runs, and the user and password in the URL."
    )


async def persist(request: Callable[[], Awaitable[T]]) -> T:
    """Repeat a request that is safe to repeat, while the server does not answer."""
    deadline = anyio.current_time() + _PATIENCE
    while True:
        try:
            return await request()
        except (TimeoutError, nats.errors.NoRespondersError, nats.js.errors.NoStreamResponseError):
            if anyio.current_time() > deadline:
                raise BoardError(f"NATS has not answered for {_PATIENCE} s; check that the server runs.") from None
            await anyio.sleep(0.25)
        except nats.js.errors.ServiceUnavailableError as problem:
            if anyio.current_time() > deadline:
                raise BoardError(f"JetStream is not available ({problem.description}); check its disk.") from None
            await anyio.sleep(0.25)
