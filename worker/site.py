"""What the agents of one run share on a host."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from anyio import to_thread

from evidence_board.log import Log
from evidence_board.store import Store
from tasks.environment import Environment, refuse_exposure
from tasks.files import scratch, write_files
from tasks.format import Spec
from tasks.load import Task
from tasks.sandbox.client import Sandboxes
from worker.github import GitHub


@dataclass(frozen=True)
class Site:
    log: Log
    store: Store
    task: Task
    folder: Path
    dev_inputs: Path
    environment: Environment
    launchers: Sandboxes
    github: GitHub | None


@asynccontextmanager
async def open_site(log: Log, store: Store, landlock_abi: int | None) -> AsyncIterator[Site]:
    frozen, baseline = log.state.task, log.state.baseline
    task = Task(Spec.model_validate_json(await store.get(frozen.spec)), await store.get_files(frozen.workspace), {})
    if log.state.runs_untrusted_code:
        refuse_exposure(task.spec.run, log.connection.access.secrets)
    with scratch() as folder:
        inputs = await store.get_files(baseline.dev_inputs) if baseline and baseline.dev_inputs else {}
        await to_thread.run_sync(write_files, folder / "dev", inputs)
        environment = Environment(task.spec.run, task.spec.run.python, folder, landlock_abi)
        async with aclosing(Sandboxes()) as launchers:
            github = GitHub(task.spec.repository) if task.spec.repository else None
            yield Site(log, store, task, folder, folder / "dev", environment, launchers, github)
