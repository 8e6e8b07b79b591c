"""Writes the run folder as the run goes. An event is written only after the files that it names."""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

import anyio
from anyio import to_thread
from anyio.streams.memory import MemoryObjectReceiveStream

from evidence_board import events as ev
from evidence_board.connection import Connection
from evidence_board.folder import LogFile, RunFolder, snapshots_named
from evidence_board.log import Listener, Log, open_log
from evidence_board.state import RunState
from evidence_board.store import Store
from tasks.files import Files, remove, write_files
from tasks.load import Task


@asynccontextmanager
async def record(
    connection: Connection, run: str, store: Store, task: Task, folder: RunFolder, on_event: Listener
) -> AsyncIterator[Log]:
    """The run's log. When the block ends well, the folder holds all of it."""
    send, receive = anyio.create_memory_object_stream[ev.Event](math.inf)

    def take(state: RunState, event: ev.Event) -> None:
        send.send_nowait(event)
        on_event(state, event)

    with send, receive, closing(LogFile(folder)) as file:
        await to_thread.run_sync(write_files, folder.best, task.workspace)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(_write, receive, file, store, task.baseline, folder)
            async with open_log(connection, run, take) as log:
                yield log
            send.close()


async def _write(
    events: MemoryObjectReceiveStream[ev.Event], file: LogFile, store: Store, best: Files, folder: RunFolder
) -> None:
    async for event in events:
        for name in snapshots_named(event):
            if not folder.objects.path(name).exists():
                folder.objects.put_files(await store.get_files(name))
        file.append(event)
        if isinstance(event, ev.Promoted):
            champion = folder.objects.get_files(event.snapshot)
            for path in best.keys() - champion.keys():
                remove(folder.best / path)
            write_files(folder.best, champion)
            best = champion
