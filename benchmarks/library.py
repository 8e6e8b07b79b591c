"""How long real verdicts and evaluations take on a Python library.

python -m benchmarks.library FOLDER COMMAND FILE FUNCTION [N [CHECKOUT]]

The champion has an idle loop before the last statement of FUNCTION in FILE, which the candidate takes out. The loop is
sized so that this gains 10%, 3% and 2% of COMMAND. Each gain gets N (5) verdicts. CHECKOUT is that of another release,
with its .venv, which gets one verdict on the largest, and as many evaluations.
"""

import ast
import json
import os
import subprocess
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from statistics import median

import anyio

from benchmarks.timings import initialised
from tasks.fs.folders import Files
from verifier.execution.job_context import JobContext
from verifier.jobs.baseline import verify_baseline
from verifier.jobs.evaluation import evaluate
from verifier.jobs.verdict import verify

GAINS = 0.1, 0.03, 0.02
_FIRST_GUESS = 2_000_000
_TO_SIZE = 6
"""Evaluations. Their median sizes the loop to within about a thirtieth."""


class Library:
    def __init__(self, context: JobContext, file: str, function: str) -> None:
        self._context, self._file, self._function = context, file, function

    def with_loop(self, loops: int) -> Files:
        files = self._context.prepared.task.baseline
        source = files[self._file][0].decode()
        found = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef)]
        last = next(node for node in found if node.name == self._function).body[-1]
        lines = source.splitlines(keepends=True)
        lines.insert(last.lineno - 1, f"{' ' * last.col_offset}for _ in range({loops}): pass\n")
        return {**files, self._file: ("".join(lines).encode(), False)}

    async def sizes(self) -> list[int]:
        results = [
            await evaluate(self._context, self.with_loop(1), self.with_loop(_FIRST_GUESS)) for _ in range(_TO_SIZE)
        ]
        gain = median(result.gain.value for result in results if result.gain)
        return [round(_FIRST_GUESS * (1 - gain) / gain * wanted / (1 - wanted)) for wanted in GAINS]

    async def report(self, sizes: list[int], verdicts: int) -> None:
        for wanted, loops in zip(GAINS, sizes, strict=False):
            for trial in range(1, verdicts + 1):
                began = time.monotonic()
                result = await verify(
                    self._context, self.with_loop(loops // 10**4 + trial), self.with_loop(loops), trial
                )
                found = f"{result.outcome}, gain {(result.gain and result.gain.value) or 0:.1%}, {result.runs} pairs"
                print(f"  {wanted:.0%}: {found}, {time.monotonic() - began:.1f} s {result.reason}", flush=True)
        for trial in range(5):
            began = time.monotonic()
            evaluated = await evaluate(self._context, self.with_loop(trial), self.with_loop(sizes[0]))
            assert evaluated.gain
            found = f"{evaluated.gain.value:.1%} ± {evaluated.gain.margin_of_error:.1%}, {evaluated.runs} pairs"
            print(f"  evaluate: {found}, {time.monotonic() - began:.1f} s", flush=True)


@asynccontextmanager
async def opened(folder: str, command: str, file: str, function: str) -> AsyncIterator[Library]:
    async with initialised(Path(folder).resolve(), "--edit", file, "--command", command) as context:
        baseline = await verify_baseline(context)
        print(f"baseline {baseline.score:.3f} s; {baseline.outlook}", flush=True)
        yield Library(context, file, function)


async def main(what: list[str], verdicts: str = "5", checkout: str = "") -> None:
    given = os.environ.get("LIBRARY_SIZES")
    async with opened(*what) as library:
        sizes = json.loads(given) if given else await library.sizes()
        await library.report(sizes, int(verdicts))
    if checkout:
        print(checkout, flush=True)
        env = os.environ | {"LIBRARY_SIZES": json.dumps(sizes[:1]), "PYTHONPATH": checkout}
        command = [f"{checkout}/.venv/bin/python", "-P", __file__, *what, "1"]
        await anyio.run_process(command, env=env, stdout=None, stderr=subprocess.STDOUT)


if __name__ == "__main__":
    if len(sys.argv) < 5:
        raise SystemExit(__doc__)
    anyio.run(lambda: main(sys.argv[1:5], *sys.argv[5:]))
