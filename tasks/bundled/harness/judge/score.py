"""Replays one recorded run through the candidate's profile, which is data, with Waggle's own harness."""

import json
import os
from pathlib import Path

import anyio

from evidence_board.events import Model
from tasks.errors import TaskError
from waggle.experiments.replay import replay
from waggle.experiments.traces import read_trace
from worker.harness.context import USUAL_PRICE
from worker.harness.profiles import load_profile
from worker.prices import cost


def answer(case: Path, file: Path) -> dict[str, object]:
    try:
        profile = load_profile(str(file))
    except TaskError as problem:
        return {"invalid": str(problem)}
    trace = case if (case / "events.jsonl").exists() else next(case.iterdir())
    bill = anyio.run(replay, read_trace(trace), profile, USUAL_PRICE)
    metrics = {"evidence": bill.evidence, "tokens": bill.tokens.total, "recalls": bill.recalls}
    return {"score": cost(Model("", price=USUAL_PRICE), bill.tokens), "metrics": metrics}


print(json.dumps(answer(Path(os.environ["WAGGLE_INPUT"]), Path(os.environ["WAGGLE_OUTPUT"], "harness.toml"))))
