"""`waggle serve`: a host or a verifier, until it is told to stop."""

import os
import signal
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio

from evidence_board.connection import connect, without_credentials
from evidence_board.log import Listener
from tasks.sandbox.client import probe
from waggle.errors import BadInput
from waggle.monitor.terminal import note
from waggle.settings import Settings
from waggle.web.listening import Port, listen


def serve(role: str, settings: Settings) -> None:
    if settings.nats is None:
        raise BadInput("`waggle serve` needs a server; give --nats URL.")
    port = None if settings.no_web else listen(settings.bind, settings.port)
    anyio.run(_until_told_to_stop, role, settings.nats, port)


async def _until_told_to_stop(role: str, url: str, port: Port | None) -> None:
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        async with _metrics(port) as listener, anyio.create_task_group() as tasks:
            tasks.start_soon(_serve, role, url, listener)
            await anext(signals)
            tasks.cancel_scope.cancel()


@asynccontextmanager
async def _metrics(port: Port | None) -> AsyncIterator[Listener | None]:
    if port is None:
        yield None
        return
    from waggle.web.metrics import Metrics
    from waggle.web.serving import serving

    metrics = Metrics()
    note(f"Metrics: {port.origin}/metrics")
    async with serving(port, [metrics.route]):
        yield metrics.listen


async def _serve(role: str, url: str, listener: Listener | None) -> None:
    offer = await probe()
    async with connect(url) as connection:
        note(f"Serving {without_credentials(url)} as a {role}. Sandbox: {offer.detail}.")
        if role == "worker":
            from worker import host

            await host.serve(connection, offer, listener)
        else:
            from verifier import service

            await service.serve(connection, f"verifier-{socket.gethostname()}-{os.getpid()}", offer, listener)
