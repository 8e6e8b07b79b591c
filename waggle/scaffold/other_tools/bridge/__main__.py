"""Provides the task's commands, which are run as `python -m waggle_bridge STEP`.

If the evaluator can be kept apart from the candidate, `record` notes which calls it makes of the baseline, `call` makes
them of the candidate in the sandbox, and `judge` hands the evaluator their results. Otherwise `evaluate` runs both in
the sandbox, and `relay` is the judge. `waggle init` tries both ways, and chooses.
"""

from __future__ import annotations

import json
import os
import random
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import standin
from .evaluators import Answer, evaluate

HERE = Path(__file__).resolve().parent
EXAMPLE = HERE.parent / "original"
SETTINGS = json.loads((HERE / "settings.json").read_text())
_IMPORT = f"import sys\nsys.path.append({str(HERE.parent)!r})\nfrom {HERE.name} import standin\n"


def with_stand_in(orders: dict[str, Any]) -> tuple[Answer, list[Any], list[str]]:
    """Run the evaluator on a stand-in for the program.

    Return its answer, the calls that were recorded, and any reasons why it cannot be kept apart from the program.
    """
    seed = int(os.environ["WAGGLE_SEED"]) % 2**32 if SETTINGS["seeded"] else 0
    random.seed(seed)
    with suppress(ImportError):
        import numpy

        numpy.random.seed(seed)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        program = folder / "codebase" / SETTINGS["program"]
        program.parent.mkdir(parents=True)
        for path in SETTINGS["fixed"]:
            (folder / "codebase" / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / "codebase" / path).symlink_to(EXAMPLE / SETTINGS["seed"] / path)
        program.write_text(f"{_IMPORT}__getattr__ = standin.StandIn({name!r}).attribute\n")
        (folder / "orders.json").write_text(json.dumps({"calls": [], "answers": [], "own": str(EXAMPLE), **orders}))
        if "baseline" in orders:
            (folder / "sitecustomize.py").write_text(f"{_IMPORT}standin.watch_for_reading({name!r}, {str(program)!r})")
            os.environ["PYTHONPATH"] = f"{name}:{os.environ.get('PYTHONPATH', '')}"
            standin.watch_for_reading(name, str(program))
        os.chdir(EXAMPLE)
        try:
            answer = evaluate({**SETTINGS, "every_stage": orders.get("every_stage")}, EXAMPLE, folder / "codebase")
        except Exception as problem:
            # The tools, too, hold an evaluator's exception against the program whose answers caused it.
            answer = {"invalid": f"{type(problem).__name__}: {problem}"}
        return answer, standin.read_notes(folder, "tape"), standin.read_notes(folder, "unfit")


def record() -> Answer:
    """Run the evaluator on the baseline, and write down its calls as the case's input."""
    answer, tape, unfit = with_stand_in({"baseline": str(EXAMPLE / SETTINGS["baseline"]), "every_stage": True})
    _place("INPUT", "calls.json").write_text(json.dumps([call for call, _ in tape]))
    return {**answer, "answers": [result for _, result in tape], "unfit": unfit}


def call() -> Answer:
    """Make the recorded calls of the candidate, and write its answers to the output folder."""
    program = standin.load_program(HERE.parent / SETTINGS["program"])
    answers = [standin.perform(program, each, HERE.parent) for each in _calls()]
    _place("OUTPUT", "answers.json").write_text(json.dumps(answers))
    return {"calls": len(answers)}


def judge(**orders: bool) -> Answer:
    """Run the evaluator on the candidate's written answers, without any of the candidate's code."""
    calls, answers = _calls(), _written("answers.json")
    if not isinstance(answers, list) or len(answers) != len(calls):
        return {"invalid": "the program did not answer the evaluator's calls"}
    answer, _, unfit = with_stand_in({"calls": calls, "answers": answers, **orders})
    if unfit:
        return {"invalid": f"the evaluator cannot be kept apart from this program: {unfit[0]}", "unfit": unfit}
    raised = next((each["raised"] for each in answers if isinstance(each, dict) and "raised" in each), None)
    return {"invalid": f"{answer['invalid']}\n{raised}"} if raised and "invalid" in answer else answer


def together() -> Answer:
    """Run the evaluator and the candidate in one process, and write the evaluator's answer to the output folder."""
    os.chdir(EXAMPLE)
    answer = evaluate(SETTINGS, EXAMPLE, HERE.parent)
    _place("OUTPUT", "answer.json").write_text(json.dumps(answer))
    return answer


def relay() -> Answer:
    """Pass on, as the judge's answer, what `together` wrote."""
    answer = _written("answer.json")
    return answer if isinstance(answer, dict) else {"invalid": "the evaluator did not finish"}


def _place(side: str, name: str) -> Path:
    return Path(os.environ[f"WAGGLE_{side}"], name)


def _calls() -> list[Any]:
    file = _place("INPUT", "calls.json") if SETTINGS["seeded"] else HERE / "calls.json"
    return list(json.loads(file.read_text()))


def _written(name: str) -> Any:
    try:
        return json.loads(_place("OUTPUT", name).read_text())
    except (OSError, ValueError, RecursionError):
        return None


if __name__ == "__main__":
    steps: dict[str, Any] = {"record": record, "call": call, "judge": judge, "evaluate": together, "relay": relay}
    print("\n" + json.dumps(steps[sys.argv[1]](**dict.fromkeys(sys.argv[2:], True))))
