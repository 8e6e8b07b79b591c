"""Drives a Python function: `python -m waggle_calls MODULE:FUNCTION [--result-only]`.

It calls the function on each input, and hands over what it returns, together with the argument as the call left it.
Started by hand, it calls the function on the files in $WAGGLE_INPUT, and prints each call's time.
"""

from __future__ import annotations

import os
import sys
from inspect import iscoroutinefunction
from pickle import loads
from time import perf_counter_ns
from typing import Any

from . import channel
from .names import find
from .plain import NotPlain, write
from .profiled import marked


def main(name: str, with_argument: bool) -> None:
    # These are bound before the candidate is imported, so that replacing them in their modules does nothing.
    decode, encode, now = loads, write, perf_counter_ns
    ends = channel.Channel() if channel.is_open() else _ByHand()
    receive, hand_over, function = ends.receive, ends.hand_over, find(name)
    function = _awaited(function) if iscoroutinefunction(function) else function
    timed = marked(function)
    if isinstance(ends, _ByHand) and len(ends.names) == 1:
        function = timed
    ends.ready()
    while (data := receive()) is not None:
        began = now()
        argument = result = pieces = None  # Freeing the last call's values is the driver's work too.
        argument = decode(data)
        called = now()
        result = function(argument)
        returned = now()
        function = timed  # The first call of several only warms up.
        try:
            pieces = encode({"result": result, "argument": argument} if with_argument else {"result": result})
        except (NotPlain, RecursionError, ValueError) as problem:
            sys.exit(
                f"{name} returns, or leaves in its argument, what cannot be compared: {problem}. Time a small wrapper "
                "that turns it into numbers, text, arrays, lists or dicts, in a file that is not editable."
            )
        hand_over(pieces, now() - returned + called - began)


def _awaited(function: Any) -> Any:
    import asyncio

    run = asyncio.new_event_loop().run_until_complete
    return lambda argument: run(function(argument))


class _ByHand:
    def __init__(self) -> None:
        self._folder = os.environ["WAGGLE_INPUT"]
        self.names = sorted(os.listdir(self._folder))

    def ready(self) -> None:
        pass

    def receive(self) -> bytes | None:
        if not self.names:
            return None
        with open(os.path.join(self._folder, self.names[0]), "rb") as file:
            data = file.read()
        self._began = perf_counter_ns()
        return data

    def hand_over(self, pieces: list[Any], driver_nanoseconds: int) -> None:
        print(f"input {self.names.pop(0)}: {(perf_counter_ns() - self._began - driver_nanoseconds) / 1e6:.4f} ms")


if __name__ == "__main__":
    main(sys.argv[1], "--result-only" not in sys.argv[2:])
    if channel.is_open():
        os._exit(0)  # Nothing that happens from here on counts, and a large library is slow to shut down.
