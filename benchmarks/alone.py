"""Whether the interval of `waggle prove` agrees with a long timing of each side alone.

python -m benchmarks.alone FOLDER [SECONDS]

Each folder in FOLDER is a repository whose last commit is a change. Its timing.toml has a `command`, and may have a
`build`. For the long timing, the two commits run with no sandbox, in turn and in random order, for SECONDS (40).
"""

import json
import os
import random
import subprocess
import sys
import time
import tomllib
from pathlib import Path

from benchmarks.bundled import WAGGLE
from evidence_board.events import Gain
from tasks.fs.folders import scratch
from verifier import statistics
from verifier.statistics import Pair

_ENV = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


def seconds_of(command: str, folder: Path) -> float:
    began = time.monotonic()
    subprocess.run(command, shell=True, cwd=folder, env=_ENV, check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - began


def long_timing(
    repository: Path, command: str, build: str, seconds: float, revisions: tuple[str, str] = ("HEAD", "HEAD~1")
) -> tuple[Gain, int]:
    with scratch() as folder:
        head, base = sides = folder / "head", folder / "base"
        for side, revision in zip(sides, revisions, strict=True):
            seconds_of(f"git clone -q '{repository}' {side.name} && git -C {side.name} checkout -q {revision}", folder)
            seconds_of(f"{build or 'true'} && {command}", side)
        pairs, end = [], time.monotonic() + seconds
        while time.monotonic() < end:
            times = {side: seconds_of(command, side) for side in random.sample(sides, 2)}
            pairs.append(Pair(times[head], times[base]))
    return statistics.gain_or_difference(pairs, "minimize"), len(pairs)


def show(gain: Gain) -> str:
    return f"{gain.value:+.1%} ± {gain.margin_of_error:.1%}"


def main(folder: Path, seconds: float) -> None:
    for repository in sorted(file.parent for file in folder.resolve().glob("*/timing.toml")):
        timing = tomllib.loads((repository / "timing.toml").read_text())
        command, build = timing["command"], timing.get("build", "")
        flags = ["--command", command, "--check", "", "--allow-changed-output", "--time", "20s", "--json"]
        flags += ["--build", build] if build else []
        done = subprocess.run([WAGGLE, "prove", "HEAD~1..HEAD", *flags], cwd=repository, capture_output=True, text=True)
        if not (done.stdout and (rows := json.loads(done.stdout)["benchmarks"])):
            print(f"{repository.name}: no timing: {done.stdout[:300]} {done.stderr[-300:]}", flush=True)
            continue
        ours, (alone, pairs) = Gain(**rows[0]["gain"]), long_timing(repository, command, build, seconds)
        agrees = abs(ours.value - alone.value) <= ours.margin_of_error + alone.margin_of_error
        print(
            f"{repository.name}: {show(ours)} in {rows[0]['pairs']} pairs ({rows[0]['outcome']}, {rows[0]['timing']}); "
            f"alone {show(alone)} in {pairs}; {'they overlap' if agrees else 'APART'}",
            flush=True,
        )


if __name__ == "__main__":
    if not sys.argv[1:]:
        raise SystemExit(__doc__)
    main(Path(sys.argv[1]), float(sys.argv[2]) if sys.argv[2:] else 40)
