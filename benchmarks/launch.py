"""Measures what the sandbox adds to the launch of a command: `python -m benchmarks.launch`."""

import os
import subprocess
import time
from collections import defaultdict
from statistics import median, quantiles

import anyio

from tasks.fs.folders import scratch
from tasks.sandbox.environment import Environment
from tasks.sandbox.launcher.messages import Launch
from tasks.sandbox.launcher_pool import open_launcher
from tasks.sandbox.registry import find_sandbox
from tasks.spec.task_toml import Run

ROUNDS = 1000
COMMAND = "/bin/true"


async def main() -> None:
    found = [await find_sandbox(name) for name in ("landlock", "landlock+namespaces")]
    if not (sandboxes := [sandbox for sandbox in found if sandbox.confines]):
        raise SystemExit(f"there is no confinement to measure: {found[0].detail}")
    times: defaultdict[str, list[float]] = defaultdict(list)
    with scratch() as folder:
        unconfined = Launch(COMMAND, str(folder), {}, os.devnull, os.devnull, timeout=10, memory=2**30)
        launches = {"subprocess.run": None, "unconfined": unconfined}
        for sandbox in sandboxes:
            environment = Environment(Run(command=COMMAND), None, folder, sandbox)
            launches[sandbox.name] = environment.confine(unconfined, [folder])
        async with open_launcher() as launcher:
            for _ in range(ROUNDS):
                for name, launch in launches.items():
                    began = time.perf_counter()
                    if launch:
                        status = (await launcher.run(launch)).status
                    else:
                        status = subprocess.run(COMMAND, shell=True).returncode
                    times[name].append((time.perf_counter() - began) * 1000)
                    assert status == 0
    for name, taken in times.items():
        print(f"{name:<20} median {median(taken):.2f} ms, 99th percentile {quantiles(taken, n=100)[-1]:.2f} ms")
    for sandbox in sandboxes:
        ours, theirs = median(times[sandbox.name]), median(times["unconfined"])
        print(f"{sandbox.name} against unconfined: {ours - theirs:+.2f} ms, {ours / theirs:.2f}×")


if __name__ == "__main__":
    anyio.run(main)
