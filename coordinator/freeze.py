"""Freezes a task: into the run folder, and into the stores through which it travels to hosts and verifiers."""

import secrets

from evidence_board.events import FrozenTask
from evidence_board.folder import RunFolder
from evidence_board.store import Store
from tasks.load import Task


async def freeze(task: Task, folder: RunFolder, public: Store, private: Store) -> FrozenTask:
    spec, secret = task.spec.model_dump_json().encode(), secrets.token_bytes(32)
    folder.objects.put(spec)
    folder.private_objects.put(secret)
    folder.private_objects.put_files(task.judge)
    return FrozenTask(
        name=task.spec.name,
        metric=task.spec.metric.name,
        goal=task.spec.metric.goal,
        spec=await public.put(spec),
        workspace=await public.put_files(task.workspace),
        baseline=await public.put_files(task.baseline),
        judge=await private.put_files(task.judge),
        secret=await private.put(secret),
    )
