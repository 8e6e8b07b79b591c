"""Measures what untouched files cost a job: `python -m benchmarks.workspace`.

It runs the trivial task alone, and with 200 MB beside it in 5,000 files. Stored bytes are those of the run folder,
which holds the server's store too, beyond those of a run of 4 evaluations.
"""

import os
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

from benchmarks import trivial
from tasks.fs.folders import scratch, write_files

ROUNDS = 3
EVALUATIONS = 600
FILES, FILE_SIZE = 5000, 40_000


def stored(out: Path) -> int:
    total = 0
    for folder, _, names in os.walk(out):
        for name in set(names) - {"report.html"}:
            with suppress(FileNotFoundError):
                total += os.lstat(f"{folder}/{name}").st_size
    return total


def measure(task: Path, evaluations: int) -> tuple[float, int, float]:
    """Return the evaluations a second, the bytes stored, and the seconds until the first evaluation."""
    with scratch() as folder:
        began = time.time()
        with trivial.running(task, folder / "run", "--max-evaluations", evaluations):
            pass
        times = trivial.evaluation_times(folder / "run")
        return trivial.rate(times[len(times) // 4 :]), stored(folder / "run"), times[0] - began


def main(folder: Path) -> None:
    small, large = trivial.make_task(folder / "small"), trivial.make_task(folder / "large")
    write_files(large, {f"workspace/{n % 100}/{n}": (os.urandom(FILE_SIZE), False) for n in range(FILES)})
    fixed = {task: measure(task, 4)[1] for task in (small, large)}
    rounds = [{task: measure(task, EVALUATIONS) for task in fixed} for _ in range(ROUNDS)]
    for task in fixed:
        rate, size, first = (median(each[task][index] for each in rounds) for index in range(3))
        ratio = median(each[task][0] / each[small][0] for each in rounds)
        each_job = (size - fixed[task]) / (EVALUATIONS - 4)
        print(
            f"{task.name}: {rate:.1f} evaluations a second, {ratio:.2f}×; {each_job:,.0f} bytes stored for each, and "
            f"{fixed[task] / 1e6:.0f} MB once; the first after {first:.1f} s"
        )


if __name__ == "__main__":
    with scratch() as place:
        main(place)
