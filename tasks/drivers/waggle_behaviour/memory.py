"""Measures whether calls on ever new inputs keep ever more memory."""

from __future__ import annotations

import gc
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

_FIRST = 300
_LEAST_RATE = 0.5
"""A cache keeps at least an object a call. Anything else that grows, such as a free list, grows far more slowly."""


def kept(call: Callable[[int], Any], calls: int, seconds: float) -> tuple[int, float]:
    """Return how many calls were made, and how many objects each has kept, or 0.0 if the growth levels off."""
    gc.unfreeze()
    bounded = [each for each in gc.get_objects() if _is_a_bounded_cache(each)]
    gc.freeze()

    def blocks_after(numbers: range) -> int:
        for number in numbers:
            with suppress(Exception):
                call(number)
        for cache in bounded:
            cache.cache_clear()
        gc.collect()
        return sys.getallocatedblocks()

    began, start = time.process_time(), blocks_after(range(_FIRST // 10))
    made, first_rate = _FIRST, (blocks_after(range(_FIRST, 2 * _FIRST)) - start) / _FIRST
    rate = first_rate
    while rate >= max(_LEAST_RATE, 0.7 * first_rate):
        if made >= calls or time.process_time() - began > seconds / 2:
            return made, round(rate, 1)
        rate = (blocks_after(range(_FIRST + made, _FIRST + 2 * made)) - start) / (2 * made)
        made *= 2
    return made, 0.0


def _is_a_bounded_cache(value: Any) -> bool:
    return type(value).__name__ == "_lru_cache_wrapper" and value.cache_info().maxsize is not None
