"""What confinement adds to the launch of a command: `python -m benchmarks.launch`."""

import os
import subprocess
import time
from collections import defaultdict
from statistics import median, quantiles

import anyio

from tasks.environment import Environment
from tasks.files import scratch
from tasks.format import Run
from tasks.sandbox.client import open_sandbox, probe
from tasks.sandbox.messages import Launch

ROUNDS = 1000
COMMAND = "/bin/true"


async def main() -> None:
    offer = await probe()
    if offer.landlock_abi is None:
        raise SystemExit(f"there is no confinement to measure: {offer.detail}")
    times: defaultdict[str, list[float]] = defaultdict(list)
    with scratch() as folder:
        environment = Environment(Run(command=COMMAND), None, folder, offer.landlock_abi)
        unconfined = Launch(COMMAND, str(folder), {}, os.devnull, os.devnull, timeout=10, memory=2**30)
        confined = unconfined._replace(confinement=environment.confinement([folder]))
        async with open_sandbox() as sandbox:
            for _ in range(ROUNDS):
                for name, launch in (("subprocess.run", None), ("unconfined", unconfined), ("confined", confined)):
                    began = time.perf_counter()
                    status = (
                        (await sandbox.run(launch)).status if launch else subprocess.run(COMMAND, shell=True).returncode
                    )
                    times[name].append((time.perf_counter() - began) * 1000)
                    assert status == 0
    for name, taken in times.items():
        print(f"{name:<15} median {median(taken):.2f} ms, 99th percentile {quantiles(taken, n=100)[-1]:.2f} ms")
    for name in ("unconfined", "subprocess.run"):
        ours, theirs = median(times["confined"]), median(times[name])
        print(f"confined against {name}: {ours - theirs:+.2f} ms, {ours / theirs:.2f}×")


if __name__ == "__main__":
    anyio.run(main)
