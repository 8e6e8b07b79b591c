"""Writes a case for timed calls: `python -m waggle_calls.make_inputs MODULE:GENERATOR COUNT`.

The generator takes a seed, and returns the function's argument, or bytes for a driver in another language.
"""

from __future__ import annotations

import hashlib
import os
import pickle
import random
import sys
from typing import Any, Callable  # noqa: UP035 - as in Python 3.9

from .names import find

_REPEATS_ALLOWED = 10


def make_inputs(generate: Callable[[int], Any], name: str, count: int, raw: bool = False) -> None:
    """Write `count` different inputs into $WAGGLE_INPUT."""
    seen: set[bytes] = set()
    for draw in range(count + _REPEATS_ALLOWED):
        # One seed says nothing of the next. NumPy's legacy generator takes no more than 32 bits.
        seed = int.from_bytes(hashlib.sha256(f"{os.environ['WAGGLE_SEED']}/{draw}".encode()).digest()[:4], "big")
        random.seed(seed)
        data = _as_bytes(generate(seed), name, raw)
        if (digest := hashlib.sha256(data).digest()) not in seen:
            with open(os.path.join(os.environ["WAGGLE_INPUT"], f"{len(seen):03}"), "wb") as file:
                file.write(data)
            seen.add(digest)
        if len(seen) == count:
            return
    sys.exit(
        f"{name} ignores its seed, or has too few inputs to give: {draw + 1} seeds gave {len(seen)} different. "
        "A cache would win on a repeated input, so draw each one from the seed, as with random.Random(seed)."
    )


def _as_bytes(value: Any, name: str, raw: bool) -> bytes:
    if raw:
        try:
            return value.encode() if isinstance(value, str) else memoryview(value).tobytes()
        except TypeError:
            sys.exit(f"{name} returns a {type(value).__name__}; for this driver, return bytes, text or an array.")
    try:
        return pickle.dumps(value, 5)
    except (pickle.PicklingError, TypeError, AttributeError) as problem:
        sys.exit(f"what {name} returns cannot be stored: {problem}. Return plain data, and build objects in a wrapper.")


if __name__ == "__main__":
    make_inputs(find(sys.argv[1]), sys.argv[1], int(sys.argv[2]), "--raw" in sys.argv[3:])
