"""Notes which lines of the changed functions a script runs."""

from __future__ import annotations

import os
from types import CodeType, FrameType
from typing import Any

from waggle_hooks.lines import lines_of, to_be_run

from .observation import ROOT


class Tracer:
    """`watched` has, for each file, the lines of the functions that the change touches."""

    def __init__(self, watched: dict[str, list[int]]) -> None:
        self._files = {ROOT + name: (number, set(lines)) for number, (name, lines) in enumerate(watched.items())}
        self._of_code: dict[int, tuple[CodeType, Any]] = {}
        """By the id of the code, whose own hash is slow. The code is held, so that the id stays its own."""
        self.reached: set[tuple[int, int]] = set()
        """Each line, after the number of its file."""

    def on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        code = frame.f_code
        try:
            return self._of_code[id(code)][1]
        except KeyError:
            return self._of_code.setdefault(id(code), (code, self._tracer_for(code)))[1]

    def _tracer_for(self, code: CodeType) -> Any:
        number, lines = self._files.get(os.path.realpath(code.co_filename), (0, set()))
        if code.co_name == "<module>" or lines.isdisjoint(lines_of(code)):
            return None
        add = self.reached.add

        def on_line(frame: FrameType, event: str, argument: Any) -> Any:
            add((number, frame.f_lineno or 0))
            return on_line

        return on_line


def runnable(changed: dict[str, list[int]]) -> dict[str, list[int]]:
    """Return those of the changed lines that hold code, by this interpreter's count."""
    found = {}
    for name, lines in changed.items():
        with open(ROOT + name, "rb") as file:
            found[name] = sorted(to_be_run(file.read(), name, set(lines)))
    return found
