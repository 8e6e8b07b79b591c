"""`waggle run`: the coordinator, and alone also the server, host and verifier around it."""

import signal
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
from evidence_board.store import open_store
from evidence_board.summary import Summary, summarize
from tasks.load import Task, find_task, load_task
from tasks.units import show_duration
from waggle import nats_program, preflight, runs
from waggle.errors import BadInput, RunBroke
from waggle.local import Child, local_swarm
from waggle.monitor import progress
from waggle.monitor.terminal import complain, note, show, show_json
from waggle.monitor.wording import show_summary
from waggle.settings import Settings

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

    with runs.claim(path) as folder, ExitStack() as held:
        url, children = (
            held.enter_context(local_swarm(program, folder.private.absolute()))
            if program
            else (settings.nats or "", [])
        )
        note(f"Run {run_id}: {task.spec.metric.goal} {task.spec.metric.name}, for up to {show_duration(plan.time)}.")
        summary = anyio.run(_conduct, url, children, run_id, task, plan, folder)
    if summary.baseline.score is None and summary.error:
        raise BadInput(summary.error)
    if not folder.log_file.exists():
        return 130  # Interrupted before the baseline was verified.
    show_json(summary) if json else show("\n" + show_summary(summary, path))
    if json and summary.error:
        complain(summary.error)
    return 1 if summary.state == "failed" else 130 if summary.stopped_by == "user" else 0


async def _conduct(
    url: str, children: Sequence[Child], run_id: str, task: Task, plan: ev.Plan, folder: RunFolder
) -> Summary:
    async with connect(url) as connection:
        public, private = await open_store(connection, "public"), await open_store(connection, "private")
        await create_log(
            connection, ev.Opened(run=run_id, task=await freeze(task, folder, public, private), plan=plan), AUTHOR
        )
        async with (
            record(connection, run_id, public, task, folder, progress.tell) as log,
            anyio.create_task_group() as tasks,
        ):
            tasks.start_soon(progress.keep_telling, log.state)
            tasks.start_soon(_obey_signals, log)
            tasks.start_soon(_watch_children, log, children, folder)
            await coordinate(connection, log)
            tasks.cancel_scope.cancel()
        return summarize(log.state)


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
    while True:
        await anyio.sleep(0.2)
        for child in children:
            if not (obituary := child.obituary()):
                continue
            if child.name == "nats-server":
                raise RunBroke(f"{obituary}. The champion so far is in {folder.best}.")
            await log.send(stop("error", obituary), AUTHOR)
            if child.name == "verifier":
                await log.send(finish(), AUTHOR)
