"""`waggle run`: the coordinator, and alone also the server, host and verifier around it."""

import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import anyio

from coordinator.freeze import freeze
from coordinator.recorder import record
from coordinator.shell import AUTHOR, coordinate
from coordinator.stopping import finish, stop
from evidence_board import events as ev
from evidence_board.connection import connect
from evidence_board.folder import RunFolder
from evidence_board.log import Log, create_log
from evidence_board.state import RunState
from evidence_board.store import open_store
from evidence_board.summary import summarize
from tasks.load import Task, find_task, load_task
from tasks.units import show_duration
from waggle import nats_program, preflight, runs
from waggle.errors import BadInput, RunBroke
from waggle.local import Child, local_dashboard, local_swarm
from waggle.monitor.progress import showing_progress
from waggle.monitor.terminal import complain, note, show, show_json, warn
from waggle.monitor.wording import show_summary
from waggle.settings import Settings
from waggle.web.listening import listen
from waggle.web.report import write_report

_ONE_KEY_PRESS = 0.5
"""make and other wrappers pass on a Ctrl-C that the terminal has already sent."""


def run(name: str, out: Path | None, settings: Settings, json: bool) -> int:
    source = find_task(name)
    task = load_task(source)
    run_id = runs.new_id(task.spec.name)
    path = out or runs.RUNS / run_id
    runs.require_free(path)
    preflight.check_task(task, source, path)
    plan = preflight.make_plan(task, settings)
    program = None
    if settings.nats is None:
        preflight.choose_sandbox(settings, untrusted=plan.model is not None)
        program = nats_program.find_or_fetch(settings.nats_server)
    port = None if settings.no_web else listen(settings.bind, settings.port)

    with runs.claim(path) as folder, ExitStack() as held:
        note(f"Run {run_id}: {task.spec.metric.goal} {task.spec.metric.name}, for up to {show_duration(plan.time)}.")
        url, children = (
            held.enter_context(local_swarm(program, folder.private.absolute()))
            if program
            else (settings.nats or "", [])
        )
        if port:
            note(f"Dashboard: {port.url}")
            children.append(held.enter_context(local_dashboard(folder, port)))
        folder.address.write_text(url)
        held.callback(folder.address.unlink, missing_ok=True)
        state = anyio.run(_conduct, url, children, run_id, task, plan, folder)
    summary = summarize(state)
    if summary.baseline.score is None and summary.error:
        raise BadInput(summary.error)
    interrupted = state.stopping is not None and (state.stopping.reason, state.stopping.author) == ("user", AUTHOR)
    if not folder.log_file.exists():
        note("The run was stopped before its baseline was verified, so nothing is kept.")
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
    url: str, children: Sequence[Child], run_id: str, task: Task, plan: ev.Plan, folder: RunFolder
) -> RunState:
    async with connect(url) as connection:
        public, private = await open_store(connection, "public"), await open_store(connection, "private")
        await create_log(
            connection, ev.Opened(run=run_id, task=await freeze(task, folder, public, private), plan=plan), AUTHOR
        )
        async with (
            showing_progress(sys.stderr) as listener,
            record(connection, run_id, public, task, folder, listener) as log,
            anyio.create_task_group() as tasks,
        ):
            tasks.start_soon(_obey_signals, log)
            tasks.start_soon(_watch_children, log, children, folder)
            await coordinate(connection, log)
            tasks.cancel_scope.cancel()
        return log.state


async def _obey_signals(log: Log) -> None:
    """The first stops the swarm, the next skips the sealed measurement, and the one after that just exits."""
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        last = -_ONE_KEY_PRESS
        async for _ in signals:
            if anyio.current_time() - last < _ONE_KEY_PRESS:
                continue
            last = anyio.current_time()
            if log.state.stopping:
                break
            note("\nThe champion is kept. Press Ctrl-C again to skip the sealed measurement.")
            await log.send(stop("user"), AUTHOR)
    await log.send(finish(), AUTHOR)


async def _watch_children(log: Log, children: Sequence[Child], folder: RunFolder) -> None:
    alive = list(children)
    while True:
        await anyio.sleep(0.2)
        for child in alive:
            if not (obituary := child.obituary()):
                continue
            if child.name == "dashboard":
                warn(f"{obituary}. The run goes on, and `waggle replay --web` shows it")
                alive.remove(child)
                continue
            if child.name == "nats-server":
                raise RunBroke(f"{obituary}. The champion so far is in {folder.best}.")
            await log.send(stop("error", obituary), AUTHOR)
            if child.name == "verifier":
                await log.send(finish(), AUTHOR)
