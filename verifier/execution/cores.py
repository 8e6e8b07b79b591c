"""Deals this machine's cores and memory out to the pairs that run in slices."""

import os
import re
import secrets
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

_pairs_on = Counter[int]()
"""How many pairs of this process are on each core. Two that meet on one only take longer."""
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def free_cores() -> int:
    return sum(not _pairs_on[core] for core in _cores())


@contextmanager
def a_core() -> Iterator[int]:
    fewest = min(_pairs_on[core] for core in _cores())
    core = secrets.choice([core for core in _cores() if _pairs_on[core] == fewest])
    _pairs_on[core] += 1
    try:
        yield core
    finally:
        _pairs_on[core] -= 1


def free_memory() -> int:
    """Return the bytes that new commands could use."""
    available = re.search(r"^MemAvailable: *(\d+)", Path("/proc/meminfo").read_text(), re.MULTILINE)
    limits = [1024 * int(available[1]) if available else 0]
    for path in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)


@cache
def can_see_threads() -> bool:
    """Return whether the kernel tells each thread's CPU time and children, which slices need. gVisor does not."""
    with suppress(OSError):
        Path("/proc/thread-self/children").read_text()
        return Path("/proc/thread-self/schedstat").read_text().split()[0] != "0"
    return False


def _cores() -> list[int]:
    """Return one of each physical core's hardware threads. Two pairs on one core would slow each other down."""
    return list({_siblings(core): core for core in sorted(os.sched_getaffinity(0))}.values())


@cache
def _siblings(core: int) -> str:
    with suppress(OSError):
        return Path(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list").read_text()
    return str(core)
