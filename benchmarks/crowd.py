"""Runs 1,000 model agents in 50 groups, with replies that take 20 s: `python -m benchmarks.crowd [SECONDS]`.

Of every five replies, three post, one edits and evaluates, and one runs a command that prints 8 KB. A post's delay runs
from the model's reply to its arrival at a client that follows the log.
"""

import random
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import quantiles

import anyio

from benchmarks import trivial
from evidence_board import events as ev
from evidence_board.disk.run_folder import RunFolder
from evidence_board.nats.connection import connect
from evidence_board.nats.log import open_log
from evidence_board.state.run_state import RunState
from tasks.fs.folders import scratch
from waggle.runs.locate import server_of

GROUPS, GROUP_SIZE, REPLY_SECONDS = 50, 20, 20


def script(_: bytes) -> trivial.Message:
    draw = random.random()
    if draw < 0.6:
        return trivial.call("post", kind="note", text=repr(time.time()))
    if draw < 0.8:
        solve = f"echo {random.randrange(10**6)} {random.randrange(10**6)}\n"
        return trivial.call("write", path="solve.sh", content=solve, then="evaluate")
    return trivial.call("bash", command=f"seq {(start := random.randrange(10**6, 10**7))} {start + 1000}")


async def observe(folder: RunFolder, pid: int) -> None:
    delays: list[float] = []
    turns: Counter[str] = Counter()
    sizes: list[dict[str, int]] = []

    def listen(_: RunState, event: ev.Event) -> None:
        if isinstance(event, ev.Posted):
            delays.append(time.time() - float(event.text))
        elif isinstance(event, ev.GrantSettled) and not event.error:
            turns[event.author] += 1

    while not (access := server_of(folder)) or not (opened := next(folder.events(), None)):
        await anyio.sleep(0.1)
    assert isinstance(opened, ev.Opened)
    async with connect(access) as connection, open_log(connection, opened.run, listen) as log:
        while not log.state.stopping:
            sizes.append(trivial.memory(pid))
            await anyio.sleep(1)
        counts, cuts = [turns[agent] for agent in log.state.agents], quantiles(delays, n=100)
        peak = max(sizes, key=lambda size: sum(size.values()))
        print(f"{len(counts)} agents took {min(counts)} to {max(counts)} turns each, {sum(counts):,} in all")
        print(f"{len(delays):,} posts: median {cuts[49]:.3f} s, p99 {cuts[98]:.3f} s, most {max(delays):.3f} s")
        print(
            f"peak memory {sum(peak.values()) / 1e6:.0f} MB:", {role: round(size / 1e6) for role, size in peak.items()}
        )


def main(folder: Path, seconds: int) -> None:
    task = trivial.make_task(folder / "task", shell=True)
    swarm = ("--groups", GROUPS, "--group-size", GROUP_SIZE, "--time", seconds)
    with (
        trivial.scripted_model(script, REPLY_SECONDS) as url,
        trivial.running(task, folder / "run", *swarm, *trivial.model_flags(url)) as process,
    ):
        anyio.run(observe, RunFolder(folder / "run"), process.pid)


if __name__ == "__main__":
    with scratch() as place:
        main(place, int(sys.argv[1]) if sys.argv[1:] else 240)
