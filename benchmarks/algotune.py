"""Gives verdicts on solvers that a model wrote for AlgoTune, beside a bare timing of each.

python -m benchmarks.algotune CHECKOUT [MODEL [TASK...]]

CHECKOUT is a copy of oripress/AlgoTune, and MODEL a folder of its results/. It takes about 25 minutes.
"""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import anyio

from benchmarks.timings import initialised
from tasks.fs.folders import Files, scratch, write_files
from verifier.execution.job_context import JobContext
from verifier.execution.run import input_of
from verifier.jobs.verdict import verify
from verifier.scoring.score import baseline_score

TASKS = """
    affine_transform_2d cholesky_factorization convolve_1d eigenvalues_real elementwise_integration fft_convolution
    ks_test_2samp lqr lti_simulation matrix_exponential psd_cone_projection toeplitz_solver
""".split()  # noqa: SIM905
PROCESSES = 5
MOST_SECONDS = 180

# Only `solve` is on this clock, after one call to warm up. The solvers run unconfined here.
_BARE = """
import pathlib, pickle, sys, time
from solver import Solver
solve, seconds = Solver().solve, []
for file in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    problem = pickle.loads(file.read_bytes())
    began = time.perf_counter()
    result = solve(problem)
    seconds.append(time.perf_counter() - began)
    del result
print(sum(seconds[1:]) / len(seconds[1:]))
"""


async def bare_times(context: JobContext, solver: Files) -> tuple[float, float]:
    """Return the median time of a call of the solver and of the reference, from processes that take turns."""
    inputs = await input_of(context, context.cases("hidden")[0])

    def seconds(files: Files) -> float:
        with scratch() as folder:
            write_files(folder, files)
            return float(subprocess.check_output([sys.executable, "-c", _BARE, inputs], cwd=folder).split()[-1])

    pairs = [(seconds(solver), seconds(context.prepared.task.baseline)) for _ in range(PROCESSES)]
    return median(ours for ours, _ in pairs), median(theirs for _, theirs in pairs)


async def row(checkout: Path, model: str, name: str) -> str:
    solver = {"solver.py": ((checkout / "results" / model / name / "solver.py").read_bytes(), False)}
    async with initialised(checkout / "AlgoTuneTasks" / name) as context:
        began, result = time.monotonic(), None
        with anyio.move_on_after(MOST_SECONDS):
            result = await verify(context, solver, context.prepared.task.baseline, trial=1)
        took = time.monotonic() - began
        if result and not result.score:
            return f"{result.outcome}: {result.reason[-300:]!r}"
        ours, theirs = await bare_times(context, solver)
        baseline = await baseline_score(context, "hidden")
    bare = f"{theirs * 1000:.0f} ms | {theirs / ours:.2f}× | {baseline.metrics['driver'] / baseline.value:.0%}"
    if not (result and result.score and result.reference):
        return f"{bare} | undecided | | {took:.0f} s"
    return f"{bare} | `{result.outcome}` | {result.reference / result.score:.2f}× | {took:.0f} s, {result.runs} pairs"


async def main(checkout: str, model: str, names: list[str]) -> None:
    print("| Task | Reference | Bare speed-up | Driver's share | Verdict | Its speed-up | It took |")
    for name in names or TASKS:
        try:
            print(f"| `{name}` | {await row(Path(checkout), model, name)} |", flush=True)
        except* RuntimeError as problems:
            print(f"| `{name}` | no task: {problems.exceptions[0]!r} |", flush=True)


if __name__ == "__main__":
    if not sys.argv[1:]:
        raise SystemExit(__doc__)
    anyio.run(main, sys.argv[1], "".join(sys.argv[2:3]) or "o4-mini", sys.argv[3:])
