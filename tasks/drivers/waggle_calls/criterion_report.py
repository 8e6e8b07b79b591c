"""Judges a Criterion benchmark, which runs for a fixed time: it reads the report, and checks it by our clock."""

from __future__ import annotations

import json
import os
from pathlib import Path


def judge(output: Path, wall_time: float) -> dict[str, object]:
    try:
        (file,) = output.glob("**/new/sample.json")
        sample = json.loads(file.read_bytes())
        seconds, iterations = sum(sample["times"]) / 1e9, sum(sample["iters"])
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        return {"invalid": "Criterion did not write exactly one report that can be read"}
    if not (0 < seconds <= wall_time and iterations >= 1):
        return {"invalid": f"the report claims {seconds:.3g} s of work, and the whole process took {wall_time:.3g} s"}
    return {"score": seconds / iterations, "metrics": {"reported_share": seconds / wall_time}}


if __name__ == "__main__":
    print(json.dumps(judge(Path(os.environ["WAGGLE_OUTPUT"]), float(os.environ["WAGGLE_WALL_TIME"]))))
