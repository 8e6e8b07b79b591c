"""Scores a child run by its cost, and by how much of the baseline's gain it has lost."""

import json
import os
from pathlib import Path

PRICE_OF_LOSS = 10
"""Losing a tenth of the gain costs as much as the baseline's whole run, so no saving can pay for it."""


def answer(ours: Path, theirs: Path) -> dict[str, object]:
    if not ours.exists():
        return {"invalid": "no run was made"}
    run, baseline = json.loads(ours.read_bytes()), json.loads(theirs.read_bytes())
    if not run["cost_usd"]:
        return {"invalid": "the run cost nothing: no request fits --case-budget, or the model's --price is 0"}
    lost = max(1 - run["gain"] / baseline["gain"], 0) if baseline["gain"] > 0 else 0
    return {
        "score": run["cost_usd"] + PRICE_OF_LOSS * lost * baseline["cost_usd"],
        "metrics": {key: run[key] for key in ("gain", "cost_usd", "requests", "tokens")},
        "feedback": "; ".join(
            f"{whose} gained {each['gain']:.3%} for ${each['cost_usd']:.4f}, in {each['requests']} requests"
            for whose, each in (("the run", run), ("the baseline's", baseline))
        ),
    }


print(json.dumps(answer(*(Path(os.environ[name], "run.json") for name in ("WAGGLE_OUTPUT", "WAGGLE_BASELINE_OUTPUT")))))
