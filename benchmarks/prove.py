"""Sets `waggle prove` beside other tools on a busy machine: `python -m benchmarks.prove [N [M [WAGGLE]]]`.

A command of 300 ms is compared N (20) times with one that takes 5% longer, and half as often with one that does the
same work. In the first M (5) trials, hyperfine and pytest-benchmark get as long as Waggle has just taken. In every
other one of those, so does WAGGLE, the program of another release, but with Waggle's time limits. hyperfine must be on
the PATH.
"""

import json
import math
import subprocess
import sys
import time
import timeit
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median

from benchmarks.bundled import WAGGLE
from benchmarks.timings import machine
from tasks.fs.folders import scratch, write_files

COMMAND_SECONDS, SLOWER = 0.3, 0.05
TIME = {"5% slower": 30, "the same work": 60}
FILES = {
    "bench.py": "import work\nprint(work.spin())\n",
    "test_bench.py": "import work\ndef test_spin(benchmark):\n    benchmark(work.spin)\n",
}
WORK = "def spin():\n    x = 0\n    for i in range({}):\n        x += i * i % 7\n    return x > 0\n"


def project(folder: Path, loops: int) -> Path:
    write_files(
        folder, {name: (text.encode(), False) for name, text in {**FILES, "work.py": WORK.format(loops)}.items()}
    )
    return folder


def run(folder: Path, *command: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)


def sizes() -> dict[str, int]:
    """Return the loops of the base and of each head. The whole command, with Python's start, is 5% slower."""

    def seconds(loops: int) -> float:
        with scratch() as folder:
            project(folder, loops)
            return median(timeit.repeat(lambda: run(folder, sys.executable, "bench.py"), number=1, repeat=15))

    start = seconds(0)
    each = (seconds(5_000_000) - start) / 5_000_000
    base = round((COMMAND_SECONDS - start) / each)
    return {"base": base, "5% slower": base + round(SLOWER * COMMAND_SECONDS / each), "the same work": base + 1}


def commit_the_base(base: Path, head: Path) -> None:
    git = "git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com", f"--git-dir={head}/.git"
    for arguments in (("init",), ("add", "bench.py", "work.py"), ("commit", "-m", "base")):
        run(base, *git, "--work-tree=.", *arguments).check_returncode()
    run(base, *git, "config", "--unset", "core.worktree")


def waggle(program: object, head: Path, seconds: float) -> str:
    flags = "--command", "python bench.py", "--python", sys.executable, "--check", "true", "--time", seconds, "--json"
    done = run(head, program, "prove", *flags)
    return str(json.loads(done.stdout)["outcome"]) if done.stdout else f"refused: {done.stderr[-300:]}"


def hyperfine(base: Path, head: Path, runs: int) -> dict[str, str]:
    """hyperfine gives no verdict. Its "R ± s times faster" is read as one if that leaves out 1, or if R is over 2%."""
    commands = (f"{sys.executable} {side}/bench.py" for side in (base, head))
    run(base, "hyperfine", "-N", "--warmup", 1, "--runs", runs, "--export-json", "out.json", *commands)
    old, new = json.loads((base / "out.json").read_text())["results"]
    ratio = new["mean"] / old["mean"]
    spread = ratio * math.hypot(*(side["stddev"] / side["mean"] for side in (old, new)))
    bounds = {"hyperfine, by its ± s": spread, "hyperfine, by 2%": 0.02}
    return {name: _outcome(ratio, bound) for name, bound in bounds.items()}


def pytest_benchmark(base: Path, head: Path, runs: int) -> dict[str, str]:
    """These are the answers of `--benchmark-compare-fail=mean:2%` and `min:2%`, which know only regressions."""
    flags = f"--benchmark-min-rounds={runs}", "--benchmark-json=out.json"
    found = []
    for side in (base, head):
        run(side, sys.executable, "-m", "pytest", *flags).check_returncode()
        found.append(json.loads((side / "out.json").read_text())["benchmarks"][0]["stats"])
    old, new = found
    return {f"pytest-benchmark, {key}:2%": _outcome(max(new[key] / old[key], 1), 0.02) for key in ("mean", "min")}


def _outcome(ratio: float, bound: float) -> str:
    if abs(ratio - 1) <= bound:
        return "cannot_tell"
    return "slower" if ratio > 1 else "faster"


def main(trials: int = 20, with_others: int = 5, earlier: str = "") -> None:
    loops = sizes()
    found = defaultdict[tuple[str, str], list[tuple[str, float]]](list)

    def note(change: str, outcomes: dict[str, str], began: float) -> float:
        for tool, outcome in outcomes.items():
            found[tool, change].append((outcome, time.monotonic() - began))
        print(change, outcomes, f"{time.monotonic() - began:.0f} s", file=sys.stderr, flush=True)
        return time.monotonic()

    with machine(busy=True):
        for trial in range(trials):
            for change, limit in list(TIME.items())[: 2 if trial < trials / 2 else 1]:
                with scratch() as folder:
                    base, head = project(folder / "base", loops["base"]), project(folder / "head", loops[change])
                    commit_the_base(base, head)
                    began = time.monotonic()
                    now = note(change, {"waggle prove": waggle(WAGGLE, head, limit)}, began)
                    if trial >= with_others:
                        continue
                    a_pair = timeit.timeit(lambda: run(base, sys.executable, "bench.py"), number=2)  # noqa: B023
                    runs, now = math.ceil((now - began) / a_pair), time.monotonic()
                    for other in (hyperfine, pytest_benchmark):
                        now = note(change, other(base, head, runs), now)
                    if earlier and trial % 2:
                        note(change, {"the other release": waggle(earlier, head, limit)}, now)
    for (tool, change), results in sorted(found.items()):
        outcomes, seconds = zip(*results, strict=True)
        print(
            f"{tool:<28}{change:<15}{dict(Counter(outcomes))}, median {median(seconds):.0f} s, most {max(seconds):.0f}"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:3]), *sys.argv[3:])  # type: ignore[arg-type]
