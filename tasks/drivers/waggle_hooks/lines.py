"""Notes which of the lines in $WAGGLE_ANALYSIS/wanted.json are run, and ends the command once all have been."""

from __future__ import annotations

import json
import os
import signal
import sys
import threading
from types import CodeType, FrameType
from typing import Any


def lines_of(code: CodeType) -> set[int]:
    import dis

    return {line for _, line in dis.findlinestarts(code) if line}


def _runnable(code: CodeType) -> set[int]:
    inner = (_runnable(each) for each in code.co_consts if isinstance(each, CodeType))
    return lines_of(code).union(*inner)


def to_be_run(source: bytes, name: str, changed: set[int]) -> set[int]:
    """Return the changed lines that hold code. One that has none, as within a long string, counts as its statement."""
    import ast

    runnable = _runnable(compile(source, name, "exec", dont_inherit=True))
    wanted, others = runnable & changed, changed - runnable
    for node in ast.walk(ast.parse(source)):
        is_a_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if isinstance(node, ast.stmt) and not (hasattr(node, "body") or hasattr(node, "cases") or is_a_docstring):
            lines = set(range(node.lineno, (node.end_lineno or node.lineno) + 1))
            if lines & others and lines.isdisjoint(wanted):
                wanted.update(sorted(lines & runnable)[:1])
    return wanted


def start() -> None:
    folder = os.environ["WAGGLE_ANALYSIS"]
    with open(os.path.join(folder, "wanted.json")) as file:
        changed: dict[str, list[int]] = json.load(file)
    root = os.environ["WAGGLE_ROOT"]
    # Each line is written at once, because a process may be killed, or end with os._exit.
    log = os.open(os.path.join(folder, "lines"), os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    wanted: dict[str, set[int]] = {}
    for name, lines in changed.items():
        with open(os.path.join(root, name), "rb") as source:
            wanted[name] = to_be_run(source.read(), name, set(lines))
    os.write(log, json.dumps({name: sorted(lines) for name, lines in wanted.items()}).encode() + b"\n")
    names = {os.path.realpath(os.path.join(root, name)): name for name in wanted}
    of_file: dict[str, str | None] = {}
    of_code: dict[tuple[str, CodeType], set[int]] = {}

    def on_call(frame: FrameType, event: str, argument: Any) -> Any:
        code = frame.f_code
        if code.co_filename not in of_file:
            of_file[code.co_filename] = names.get(os.path.realpath(code.co_filename))
        if (name := of_file[code.co_filename]) is None:
            return None
        if (name, code) not in of_code:
            of_code[name, code] = lines_of(code)
        return None if wanted[name].isdisjoint(of_code[name, code]) else on_line

    def on_line(frame: FrameType, event: str, argument: Any) -> Any:
        name = of_file[frame.f_code.co_filename] or ""
        if event == "line" and frame.f_lineno in wanted[name]:
            wanted[name].discard(frame.f_lineno)
            os.write(log, json.dumps([name, frame.f_lineno]).encode() + b"\n")
            # A pool would wait for ever for a worker that was killed.
            if not any(wanted.values()) and "multiprocessing" not in sys.modules:
                os.kill(os.getpid(), signal.SIGKILL)
        return on_line

    threading.settrace(on_call)
    sys.settrace(on_call)
