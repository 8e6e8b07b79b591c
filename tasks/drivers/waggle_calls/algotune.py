"""Runs the trusted parts of an AlgoTune task, which is `reference.py` in the current folder.

python -m waggle_calls.algotune size GUESS      prints the size at which the reference takes about 100 ms
python -m waggle_calls.algotune cases N COUNT   writes a case of COUNT problems of size N
python -m waggle_calls.algotune judge           asks `is_solution` about each result
"""

from __future__ import annotations

import json
import math
import os
import pickle
import sys
import time
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from .make_inputs import make_inputs
from .plain_reader import read

_SECONDS, _NEAR = 0.1, 1.4
_MOST_TRIES = 40


class Task:
    """A stand-in for AlgoTune's base class, which brings its whole harness with it."""

    def __init__(self, *_: Any, **__: Any) -> None:
        pass


def _load() -> Any:
    registered: list[Any] = []

    def register(kind: Any) -> Any:
        registered.append(kind)
        return kind

    base = ModuleType("AlgoTuneTasks.base")
    vars(base).update(Task=Task, register_task=lambda name: register)
    sys.modules.update({"AlgoTuneTasks": ModuleType("AlgoTuneTasks"), base.__name__: base})
    import_module("reference")
    return registered[0]()


def _size(task: Any, size: int) -> int:
    def seconds(seed: int) -> float:
        problem, began = task.generate_problem(size, random_seed=seed), time.perf_counter()
        task.solve(problem)
        return time.perf_counter() - began

    tried: dict[int, float] = {}
    while size not in tried and len(tried) < _MOST_TRIES:
        tried[size] = math.log(sorted(map(seconds, (1, 2, 3)))[1] / _SECONDS)
        if abs(tried[size]) < math.log(_NEAR):
            break
        small = max((each for each, excess in tried.items() if excess < 0), default=0)
        large = min((each for each, excess in tried.items() if excess > 0), default=0)
        if small and large:
            size = round(math.sqrt(small * large))
        else:
            size = math.ceil(small * (4 if tried[small] < -5 else 1.5)) if small else max(int(large / 1.5), 1)
    return min(tried, key=lambda each: abs(tried[each]))


def _fault(task: Any) -> str | None:
    for file in sorted(Path(os.environ["WAGGLE_INPUT"]).iterdir()):
        problem = pickle.loads(file.read_bytes())  # The generator wrote this, and no candidate can reach it.
        try:
            if not task.is_solution(problem, read(Path(os.environ["WAGGLE_OUTPUT"], file.name).read_bytes())["result"]):
                return f"is_solution rejects the result for input {file.name}"
        except Exception as error:  # `is_solution` may fail in any way on a result of the wrong shape.
            return f"is_solution fails on the result for input {file.name}: {error!r:.300}"
    return None


def main(step: str, *numbers: int) -> None:
    task = _load()
    if step == "size":
        print(_size(task, *numbers))
    elif step == "cases":
        make_inputs(
            lambda seed: task.generate_problem(numbers[0], random_seed=seed // 2), "generate_problem", numbers[1]
        )
    else:
        print(json.dumps({"invalid": _fault(task)}))


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
