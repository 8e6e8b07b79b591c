"""Implements `waggle score-harness`, the judge of the task `harness`.

It replays one recorded run under the candidate's profile. Run folders store the judge's command line, so the command's
name and its answer must stay as they are.
"""

import json
import os
from pathlib import Path

import anyio

from evidence_board.events import Model
from tasks.errors import TaskError
from waggle.savings.replay import replay
from waggle.savings.traces import read_trace
from worker.harness.context import USUAL_PRICE
from worker.harness.profiles import load_profile
from worker.llm.prices import cost


def score_harness() -> None:
    case, output = Path(os.environ["WAGGLE_INPUT"]), Path(os.environ["WAGGLE_OUTPUT"])
    print(json.dumps(_answer(case, output / "harness.toml")))


def _answer(case: Path, file: Path) -> dict[str, object]:
    try:
        profile = load_profile(str(file))
    except TaskError as problem:
        return {"invalid": str(problem)}
    trace = case if (case / "events.jsonl").exists() else next(case.iterdir())
    bill = anyio.run(replay, read_trace(trace), profile, USUAL_PRICE)
    metrics = {"evidence": bill.evidence, "tokens": bill.tokens.total, "recalls": bill.recalls}
    return {"score": cost(Model("", price=USUAL_PRICE), bill.tokens), "metrics": metrics}
