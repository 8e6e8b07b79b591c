"""Holds what the agents of one run share on a host."""

import os
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from anyio import to_thread

from evidence_board.nats.log import Log
from evidence_board.nats.object_store import Store
from evidence_board.secrecy.variables import Mask, read_variables
from tasks.fs.folders import scratch, write_files
from tasks.sandbox.base import Sandbox
from tasks.sandbox.environment import Environment, refuse_exposure
from tasks.sandbox.launcher_pool import LauncherPool
from tasks.spec.load import Task
from tasks.spec.task_toml import Spec
from worker.runtime.github import GitHub
from worker.runtime.template import WorkspaceTemplate


@dataclass(frozen=True)
class RunContext:
    """Holds the log, the task and the means to run commands, for all the agents of one run on one host."""

    log: Log
    store: Store
    task: Task
    """The task without its judge, which agents never see."""
    folder: Path
    dev_inputs: Path
    """A folder for each dev case, with its input."""
    environment: Environment
    launchers: LauncherPool
    template: WorkspaceTemplate
    github: GitHub | None


@asynccontextmanager
async def open_run_context(log: Log, store: Store, sandbox: Sandbox) -> AsyncIterator[RunContext]:
    """Fetch the run's task and dev inputs, and keep them in a scratch folder until the block ends."""
    frozen, baseline = log.state.task, log.state.baseline
    spec = Spec.model_validate_json(await store.get(frozen.spec))
    if frozen.variables:
        spec = spec.with_env(read_variables(await store.get(frozen.variables)))
    task = Task(spec, await store.get_files(frozen.workspace), {})
    outside = log.state.plan.outside_agent
    lent = {name: os.environ.get(name, "") for name in (outside.env if outside else ())}
    log.mask = await to_thread.run_sync(Mask, spec.run.variables | lent, task.workspace)
    if log.state.runs_untrusted_code:
        refuse_exposure(task.spec.run, log.connection.access.secrets)
    with scratch() as folder:
        inputs = await store.get_files(baseline.dev_inputs) if baseline and baseline.dev_inputs else {}
        await to_thread.run_sync(write_files, folder / "dev", inputs)
        environment = Environment(task.spec.run, task.spec.run.python, folder, sandbox)
        async with aclosing(LauncherPool()) as launchers:
            github = GitHub(task.spec.repository) if task.spec.repository else None
            template = WorkspaceTemplate(task, folder, environment, launchers)
            yield RunContext(log, store, task, folder, folder / "dev", environment, launchers, template, github)
