"""Implements `waggle run`, which runs the coordinator and, without `--nats`, also a server, a host and a verifier."""

import os
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from coordinator.freeze import freeze, open_run
from coordinator.recorder import Recorder
from evidence_board import events as ev
from evidence_board.disk.log_file import LogFile
from evidence_board.nats.connection import Connection
from evidence_board.nats.log import Log
from tasks.spec.load import BUNDLED, find_task, load_task
from tasks.units import show_duration
from waggle.config.plan import make_plan
from waggle.config.settings import Settings
from waggle.config.warm_start import read_earlier_run
from waggle.console import note
from waggle.launch import preflight
from waggle.launch.child_runs.task import parent_task, with_child_runs
from waggle.launch.coordinate import Startup, coordinate, show_result
from waggle.runs.create import claim, new_id, require_free
from waggle.runs.locate import RUNS, find_folder
from waggle.scaffold.inputs import with_inputs
from waggle.web.port import listen

if TYPE_CHECKING:
    from waggle.commands.init import Created


def run(
    name: str,
    inputs: str | None,
    out: Path | None,
    earlier: str | None,
    secret: Path | None,
    settings: Settings,
    json: bool,
    created: "Created | None" = None,
) -> int:
    """Start a run, and return its exit status.

    `secret` is a file with which `waggle compare` gives several runs the same cases. `created` is what this process has
    just learned by making the task.
    """
    source = find_task(name)
    task = load_task(source)
    run_id = new_id(task.spec.name)
    path = out or RUNS / run_id
    require_free(path)
    parent = parent_task(source, inputs, settings, path)
    task = parent or with_inputs(task, source, inputs)
    earlier_run = read_earlier_run(find_folder(earlier), task) if earlier else None
    case_secret = (earlier_run.secret if earlier_run else None) or (secret.read_bytes() if secret else None)
    findings = b""
    if created and not settings.access:  # The verifiers of another server may have other programs than we do.
        case_secret, findings = created.secret, msgspec.json.encode(created.findings)
    plan = make_plan(task, settings, earlier_run)
    if parent:
        plan = with_child_runs(plan, task, settings)
    preflight.check_task(task, source, path, None if settings.access else plan)
    server = settings.access or preflight.check_machine_and_find_server(plan, settings)
    port = None if settings.no_web else listen(settings.bind, settings.port)

    with claim(path, run_id) as folder, closing(LogFile(folder)) as file:
        note(f"Run {run_id}: {task.spec.metric.goal} {task.spec.metric.name}, for up to {show_duration(plan.time)}.")
        opened = ev.Opened(run=run_id, task=freeze(task, folder, case_secret, findings), plan=plan)
        if earlier_run:
            folder.objects.put_files(earlier_run.files)
        if not (inputs or source.resolve().is_relative_to(BUNDLED)):
            folder.origin.write_bytes(os.fsencode(source.absolute()))
        del task, parent  # It may be large, and is in the folder now.

        async def prepare(connection: Connection, _: Recorder) -> None:
            await open_run(connection, opened, folder)

        async def take(_: Log) -> int:
            return 0

        state = coordinate(folder, file, server, port, Startup(run_id, opened.task.baseline, prepare, take))
    return show_result(state, folder, json, advises=not created)
