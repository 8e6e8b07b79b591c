"""Brings a run's folder and its server to the same log, and takes the run over."""

import itertools
import logging
import uuid

import anyio

from coordinator.recorder import Recorder
from coordinator.service import AUTHOR, Replaced
from evidence_board import events as ev
from evidence_board.disk.run_folder import RunFolder, snapshots_named
from evidence_board.errors import BoardError, CorruptData
from evidence_board.nats.connection import Connection
from evidence_board.nats.log import LOST_AFTER, Log, LogLost, NoSuchRun, create_log, delete_log, open_log, store_event
from evidence_board.nats.object_store import Store

logger = logging.getLogger(__name__)


async def reconcile(
    connection: Connection, run: str, folder: RunFolder, recorder: Recorder, recorded: list[str]
) -> None:
    """Make the folder and the server hold the same log.

    `recorded` holds the ids of the folder's events. The folder gains what the server has beyond them, and a server that
    lacks some is refilled from the folder.
    """
    # Hosts of the former log may write into the new one before they notice. Then they get the time to notice.
    for pause in itertools.chain([0], itertools.repeat(2 * LOST_AFTER)):
        if await _agree(connection, run, recorder, recorded):
            return
        logger.warning("the server lacks events of this run, so its log is made anew from %s.", folder.path)
        await delete_log(connection, run)
        await anyio.sleep(pause)
        await _refill(connection, run, folder)


async def _agree(connection: Connection, run: str, recorder: Recorder, recorded: list[str]) -> bool:
    """Record the events that only the server has. Return False if the server's log must be made anew."""
    agreed, beyond = 0, list[ev.Event]()

    def compare(_: object, event: ev.Event) -> None:
        nonlocal agreed
        if not beyond and agreed < len(recorded) and event.id == recorded[agreed]:
            agreed += 1
        else:
            beyond.append(event)

    whole = True
    try:
        async with open_log(connection, run, compare):
            pass
    except* (NoSuchRun, LogLost, CorruptData):
        whole = False
    if agreed < len(recorded) and any(isinstance(event, ev.Resumed) and event.id not in recorded for event in beyond):
        raise BoardError(
            f"another copy of run {run} has gone on differently at {connection.access}; "
            "resume that copy, or give this one another server."
        )
    if not whole or agreed < len(recorded):
        return False
    try:
        for event in beyond:
            await recorder.write([event])
            recorded.append(event.id)
    except CorruptData as problem:
        logger.warning("the server's last events are passed over: %s", problem)
        return False
    return True


async def _refill(connection: Connection, run: str, folder: RunFolder) -> None:
    await create_log(connection, run)
    store = Store(connection, "public")
    for event in folder.events():
        # Only people read transcripts, and from the folder.
        if not isinstance(event, ev.GrantSettled | ev.Opened):
            for name in snapshots_named(event):
                await store.put_files(folder.objects.get_files(name))
        await store_event(connection, run, event)


async def take_over(log: Log, plan: ev.Plan, seconds: float) -> int:
    """Become the run's coordinator, and return the new term. If two try at once, the first in the log wins."""
    term = log.state.term
    event = ev.Resumed(id=uuid.uuid4().hex, term=term, plan=plan, seconds=seconds)
    await log.send(event, AUTHOR)
    while log.state.term == term:
        await log.refresh()
    if event.id not in log.state.seen:
        raise Replaced(f"another coordinator has just resumed run {log.run}, so this one has stopped.")
    return term + 1
