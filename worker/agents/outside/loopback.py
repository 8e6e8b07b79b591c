"""Connects an agent's `waggle` command to its host, through a loopback port that answers only to the agent's token.

A Unix socket would need no token. But a process that may open one may open any, such as Docker's.
"""

import hmac
import json
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, cast

import anyio
from anyio.abc import SocketAttribute, SocketStream
from anyio.streams.buffered import BufferedByteReceiveStream
from mcp.server.stdio import stdio_server

from evidence_board.concurrency import task_group
from worker.agents.outside.tool_server import ToolServer

MAX_CALLERS = 16
MAX_MESSAGE = 2**20
_GREET_WITHIN = 5
_HUNG_UP = (anyio.IncompleteRead, anyio.DelimiterNotFound, anyio.BrokenResourceError, anyio.ClosedResourceError)


class _Lines:
    """Wraps a connection in as much of a text file's interface as the MCP SDK uses."""

    def __init__(self, stream: SocketStream) -> None:
        self._stream, self._buffered = stream, BufferedByteReceiveStream(stream)

    def __aiter__(self) -> "_Lines":
        return self

    async def __anext__(self) -> str:
        try:
            return (await self._buffered.receive_until(b"\n", MAX_MESSAGE)).decode(errors="replace")
        except _HUNG_UP:
            raise StopAsyncIteration from None

    async def write(self, text: str) -> None:
        await self._stream.send(text.encode())

    async def flush(self) -> None:
        pass


@asynccontextmanager
async def open_loopback(service: ToolServer) -> AsyncIterator[str]:
    """Serve the tools on a loopback port until the block ends, and yield its address as `PORT:TOKEN`."""
    token, callers = secrets.token_hex(16), anyio.CapacityLimiter(MAX_CALLERS)

    async def answer(stream: SocketStream) -> None:
        try:
            async with stream:
                callers.acquire_nowait()
                try:
                    await _serve(_Lines(stream), token, service)
                finally:
                    callers.release()
        except* (*_HUNG_UP, anyio.WouldBlock, ValueError, TypeError, RecursionError):
            pass

    async with await anyio.create_tcp_listener(local_host="127.0.0.1") as listener, task_group() as tasks:
        tasks.start_soon(listener.serve, answer)
        yield f"{listener.extra(SocketAttribute.local_port)}:{token}"
        tasks.cancel_scope.cancel()


async def _serve(lines: _Lines, token: str, service: ToolServer) -> None:
    greeting = ""
    with anyio.move_on_after(_GREET_WITHIN):
        greeting = await anext(lines, "")
    given, name, arguments = json.loads(greeting)
    if not hmac.compare_digest(given, token):
        return
    if name == "mcp":
        async with stdio_server(cast(Any, lines), cast(Any, lines)) as streams:
            await service.serve_mcp(*streams)
    else:
        output = await service.call(str(name), arguments)
        await lines.write(json.dumps([output.text, output.worked]))
