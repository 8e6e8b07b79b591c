"""Measures what a repository's size costs: `python -m benchmarks.repository [FILES ...]`.

The figures are CPU time, and ratios to the first size. `init` includes the verification of its baseline, and all that
it starts. For `prove` they are those of Waggle's own process and of git: until the first pair, and for each other.
"""

import logging
import os
import subprocess
import sys
import time
from pathlib import Path

from tasks.fs.folders import scratch, write_files
from verifier.api import ACTIVITY
from waggle.cli import app
from waggle.git import git

SIZES = (1_000, 10_000, 100_000)
IN_A_FOLDER = 20
MOST_MODULES = 1_000
"""`init` refuses over 2,000 source files without --edit, so further folders hold only data."""
WARM_UP = 4
"""The first pairs also pay for choosing the way to time them."""
PAIRS = 16
FLAGS = ("--command", "python bench.py", "--check", "")
LIBRARY = "def total():\n    return sum([n % 7 for n in range(300_000)])\n"


class Enough(Exception):
    """Ends the proof, so that a busy machine measures as many pairs as a quiet one."""


def cpu_time() -> float:
    return time.process_time() + sum(os.times()[2:4])


def make_repository(root: Path, size: int) -> None:
    """Its uncommitted change does nothing, so `prove` goes on timing pairs."""
    files = {"lib.py": LIBRARY, "bench.py": "import lib\nprint(lib.total())\n"}
    for number in range(size):
        folder, place = divmod(number, IN_A_FOLDER)
        suffix = "py" if place == 0 and folder < MOST_MODULES else "txt"
        files[f"part{folder // 50}/folder{folder}/file{place}.{suffix}"] = f"X = {number}\n"
    write_files(root, {name: (text.encode(), False) for name, text in files.items()})
    author = "-c", "user.name=Waggle", "-c", "user.email=waggle@example.com", "-c", "gc.auto=0"
    for arguments in (("init",), ("add", "."), (*author, "commit", "--quiet", "-m", "Begin")):
        git(*arguments, cwd=root, plain=True)
    (root / "lib.py").write_text(f"{LIBRARY}UNUSED = 1\n")


def cost_of_init(root: Path) -> float:
    began = cpu_time()
    command = [sys.executable, "-m", "waggle", "init", str(root.with_name("task")), "--from", str(root), *FLAGS]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return cpu_time() - began


def costs_of_prove(root: Path) -> tuple[float, float]:
    began, ends = cpu_time(), list[float]()

    def note_a_pair(record: logging.LogRecord) -> bool:
        if record.getMessage().startswith("pair "):
            ends.append(cpu_time())
            if len(ends) == WARM_UP + PAIRS:
                raise Enough
        return True

    ACTIVITY.addFilter(note_a_pair)
    try:
        app(["prove", "--from", str(root), *FLAGS, "--within", "0.01%", "--time", "1h"], standalone_mode=False)
    except* Enough:
        pass
    else:
        del ends[-1]  # The proof has ended first, and its last pair includes the controls.
    ACTIVITY.removeFilter(note_a_pair)
    return ends[0] - began, (ends[-1] - ends[WARM_UP - 1]) / (len(ends) - WARM_UP)


def measure(size: int) -> dict[str, float]:
    with scratch() as folder:
        make_repository(folder / "project", size)
        setting_up, pair = costs_of_prove(folder / "project")
        return {"a pair": pair, "prove's set-up": setting_up, "init": cost_of_init(folder / "project")}


def main(sizes: list[int]) -> None:
    measure(IN_A_FOLDER)  # The first proof also pays for the imports.
    first: dict[str, float] = {}
    for size in sizes:
        costs = measure(size)
        first = first or costs
        shown = (f"{name} {cost:.3g} s ({cost / first[name]:.2f}×)" for name, cost in costs.items())
        print(f"{size:,} files: {', '.join(shown)}", flush=True)


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or list(SIZES))
