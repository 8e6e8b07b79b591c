"""`waggle run`: the coordinator, and alone also the server, host and verifier around it."""

import os
from contextlib import closing
from pathlib import Path

from coordinator.freeze import freeze, open_run
from coordinator.recorder import Recorder
from evidence_board import events as ev
from evidence_board.connection import Connection
from evidence_board.folder import LogFile
from evidence_board.log import Log
from tasks.load import BUNDLED, find_task, load_task
from tasks.units import show_duration
from waggle import preflight, runs
from waggle.conducting import Opening, conclude, conduct
from waggle.experiments import generations
from waggle.legacy import read_legacy
from waggle.making.inputs import with_inputs
from waggle.monitor.terminal import note
from waggle.settings import Settings
from waggle.web.listening import listen


def run(
    name: str,
    inputs: str | None,
    out: Path | None,
    earlier: str | None,
    secret: Path | None,
    settings: Settings,
    json: bool,
) -> int:
    """`secret` is a file, with which `waggle compare` gives several runs the same cases."""
    source = find_task(name)
    task = load_task(source)
    run_id = runs.new_id(task.spec.name)
    path = out or runs.RUNS / run_id
    runs.require_free(path)
    cases = generations.find_case_tasks(source, inputs, settings)
    task = generations.make_task(cases, settings, path) if cases else with_inputs(task, source, inputs)
    legacy = read_legacy(earlier, task) if earlier else None
    dealt_by = (legacy.secret if legacy else None) or (secret.read_bytes() if secret else None)
    plan = preflight.make_plan(task, settings, legacy)
    plan = generations.with_children(plan, task, settings) if cases else plan
    preflight.check_task(task, source, path, None if settings.access else plan.outsider)
    server = settings.access or preflight.local_server(plan, settings)
    port = None if settings.no_web else listen(settings.bind, settings.port)

    with runs.claim(path, run_id) as folder, closing(LogFile(folder)) as file:
        note(f"Run {run_id}: {task.spec.metric.goal} {task.spec.metric.name}, for up to {show_duration(plan.time)}.")
        opened = ev.Opened(run=run_id, task=freeze(task, folder, dealt_by), plan=plan)
        if legacy:
            folder.objects.put_files(legacy.files)
        if not (inputs or source.resolve().is_relative_to(BUNDLED)):
            folder.origin.write_bytes(os.fsencode(source.absolute()))
        del task  # It may be large, and is in the folder now.

        async def prepare(connection: Connection, _: Recorder) -> None:
            await open_run(connection, opened, folder)

        async def take(_: Log) -> int:
            return 0

        state = conduct(folder, file, server, port, Opening(run_id, opened.task.baseline, prepare, take))
    return conclude(state, folder, json)
