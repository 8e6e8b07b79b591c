"""Serves MCP over HTTP, on a loopback port that answers only to a token.

Codex starts no MCP server as a process once it has no place to execute in, so standard input will not do.
"""

import hmac
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

import anyio
import uvicorn
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import Receive, Scope, Send


class Endpoint(NamedTuple):
    url: str
    token: str


@asynccontextmanager
async def open_endpoint(server: Server[Any]) -> AsyncIterator[Endpoint]:
    token, sessions = secrets.token_hex(16), StreamableHTTPSessionManager(server, stateless=True)

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        given = Headers(scope=scope).get("authorization", "")
        is_known = hmac.compare_digest(given.encode(), f"Bearer {token}".encode())
        await (sessions.handle_request if is_known else Response(status_code=403))(scope, receive, send)

    config = uvicorn.Config(answer, lifespan="off", ws="none", log_config=None, timeout_graceful_shutdown=1)
    config.load()
    # Its `serve` would take the process's signals, so it is started and stopped by hand.
    http = uvicorn.Server(config)
    http.lifespan = config.lifespan_class(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        await http.startup([listener])
        try:
            async with sessions.run():
                yield Endpoint(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", token)
        finally:
            with anyio.CancelScope(shield=True):
                await http.shutdown()
