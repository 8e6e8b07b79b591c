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
    sandbox = await find_sandbox()
    if not sandbox.confines:
        raise SystemExit(f"there is no confinement to measure: {sandbox.detail}")
    times: defaultdict[str, list[float]] = defaultdict(list)
    with scratch() as folder:
        environment = Environment(Run(command=COMMAND), None, folder, sandbox)
        unconfined = Launch(COMMAND, str(folder), {}, os.devnull, os.devnull, timeout=10, memory=2**30)
        confined = environment.confine(unconfined, [folder])
        async with open_launcher() as launcher:
            for _ in range(ROUNDS):
                for name, launch in (("subprocess.run", None), ("unconfined", unconfined), ("confined", confined)):
                    began = time.perf_counter()
                    if launch:
                        status = (await launcher.run(launch)).status
                    else:
                        status = subprocess.run(COMMAND, shell=True).returncode
                    times[name].append((time.perf_counter() - began) * 1000)
                    assert status == 0
    for name, taken in times.items():
        print(f"{name:<15} median {median(taken):.2f} ms, 99th percentile {quantiles(taken, n=100)[-1]:.2f} ms")
    for name in ("unconfined", "subprocess.run"):
        ours, theirs = median(times["confined"]), median(times[name])
        print(f"confined against {name}: {ours - theirs:+.2f} ms, {ours / theirs:.2f}×")


if __name__ == "__main__":
    anyio.run(main)
