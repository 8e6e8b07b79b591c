"""Serves routes on an open port, inside a task group like any other work."""

import logging
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager

import anyio
import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from waggle.web.port import Port

MOST_CONNECTIONS = 100
_LAST_BYTES = 2
"""At shutdown, browsers get this many seconds to receive what has been sent."""


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Install no signal handlers, because the command handles signals itself."""
        yield


def health(is_well: Callable[[], bool]) -> Route:
    async def answer(request: Request) -> Response:
        return PlainTextResponse("ok\n") if is_well() else PlainTextResponse("not ok\n", 503)

    return Route("/healthz", answer)


@asynccontextmanager
async def serving(port: Port, routes: Sequence[Route]) -> AsyncIterator[None]:
    config = uvicorn.Config(
        Starlette(routes=routes),
        log_config=None,
        log_level=logging.CRITICAL,
        access_log=False,
        lifespan="off",
        ws="none",
        limit_concurrency=MOST_CONNECTIONS,
        timeout_graceful_shutdown=_LAST_BYTES,
    )
    server = _Server(config)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(server.serve, [port.socket])
        yield
        server.should_exit = True
