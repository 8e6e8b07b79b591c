"""Implements `waggle serve`, which runs a host or a verifier until it is told to stop."""

import math
import secrets
import signal
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

import anyio

from evidence_board.nats.access import Access
from evidence_board.nats.accounts import credentials_file
from evidence_board.nats.connection import Connection, connect
from evidence_board.nats.log import Listener
from evidence_board.nats.subjects import Role
from tasks.sandbox.registry import find_sandbox
from waggle.config.settings import Settings
from waggle.console import note
from waggle.errors import BadInput
from waggle.web.port import Port, listen

DRAIN_WITHIN = 120
_SERVER_WITHIN = 60


def serve(role: Role, settings: Settings, private: Path | None) -> None:
    """Serve in the given role. `private` is the folder of the server that `waggle run` has started for itself."""
    if settings.access is None:
        raise BadInput("`waggle serve` needs a server; give --nats URL.")
    if private:
        # The name is the same each time, so that a restarted host takes its agents back at once.
        access = Access(settings.access.url, str(credentials_file(private, role)))
        anyio.run(_Service(role, f"{role}-local", access).until_told_to_stop, None)
    else:
        name = f"{role}-{socket.gethostname()}-{secrets.token_hex(2)}"
        port = None if settings.no_web else listen(settings.bind, settings.port)
        anyio.run(_Service(role, name, settings.access).until_told_to_stop, port)


class _Service:
    def __init__(self, role: Role, name: str, access: Access) -> None:
        self._role, self._name, self._access = role, name, access
        self._connection: Connection | None = None

    async def until_told_to_stop(self, port: Port | None) -> None:
        """Serve until a signal comes.

        SIGTERM drains the process. Ctrl-C or a second SIGTERM stops it at once, and other processes take over its work.
        """
        draining = anyio.Event()
        with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
            async with _on_the_web(port, self._is_online) as listener, anyio.create_task_group() as tasks:

                async def handle_signals() -> None:
                    if await anext(signals) == signal.SIGTERM and self._is_online():
                        note(f"Draining, for up to {DRAIN_WITHIN} s.")
                        draining.set()
                        with anyio.move_on_after(DRAIN_WITHIN):
                            await anext(signals)
                    tasks.cancel_scope.cancel()

                tasks.start_soon(handle_signals)
                await self._serve(listener, draining)
                tasks.cancel_scope.cancel()

    def _is_online(self) -> bool:
        return self._connection is not None and self._connection.online

    async def _serve(self, listener: Listener | None, draining: anyio.Event) -> None:
        if self._role == "worker":
            from worker.host import serve
        else:
            from verifier.service.main import serve

        sandbox = await find_sandbox()
        async with connect(self._access, math.inf, _SERVER_WITHIN) as connection:
            await connection.require_role(self._role)
            self._connection = connection
            note(f"Serving {self._access} as {self._name}. Sandbox: {sandbox.detail}.")
            await serve(connection, self._name, sandbox, listener, draining)


@asynccontextmanager
async def _on_the_web(port: Port | None, is_online: Callable[[], bool]) -> AsyncIterator[Listener | None]:
    """Serve /metrics and /healthz if there is a port, and yield the listener that feeds the metrics."""
    if port is None:
        yield None
        return
    from waggle.web.http_server import health, serving
    from waggle.web.metrics import Metrics

    metrics = Metrics()
    note(f"Metrics: {port.origin}/metrics")
    async with serving(port, [metrics.route, health(is_online)]):
        yield metrics.listen
