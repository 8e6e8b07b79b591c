"""Tries a draft's commands before the task is written, to learn what only a run can tell."""

import tomllib
from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio
from pydantic import ValidationError

from tasks.sandbox.base import Sandbox
from tasks.spec.load import Task
from tasks.spec.task_toml import Spec
from tasks.spec.toml_errors import explain
from verifier.execution.commands import run_trusted
from verifier.execution.job_context import JobContext, open_job_context
from verifier.execution.prepared_task import prepare_task
from verifier.faults import ERRORS, Invalid
from verifier.jobs import hidden_paths
from verifier.scoring.score import Score, baseline_output, baseline_score
from waggle.errors import BadInput
from waggle.scaffold.draft import Draft

T = TypeVar("T")


def spec_of(draft: Draft) -> Spec:
    try:
        return Spec.model_validate(tomllib.loads(draft.toml))
    except ValidationError as problem:
        first = problem.errors()[0]
        raise BadInput(explain(first, str(first["loc"][-1]) if first["loc"] else "")) from None


def try_score(draft: Draft, sandbox: Sandbox) -> Score:
    return _try(draft, sandbox, lambda context: baseline_score(context, "dev"))


def try_command(draft: Draft, sandbox: Sandbox, command: str) -> str:
    """Return what a suite's command prints in the built workspace."""

    async def printed(context: JobContext) -> str:
        return (await baseline_output(context, context.cases("dev")[0])).stdout.read_text(errors="replace")

    trial = draft.with_keys(run={"command": command, "timeout": "10m"}, judge={"benchmarks": ["all"]})
    return _try(trial, sandbox, printed)


def try_in_the_judge(draft: Draft, sandbox: Sandbox, command: str) -> str:
    """Return what the command prints in the judge's folder, where it runs unconfined."""

    async def printed(context: JobContext) -> str:
        return (await run_trusted(context, "the trial", command, context.cases("dev")[0], {}, alone=True))[0]

    return _try(draft, sandbox, printed)


def _try(draft: Draft, sandbox: Sandbox, step: Callable[[JobContext], Awaitable[T]]) -> T:
    task = Task(spec_of(draft), draft.workspace, draft.judge)

    async def run() -> T:
        async with prepare_task(task, b"", sandbox) as prepared, open_job_context(prepared) as context:
            try:
                return await step(context)
            except (Invalid, *ERRORS) as problem:
                raise BadInput(f"no task was written: {problem}{hidden_paths.hint(str(problem))}") from None

    return anyio.run(run)
