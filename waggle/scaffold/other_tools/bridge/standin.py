"""Defines the stand-in that an evaluator imports in place of the program.

The evaluator may import it in any process, so all state is in one folder.

While recording, it passes each call on to the baseline and notes it. Otherwise it answers from what the candidate
returned for those calls, and no code of the candidate's is in the process.
"""

from __future__ import annotations

import importlib.util
import inspect
import json
import os
import random
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .values import Given, decode, encode

_DELAY, _DELAYED_CALLS = 0.1, 10
_CODEBASE = "<the program's folder>"


def load_program(path: Path) -> Any:
    sys.path.insert(0, str(path.parent))
    spec = importlib.util.spec_from_file_location("program", path)
    assert spec and spec.loader
    module = sys.modules["program"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def perform(program: Any, call: dict[str, Any], codebase: Path) -> dict[str, Any]:
    """Make one recorded call of the program, and return what came of it. Paths among its arguments are in `codebase`.

    A call without `arguments` reads a constant.
    """
    try:
        value = getattr(program, call["name"])
        if "arguments" in call:
            arguments = json.dumps(call["arguments"]).replace(_CODEBASE, _quoted(codebase))
            positional, named = decode(json.loads(arguments))
            value = value(*positional, **named)
            if json.dumps(encode((positional, named))) != arguments:
                return {"returned": encode(value), "changed_arguments": True}
        return {"returned": encode(value)}
    except Exception as problem:
        return {"raised": f"{type(problem).__name__}: {problem}"[:2000]}


def _quoted(path: object) -> str:
    return json.dumps(str(path))[1:-1]


class StandIn:
    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        self._orders = json.loads((self._folder / "orders.json").read_text())
        self._baseline: Any = None
        self._given: Given = {}
        self._answers: dict[str, list[tuple[int, dict[str, Any]]]] = {}
        self._used = set(map(int, read_notes(self._folder, "used")))
        if "baseline" in self._orders:
            with _own_randomness():
                self._baseline = load_program(Path(self._orders["baseline"]))
        for index, (call, answer) in enumerate(zip(self._orders["calls"], self._orders["answers"])):  # noqa: B905
            if index not in self._used:
                self._answers.setdefault(json.dumps(call), []).append((index, answer))

    def attribute(self, name: str) -> Any:
        """Return what the evaluator gets as this attribute of the program. It serves as a module's `__getattr__`."""
        if self._baseline is None:
            known = {call["name"]: "arguments" in call for call in self._orders["calls"]}
            if name not in known:
                raise AttributeError(name)
            is_function = known[name]
        else:
            if name.startswith("__"):
                raise AttributeError(name)
            value = getattr(self._baseline, name)
            is_function = callable(value)
            if inspect.isclass(value):
                self._note("unfit", f"it uses the program's class {name}")
        if not is_function:
            return self._answer({"name": name})

        def function(*positional: Any, **named: Any) -> Any:
            try:
                text = json.dumps(encode((positional, named), self._given))
            except TypeError as problem:
                self._note("unfit", f"in the arguments of {name}, {problem}")
                raise
            if _quoted(self._orders["own"]) in text:
                self._note("unfit", f"it gives {name} the path of a file of its own")
            arguments = json.loads(text.replace(_quoted(self._folder / "codebase"), _CODEBASE))
            return self._answer({"name": name, "arguments": arguments})

        return function

    def _answer(self, call: dict[str, Any]) -> Any:
        answer = self._replay(call) if self._baseline is None else self._record(call)
        if "raised" in answer:
            raise RuntimeError(answer["raised"])
        try:
            return decode(answer["returned"], self._orders.get("nudged", False), self._given)
        except TypeError as problem:
            self._note("unfit", f"{call['name']}: {problem}")
            raise

    def _record(self, call: dict[str, Any]) -> dict[str, Any]:
        with _own_randomness():
            answer = perform(self._baseline, call, self._folder / "codebase")
        if "raised" in answer or "changed_arguments" in answer:
            self._note("unfit", f"{call['name']}: {answer.get('raised', 'it changes its arguments')}")
        self._note("tape", [call, answer])
        return answer

    def _replay(self, call: dict[str, Any]) -> dict[str, Any]:
        if not (waiting := self._answers.get(json.dumps(call))):
            self._note("unfit", f"its calls of {call['name']} depend on earlier answers, or on chance")
            raise RuntimeError("this call was not foreseen")
        index, answer = waiting.pop(0)
        self._note("used", index)
        # Calls are delayed all along the tape, because only a late stage may time them.
        if self._orders.get("delayed") and (index < _DELAYED_CALLS or self._is_spread(index)):
            time.sleep(_DELAY)
        return answer

    def _is_spread(self, index: int) -> bool:
        from_the_end = len(self._orders["calls"]) - index
        return from_the_end <= _DELAYED_CALLS or index % (len(self._orders["calls"]) // _DELAYED_CALLS + 1) == 0

    def _note(self, name: str, value: object) -> None:
        _note(self._folder, name, value)


def _note(folder: Path, name: str, value: object) -> None:
    with open(folder / name, "a") as file:
        file.write(json.dumps(value) + "\n")


def read_notes(folder: Path, name: str) -> list[Any]:
    return [json.loads(line) for line in (folder / name).read_text().splitlines()] if (folder / name).exists() else []


def watch_for_reading(folder: str, program: str) -> None:
    """Note it if the evaluator reads the program's source. It would see the stand-in's, and so check nothing."""

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and str(arguments[0]) == program and "importlib" not in sys._getframe(1).f_code.co_filename:
            _note(Path(folder), "unfit", "it reads the program's source")

    sys.addaudithook(hear)


@contextmanager
def _own_randomness() -> Iterator[None]:
    """Keep the block's random draws from changing the evaluator's.

    The evaluator must draw the same numbers later, when the program is not in its process.
    """
    modules: list[Any] = [random]
    if "numpy" in sys.modules:
        modules.append(sys.modules["numpy"].random)
    states = [module.getstate() if module is random else module.get_state() for module in modules]
    for module in modules:
        module.seed(int.from_bytes(os.urandom(4), "big"))
    try:
        yield
    finally:
        for module, state in zip(modules, states):  # noqa: B905 - the task's Python may be older than 3.10
            if module is random:
                module.setstate(state)
            else:
                module.set_state(state)
