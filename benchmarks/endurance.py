"""Measures pace and memory over a long run: `python -m benchmarks.endurance evaluations [N] | transcripts`.

With `evaluations`, 20 tuners make N (100,000) real evaluations. With `transcripts`, 20 model agents have a conversation
of 3 minutes in which every reply holds 20 KB of new text.
"""

import secrets
import sys
import time
from pathlib import Path

from benchmarks import trivial
from evidence_board.disk.run_folder import RunFolder
from evidence_board.fold.dispatch import fold
from evidence_board.state.board import digest
from tasks.fs.folders import scratch, walk


def sample(task: Path, out: Path, *flags: object) -> list[tuple[float, dict[str, int]]]:
    samples = []
    with trivial.running(task, out, *flags) as process:
        while process.poll() is None:
            samples.append((time.time(), trivial.memory(process.pid)))
            time.sleep(2)
    return samples


def show_memory(samples: list[tuple[float, dict[str, int]]], moment: float) -> str:
    sizes = min(samples, key=lambda each: abs(each[0] - moment))[1]
    return (
        f"{sum(sizes.values()) / 1e6:.0f} MB ({', '.join(f'{role} {size / 1e6:.0f}' for role, size in sizes.items())})"
    )


def evaluations(task: Path, out: Path, count: int) -> None:
    samples = sample(task, out, "--max-evaluations", count, "--time", "3h")
    times = trivial.evaluation_times(out)
    tenths = [times[len(times) * part // 10 : len(times) * (part + 1) // 10] for part in range(10)]
    for number, tenth in enumerate(tenths, start=1):
        rate, memory = trivial.rate(tenth), show_memory(samples, tenth[-1] - 2)
        print(f"tenth {number}: {rate:.1f} a second, {rate / trivial.rate(tenths[0]):.2f}×; {memory}")
    board = max((group.board for group in fold(RunFolder(out).events()).groups.values()), key=len)
    print(f"{len(times):,} evaluations. A digest of {len(board):,} entries has {len(digest(board)):,} characters.")


def transcripts(task: Path, out: Path) -> None:
    def script(_: bytes) -> trivial.Message:
        return {"content": secrets.token_hex(10_000), **trivial.call("read", path="solve.sh")}

    with trivial.scripted_model(script) as url:
        samples = sample(task, out, "--time", 180, *trivial.model_flags(url))
    written = sorted((status.st_mtime, status.st_size) for _, status in walk(out / "objects"))
    for part in range(1, 6):
        until = written[: len(written) * part // 5]
        print(f"{sum(size for _, size in until) / 1e6:.0f} MB of transcripts: {show_memory(samples, until[-1][0] - 2)}")


if __name__ == "__main__":
    with scratch() as folder:
        made = trivial.make_task(folder / "task", shell=True)
        if sys.argv[1:] == ["transcripts"]:
            transcripts(made, folder / "run")
        else:
            evaluations(made, folder / "run", int(sys.argv[2]) if sys.argv[2:] else 100_000)
