"""Measures what --archive and --shift-effort add for tuners: `python -m benchmarks.archive [SEED RUNS ARM...]`.

The task is Rastrigin's function of 8 knobs, shifted, with each pair of knobs mixed. It has about 10^8 local optima.
"""

import subprocess
import sys
from pathlib import Path

from tasks.fs.folders import scratch, write_files

KNOBS, EVALUATIONS = 8, 400
SPEC = """name = "rugged"
description = "Find the lowest point."
editable = "solve.sh"
[metric]
name = "height"
goal = "minimize"
[run]
command = ". ./solve.sh"
[judge]
command = "python score.py"
"""
SCORE = """import json, math, os
LOWEST = (1.3, -2.1, 0.4, 2.7, -0.9, -3.2, 1.8, -1.4)
def height(point):
    z = [x - lowest for x, lowest in zip(point, LOWEST, strict=True)]
    z = [each + 0.3 * z[index ^ 1] for index, each in enumerate(z)]
    return sum(each**2 + 10 * (1 - math.cos(2 * math.pi * each)) for each in z)
if __name__ == "__main__":
    print(json.dumps({"score": height(map(float, open(os.environ["WAGGLE_STDOUT"]).read().split()))}))
"""
SOLVE = (
    "".join(f"X{n}=4.0  # tune: -5.0..5.0\n" for n in range(KNOBS))
    + f"echo {' '.join(f'$X{n}' for n in range(KNOBS))}\n"
)
ARMS = {
    "neither": "",
    "archive": "--archive",
    "effort": "--shift-effort",
}


def main(folder: Path, seed: str = "4000", runs: str = "10", *names: str) -> None:
    files = {"task.toml": SPEC, "workspace/solve.sh": SOLVE, "judge/score.py": SCORE}
    write_files(folder / "rugged", {name: (text.encode(), False) for name, text in files.items()})
    arms = [f"--arm={name}={flags}" for name, flags in ARMS.items() if name in ("neither", *(names or ARMS))]
    limits = "--repeats", runs, "--seed", seed, "--max-evaluations", str(EVALUATIONS)
    subprocess.run([sys.executable, "-m", "waggle", "compare", "rugged", *arms, *limits], cwd=folder, check=True)


if __name__ == "__main__":
    with scratch() as place:
        main(place, *sys.argv[1:])
