"""Freezes a task into the run folder, and sends it from there to the stores, through which it travels."""

import secrets

import msgspec

from coordinator.service import AUTHOR
from evidence_board.disk.run_folder import RunFolder, snapshots_named
from evidence_board.events import FrozenTask, Opened
from evidence_board.nats.connection import Connection
from evidence_board.nats.job_queues import create_queues
from evidence_board.nats.log import create_log, publish
from evidence_board.nats.object_store import Store
from evidence_board.secrecy.variables import Variables, read_variables
from tasks.fs.stand_ins import write_workspace
from tasks.spec.load import Task
from tasks.spec.task_toml import Spec


def freeze(task: Task, folder: RunFolder, secret: bytes | None = None, findings: bytes = b"") -> FrozenTask:
    """Store the task's parts in the run folder, fill best/ with its workspace, and return the parts' hashes."""
    write_workspace(folder.best, task.workspace)
    env = task.spec.run.env
    return FrozenTask(
        name=task.spec.name,
        metric=task.spec.metric.name,
        goal=task.spec.metric.goal,
        spec=folder.objects.put(task.spec.with_env({}).model_dump_json().encode()),
        workspace=folder.objects.put_files(task.workspace),
        baseline=folder.objects.put_files(task.baseline),
        judge=folder.private_objects.put_files(task.judge),
        secret=folder.private_objects.put(secret or secrets.token_bytes(32)),
        variables=folder.private_objects.put(msgspec.json.encode(Variables(env))) if env else "",
        findings=folder.private_objects.put(findings) if findings else "",
    )


def thaw(frozen: FrozenTask, folder: RunFolder) -> Task:
    """Read a frozen task back from the run folder."""
    spec = Spec.model_validate_json(folder.objects.get(frozen.spec))
    if frozen.variables:
        spec = spec.with_env(read_variables(folder.private_objects.get(frozen.variables)))
    return Task(spec, folder.objects.get_files(frozen.workspace), folder.private_objects.get_files(frozen.judge))


async def open_run(connection: Connection, opened: Opened, folder: RunFolder) -> None:
    """Send the task to the server, and begin the run's log there with its first event."""
    await send_task(connection, opened, folder)
    await create_log(connection, opened.run)
    await publish(connection, opened.run, opened, AUTHOR)


async def send_task(connection: Connection, opened: Opened, folder: RunFolder) -> None:
    """Copy the frozen task to the server's stores. The first run there also creates the stores and the job queues."""
    frozen = opened.task
    public, private = Store(connection, "public"), Store(connection, "private")
    await public.create()
    await private.create()
    await create_queues(connection)
    await public.put(folder.objects.get(frozen.spec))
    if frozen.variables:
        await public.put(folder.private_objects.get(frozen.variables))
    await private.put(folder.private_objects.get(frozen.secret))
    if frozen.findings:
        await private.put(folder.private_objects.get(frozen.findings))
    for name in snapshots_named(opened):
        await public.put_files(folder.objects.get_files(name))
    await private.put_files(folder.private_objects.get_files(frozen.judge))
