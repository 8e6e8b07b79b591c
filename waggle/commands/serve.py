"""`waggle serve`: a host or a verifier, until it is told to stop."""

import os
import signal
import socket

import anyio

from evidence_board.connection import connect, without_credentials
from tasks.sandbox.client import probe
from waggle.errors import BadInput
from waggle.monitor.terminal import note
from waggle.settings import Settings


def serve(role: str, settings: Settings) -> None:
    if settings.nats is None:
        raise BadInput("`waggle serve` needs a server; give --nats URL.")
    anyio.run(_until_told_to_stop, role, settings.nats)


async def _until_told_to_stop(role: str, url: str) -> None:
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(_serve, role, url)
            await anext(signals)
            tasks.cancel_scope.cancel()


async def _serve(role: str, url: str) -> None:
    offer = await probe()
    async with connect(url) as connection:
        note(f"Serving {without_credentials(url)} as a {role}. Sandbox: {offer.detail}.")
        if role == "worker":
            from worker import host

            await host.serve(connection, offer)
        else:
            from verifier import service

            await service.serve(connection, f"verifier-{socket.gethostname()}-{os.getpid()}", offer)
