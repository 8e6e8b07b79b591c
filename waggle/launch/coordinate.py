"""Runs the coordinator for `run` and `resume`, with its local processes, signal handling and final summary."""

import math
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import anyio
import msgspec

from coordinator.recorder import Recorder, recording
from coordinator.service import AUTHOR, Coordinator
from evidence_board import events as ev
from evidence_board.disk.log_file import LogFile
from evidence_board.disk.run_folder import RunFolder, write_atomically
from evidence_board.nats.access import Access
from evidence_board.nats.connection import Connection, connect
from evidence_board.nats.log import Log, open_log
from evidence_board.nats.object_store import Store
from evidence_board.results.summary import summarize
from evidence_board.state.run_state import RunState
from waggle.console import note, print_error, show, show_json, warn
from waggle.errors import BadInput
from waggle.launch.child_runs.service import serve_child_runs
from waggle.launch.local_swarm import local_dashboard, local_swarm
from waggle.launch.managed_process import ManagedProcess
from waggle.launch.signals import obey_signals
from waggle.launch.watchdog import revive_after_a_full_disk, watch_processes
from waggle.terminal.progress import run_progress
from waggle.text.summary import fill_in_run_folder, show_summary
from waggle.web.port import Port
from waggle.web.report import write_report


@dataclass(frozen=True)
class Startup:
    """The steps in which starting a new run differs from resuming one."""

    run: str
    champion: str
    prepare: Callable[[Connection, Recorder], Awaitable[None]]
    """Puts the run on the server."""
    take: Callable[[Log], Awaitable[int]]
    """Takes charge of the run, and returns the coordinator's term."""


def coordinate(
    folder: RunFolder, file: LogFile, server: Path | Access, port: Port | None, startup: Startup
) -> RunState:
    """Coordinate the run to its end, and return its final state.

    `server` is either the access to a running NATS server, or the nats-server program with which to start a swarm on
    this machine.
    """
    with ExitStack() as held:
        if isinstance(server, Access):
            access, processes = server, list[ManagedProcess]()
        else:
            access, processes = held.enter_context(local_swarm(server, folder.private.absolute()))
            held.callback(folder.address.unlink, missing_ok=True)
        if port:
            note(f"Dashboard: {port.url}")
            processes.append(held.enter_context(local_dashboard(folder, port)))
        state = anyio.run(_coordinate, access, processes, folder, file, startup)
        folder.address.unlink(missing_ok=True)
        file.close()
    if state.baseline and state.baseline.withheld and summarize(state).error == state.baseline.reason:
        raise BadInput(folder.reveal(state.baseline))
    return state


def show_result(state: RunState, folder: RunFolder, json: bool, advises: bool = True) -> int:
    """Write the report, print the summary, and return the exit status. `advises` how to get the patch."""
    summary = summarize(state)
    if summary.baseline.score is None and summary.error:
        raise BadInput(summary.error)
    interrupted = state.user_stop is not None and state.user_stop.author == AUTHOR
    if not folder.log_file.exists():
        note("The run was stopped before it began.")
        return 130 if interrupted else 0
    try:
        write_report(folder)
    except (OSError, KeyboardInterrupt) as problem:
        warn(f"the report was not written ({str(problem) or 'interrupted'}); `waggle report` makes it")
    if json:
        show_json(summary)
    else:
        show("\n" + show_summary(summary, folder))
    if advises and summary.promotions and not json:
        named = "" if summary.sealed else " --snapshot champion"
        note(fill_in_run_folder(f"\nFor the patch and its note: `waggle export{named} RUN`.", folder))
    if json and summary.error:
        print_error(summary.error)
    if summary.state == "failed":
        return 1
    return 130 if interrupted else 0


async def _coordinate(
    access: Access, processes: Sequence[ManagedProcess], folder: RunFolder, file: LogFile, startup: Startup
) -> RunState:
    async with connect(access, patience=math.inf) as connection, run_progress(sys.stderr) as tell:
        await connection.require_role("coordinator")
        recorder = Recorder(folder, file, Store(connection, "public"), startup.champion)
        await startup.prepare(connection, recorder)
        write_atomically(folder.address, msgspec.json.encode(access))
        already_recorded = file.checksum.events

        def listen(state: RunState, event: ev.Event) -> None:
            if event.seq > already_recorded:
                recorder.take(event)
                tell(state, event)

        async with recording(recorder), open_log(connection, startup.run, listen) as log:
            coordinator = Coordinator(log, await startup.take(log))
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(recorder.keep_checkpoints, log.state)
                tasks.start_soon(obey_signals, coordinator, tasks)
                tasks.start_soon(watch_processes, coordinator, processes, tasks)
                tasks.start_soon(serve_child_runs, coordinator, folder)
                for server in (managed for managed in processes if managed.name == "nats-server"):
                    tasks.start_soon(revive_after_a_full_disk, server, connection)
                await coordinator.coordinate(recorder.is_behind)
                tasks.cancel_scope.cancel()
            recorder.take_standing(log.state)
        return log.state
