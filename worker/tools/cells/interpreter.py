"""Runs Python cells in the sandbox, under the task's interpreter. Its arguments are the FIFOs to its host.

Each line that it reads is a cell's code, or the answer to a tool call. Each line that it writes is a tool call, or a
cell's result.
"""

from __future__ import annotations

import ast
import json
import os
import sys
import tempfile
import threading
import traceback
from types import SimpleNamespace
from typing import Any, TextIO

_SHOWN = 20_000
"""Bytes to keep from each end of what a cell printed."""


class Tools:
    """Gives a cell its `tools` object, whose methods send a tool call to the host and wait for the answer."""

    def __init__(self, incoming: TextIO, outgoing: TextIO) -> None:
        self._incoming, self._outgoing, self._lock = incoming, outgoing, threading.Lock()

    def __getattr__(self, name: str) -> Any:
        def call(**arguments: object) -> SimpleNamespace:
            with self._lock:
                print(json.dumps({"tool": name, "arguments": arguments}), file=self._outgoing, flush=True)
                answer = json.loads(self._incoming.readline())
            if not answer.pop("worked"):
                raise RuntimeError(answer["text"])
            return SimpleNamespace(**answer)

        return call


def run(code: str, names: dict[str, Any]) -> bool:
    """Run a cell, and print the value of its last expression. Return False if it raised an exception."""
    try:
        tree = ast.parse(code, "<cell>")
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        exec(compile(tree, "<cell>", "exec"), names)
        if isinstance(last, ast.Expr):
            value = eval(compile(ast.Expression(last.value), "<cell>", "eval"), names)
            if value is not None:
                print(repr(value))
    except BaseException as problem:
        sys.stdout.flush()
        cell_frames = problem.__traceback__.tb_next if problem.__traceback__ else None
        traceback.print_exception(type(problem), problem, cell_frames)
        return False
    return True


def main() -> None:
    sys.path[0] = ""
    sys.dont_write_bytecode = True  # Or a module that is edited twice in a second could come from a stale cache.
    with (
        open(sys.argv[1]) as incoming,
        open(sys.argv[2], "w") as outgoing,
        tempfile.TemporaryFile(buffering=0) as printed,
    ):
        for descriptor in (1, 2):
            os.dup2(printed.fileno(), descriptor)
        names = {"__name__": "__main__", "tools": Tools(incoming, outgoing)}
        for line in iter(incoming.readline, ""):
            printed.seek(0)
            printed.truncate()
            worked = run(json.loads(line)["code"], names)
            sys.stdout.flush()
            size = os.fstat(printed.fileno()).st_size
            text = os.pread(printed.fileno(), _SHOWN, 0) + os.pread(
                printed.fileno(), _SHOWN, max(size - _SHOWN, _SHOWN)
            )
            print(json.dumps({"printed": text.decode(errors="replace"), "worked": worked}), file=outgoing, flush=True)


if __name__ == "__main__":
    main()
