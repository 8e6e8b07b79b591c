"""What `run` and `resume` share: the processes around the coordinator, the signals, and the summary at the end."""

import math
import signal
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import anyio
import msgspec
from anyio.abc import TaskGroup

from coordinator.recorder import Recorder, recording
from coordinator.shell import AUTHOR, Coordinator
from coordinator.stopping import finish, stop
from evidence_board import events as ev
from evidence_board.access import Access
from evidence_board.connection import Connection, connect
from evidence_board.folder import LogFile, RunFolder, write_whole
from evidence_board.log import Log, open_log
from evidence_board.state import RunState
from evidence_board.store import Store
from evidence_board.summary import summarize
from tasks import room
from waggle.children import WITHIN, Child
from waggle.errors import BadInput, RunBroke
from waggle.experiments.parenting import Parent
from waggle.local import local_dashboard, local_swarm
from waggle.monitor.progress import showing_progress
from waggle.monitor.terminal import complain, note, show, show_json, warn
from waggle.monitor.wording import show_summary
from waggle.web.listening import Port
from waggle.web.report import write_report

_STILL_STUCK = 5
_ONE_KEY_PRESS = 0.5
"""make and other wrappers pass on a Ctrl-C that the terminal has already sent."""


@dataclass(frozen=True)
class Opening:
    """How a coordinator comes by its run."""

    run: str
    champion: str
    prepare: Callable[[Connection, Recorder], Awaitable[None]]
    """Puts the run on the server."""
    take: Callable[[Log], Awaitable[int]]
    """Returns the term."""


def conduct(folder: RunFolder, file: LogFile, server: Path | Access, port: Port | None, opening: Opening) -> RunState:
    """`server` is the way to one, or the program with which to start a swarm here."""
    with ExitStack() as held:
        if isinstance(server, Access):
            access, children = server, list[Child]()
        else:
            access, children = held.enter_context(local_swarm(server, folder.private.absolute()))
            held.callback(folder.address.unlink, missing_ok=True)
        if port:
            note(f"Dashboard: {port.url}")
            children.append(held.enter_context(local_dashboard(folder, port)))
        state = anyio.run(_conduct, access, children, folder, file, opening)
        folder.address.unlink(missing_ok=True)
        file.close()
    return state


def conclude(state: RunState, folder: RunFolder, json: bool) -> int:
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
    show_json(summary) if json else show("\n" + show_summary(summary, folder))
    if json and summary.error:
        complain(summary.error)
    return 1 if summary.state == "failed" else 130 if interrupted else 0


async def _conduct(
    access: Access, children: Sequence[Child], folder: RunFolder, file: LogFile, opening: Opening
) -> RunState:
    async with connect(access, patience=math.inf) as connection, showing_progress(sys.stderr) as tell:
        await connection.require_role("coordinator")
        recorder = Recorder(folder, file, Store(connection, "public"), opening.champion)
        await opening.prepare(connection, recorder)
        write_whole(folder.address, msgspec.json.encode(access))
        told = file.seal.events

        def listen(state: RunState, event: ev.Event) -> None:
            if event.seq > told:
                recorder.take(event)
                tell(state, event)

        async with recording(recorder), open_log(connection, opening.run, listen) as log:
            coordinator = Coordinator(log, await opening.take(log))
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(_obey_signals, coordinator, tasks)
                tasks.start_soon(_watch_children, coordinator, children, tasks)
                if limits := log.state.plan.children:
                    tasks.start_soon(Parent(coordinator, folder, limits).serve)
                for server in (child for child in children if child.name == "nats-server"):
                    tasks.start_soon(_revive_after_a_full_disk, server, connection)
                await coordinator.coordinate(recorder.is_behind)
                tasks.cancel_scope.cancel()
        return log.state


async def _obey_signals(coordinator: Coordinator, tasks: TaskGroup) -> None:
    """The first stops the swarm and the queue, the next skips the sealed measurement, and the one after that exits.

    A hang-up is never the next one: a closing terminal sends several, and nobody is there to be impatient.
    """
    state = coordinator.log.state
    hang_up = [] if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN else [signal.SIGHUP]  # As under nohup.
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, *hang_up) as signals:
        last, stopped = -math.inf, False
        async for number in signals:
            if anyio.current_time() - last < _ONE_KEY_PRESS or (stopped and number == signal.SIGHUP):
                continue
            if stopped:
                break
            last, stopped = anyio.current_time(), True
            note("\nThe champion is kept. Press Ctrl-C again to skip the sealed measurement.")
            tasks.start_soon(coordinator.rule, stop(state, "user"))
    await coordinator.rule(finish(state))


async def _watch_children(coordinator: Coordinator, children: Sequence[Child], tasks: TaskGroup) -> None:
    alive, state = list(children), coordinator.log.state
    while True:
        await anyio.sleep(0.2)
        for child in alive:
            if not (obituary := child.obituary()):
                continue
            if child.name == "dashboard":
                warn(f"{obituary}. The run goes on, and `waggle replay --web` shows it")
                alive.remove(child)
            elif child.restart():
                warn(f"{obituary}. It was started again")
            elif child.name == "worker":
                alive.remove(child)
                tasks.start_soon(coordinator.rule, stop(state, "error", f"again and again, {obituary}"))
            else:
                raise RunBroke(f"again and again, {obituary}. When that is cured, `waggle resume` goes on.")


async def _revive_after_a_full_disk(server: Child, connection: Connection) -> None:
    """nats-server can stop storing for good when a write fails. Once it has ended, it is started again."""
    while True:
        await anyio.sleep(1)
        if anyio.current_time() - connection.stuck_at < _STILL_STUCK and not room.is_full(server.output.parent):
            server.process.kill()
            await anyio.sleep(WITHIN)
