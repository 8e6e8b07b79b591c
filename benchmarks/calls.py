"""How quickly a function's gain is proved, and how often unchanged code is promoted, with real verdicts.

python -m benchmarks.calls gains        a function behind a slow import, and gains of 10% and 3% (about 5 minutes)
python -m benchmarks.calls quiet [N]    N verdicts on unchanged code, 100 by default (about 10 minutes)
python -m benchmarks.calls busy [N]     the same beside bursty processes
"""

import subprocess
import sys
import time
import timeit
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from statistics import median
from typing import Any

import anyio

from benchmarks.timings import initialised, machine
from evidence_board.events import Verified
from tasks.fs.folders import scratch, write_files
from verifier.execution.job_context import JobContext
from verifier.jobs.verdict import verify

CALL, IMPORT = 0.005, 0.5
LIBRARY = """# {note}
for _ in range({start}):
    pass

def total(numbers):
    result = 0
    for _ in range({rounds}):
        for n in numbers:
            result ^= n
    return sum(numbers)
"""
GENERATOR = "import random\ndef make(seed): return random.Random(seed).sample(range(10**6), 100)\n"


def function_of(rounds: int) -> Any:
    names: dict[str, Any] = {}
    exec(LIBRARY.format(note="", start=0, rounds=rounds), names)
    return lambda: names["total"](list(range(1000, 1100)))


class Function:
    """This is a function of about 5 ms on this machine, in a module that takes `import_seconds` to import."""

    def __init__(self, import_seconds: float) -> None:
        self.rounds = round(1000 * CALL / median(timeit.repeat(function_of(1000), number=1, repeat=200)))
        loop = compile("for _ in range(10**6): pass", "", "exec")
        self.start = round(10**6 * import_seconds / median(timeit.repeat(lambda: exec(loop, {}), number=1, repeat=9)))

    def source(self, share: float, note: object = "") -> bytes:
        return LIBRARY.format(note=note, start=self.start, rounds=round(self.rounds * share)).encode()

    def bare_gain(self, share: float) -> float:
        sides = function_of(round(self.rounds * share)), function_of(self.rounds)
        return 1 - median(timeit.timeit(sides[0], number=1) / timeit.timeit(sides[1], number=1) for _ in range(200))

    @asynccontextmanager
    async def task(self) -> AsyncIterator[JobContext]:
        with scratch() as folder:
            write_files(folder, {"lib.py": (self.source(1), False), "gen.py": (GENERATOR.encode(), False)})
            flags = "--edit", "lib.py", "--call", "lib:total", "--make-input", "gen.py:make"
            async with initialised(folder, *flags) as context:
                yield context

    async def verdict(self, context: JobContext, share: float, trial: int) -> tuple[Verified, float]:
        began, candidate = time.monotonic(), {"lib.py": (self.source(share, trial), False)}
        result = await verify(context, candidate, context.prepared.task.baseline, trial)
        return result, time.monotonic() - began


def report(name: str, results: list[tuple[Verified, float]]) -> None:
    times = [seconds for _, seconds in results]
    print(
        f"{name}: {sum(result.outcome == 'better' for result, _ in results)} of {len(results)} promoted, "
        f"{sum(result.outcome in ('invalid', 'error') for result, _ in results)} failed; "
        f"median {median(times):.1f} s, at most {max(times):.1f}; "
        f"median {median(result.runs for result, _ in results):.0f} pairs; "
        f"median gain {median(result.gain.value for result, _ in results if result.gain):.1%}",
        flush=True,
    )


async def gains() -> None:
    heavy, light = Function(IMPORT), Function(0)
    async with heavy.task() as context:
        results, starts = [], []
        for trial in range(1, 4):
            results.append(await heavy.verdict(context, 0.5, trial))
            start = [sys.executable, "-c", heavy.source(1).decode()]
            starts.append(4 * timeit.timeit(lambda: subprocess.run(start, check=True), number=8))  # noqa: B023
    report("twice as fast, behind a slow import", results)
    ratio = median(seconds / whole for (_, seconds), whole in zip(results, starts, strict=True))
    print(f"  {ratio:.2f}× the {median(starts):.1f} s of 32 starts; the bare gain is {heavy.bare_gain(0.5):.1%}")
    async with light.task() as context:
        for name, share in (("10% faster", 0.9), ("3% faster", 0.97)):
            report(name, [await light.verdict(context, share, trial) for trial in range(1, 6)])


async def unchanged(busy: bool, count: int) -> None:
    function = Function(0)
    async with function.task() as context:
        with machine(busy):
            report("unchanged", [await function.verdict(context, 1, trial) for trial in range(1, count + 1)])


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["gains"]:
            anyio.run(gains)
        case ["quiet" | "busy" as load, *count]:
            anyio.run(unchanged, load == "busy", int(count[0]) if count else 100)
        case _:
            raise SystemExit(__doc__)
