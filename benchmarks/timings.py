"""A short timed task, and a machine that is quiet or busy, for the promotion benchmark."""

import os
import subprocess
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from tasks.files import Files
from tasks.format import Spec
from tasks.load import Task
from tasks.sandbox.client import probe
from verifier.bench import open_bench
from verifier.runner import Runner, open_runner
from verifier.scoring import score

LOOPS = 200_000

# Works and rests in bursts of random length, like a build next door. It ends with its parent, or after an hour.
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
async def timed_task() -> AsyncIterator[Runner]:
    spec = {
        "name": "loop",
        "description": "A loop.",
        "editable": ["work.py"],
        "metric": {"name": "seconds", "goal": "minimize", "source": "wall_time"},
        "run": {"command": "python -S work.py"},
        "judge": {"same_output": True},
    }
    task = Task(Spec.model_validate(spec), program(LOOPS), {})
    async with open_bench(task, b"", (await probe()).landlock_abi) as bench, open_runner(bench) as runner:
        yield runner


async def record(runner: Runner, loops: int, count: int) -> list[float]:
    built = await runner.build(program(loops))
    return [(await score(runner, built, "hidden")).value for _ in range(count)]


@contextmanager
def machine(busy: bool) -> Iterator[None]:
    """Busy is one more bursty process than there are cores, outside Waggle's control."""
    count = len(os.sched_getaffinity(0)) + 1 if busy else 0
    load = [subprocess.Popen([sys.executable, "-S", "-c", _LOAD]) for _ in range(count)]
    try:
        yield
    finally:
        for process in load:
            process.kill()
            process.wait()
