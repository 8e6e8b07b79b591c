"""Provides timed tasks, and a machine that is quiet or busy, for the benchmarks of verdicts."""

import os
import subprocess
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import anyio

from tasks.fs.folders import Files, scratch
from tasks.sandbox.registry import find_sandbox
from tasks.spec.load import Task, load_task
from tasks.spec.task_toml import Spec
from verifier.execution.build import build
from verifier.execution.job_context import JobContext, open_task
from verifier.scoring.score import baseline_score, score

LOOPS = 200_000

# This load works and rests in random bursts, like a build next door. It ends with its parent, or after an hour.
_LOAD = """
import os, random, time
parent, end = os.getppid(), time.monotonic() + 3600
while os.getppid() == parent and time.monotonic() < end:
    until = time.monotonic() + random.expovariate(1 / 0.2)
    while time.monotonic() < until:
        bytes(2**20)
    time.sleep(random.expovariate(1 / 0.1))
"""


def program(loops: int, comment: str = "") -> Files:
    return {"work.py": (f"# {comment}\nx = 0\nfor i in range({loops}):\n    x ^= i\n".encode(), False)}


@asynccontextmanager
async def timed_task(
    files: Files | None = None, command: str = "python -S work.py", build: str | None = None
) -> AsyncIterator[JobContext]:
    files = files or program(LOOPS)
    spec = {
        "name": "loop",
        "description": "A loop.",
        "editable": list(files),
        "metric": {"name": "seconds", "goal": "minimize", "source": "wall_time"},
        "run": {"command": command, "build": build},
        "judge": {"same_output": True},
    }
    task = Task(Spec.model_validate(spec), files, {})
    async with open_task(task, b"", await find_sandbox()) as context:
        yield context


@asynccontextmanager
async def initialised(source: Path, *flags: str) -> AsyncIterator[JobContext]:
    """Yield a context for the task that `waggle init` makes of this folder, with its baseline already run."""
    with scratch() as folder:
        init = [sys.executable, "-m", "waggle", "init", str(folder / "task"), "--from", str(source), *flags]
        if (made := await anyio.run_process(init, check=False)).returncode:
            raise RuntimeError((made.stdout + made.stderr).decode())
        task = load_task(folder / "task")
    async with open_task(task, os.urandom(32), await find_sandbox()) as context:
        await baseline_score(context, "hidden")
        yield context


async def record(context: JobContext, loops: int, count: int) -> list[float]:
    built = await build(context, program(loops))
    return [(await score(context, built, "hidden")).value for _ in range(count)]


@contextmanager
def machine(busy: bool) -> Iterator[None]:
    """Keep the machine busy if asked, with one more bursty process than there are cores, outside Waggle's control."""
    count = len(os.sched_getaffinity(0)) + 1 if busy else 0
    load = [subprocess.Popen([sys.executable, "-S", "-c", _LOAD]) for _ in range(count)]
    try:
        yield
    finally:
        for process in load:
            process.kill()
            process.wait()
