"""Shows a profiler which calls are timed, so that it can leave out imports, set-ups and the warm-up."""

from __future__ import annotations

import gc
import os
from collections.abc import Callable, Iterator
from time import monotonic
from typing import Any

_SECONDS = float(os.environ.get("WAGGLE_PROFILE_SECONDS", 0))
"""Set only under a profiler: for how long it would like to see this case at work."""


def marked(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return the function to call in place of this one, where the call is timed."""
    if not _SECONDS:
        return function
    with open(os.path.join(os.environ["WAGGLE_ANALYSIS"], "drivers"), "a") as file:
        print(os.getpid(), file=file)

    def timed_call(*arguments: Any, **keywords: Any) -> Any:
        return function(*arguments, **keywords)

    return timed_call


def more_rounds() -> Iterator[None]:
    """Yield for as long as a profiler wants more samples. A benchmark's own rounds are too short to give enough."""
    end = monotonic() + _SECONDS
    while _SECONDS and monotonic() < end:
        if gc.isenabled():
            gc.collect()  # The timed rounds begin in the same way.
        yield
