"""Profiles Python with py-spy, which also sees native code, or else with a timer in the process itself."""

import os
import re
import shutil
import sysconfig
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import dropwhile

from tasks.profilers.base import HOOKS, PROFILED, Profiler, Stack, Stacks, in_whole_samples, read_folded
from tasks.profilers.watched_python import (
    Placed,
    at_work,
    beside_the_lines,
    collections,
    read_watched,
    unseen_waits,
    without,
)

_RATE, _NATIVE_RATE = 300, 100
"""Samples a second."""
_PROCESS = re.compile(r'.*process (\d+):"')
_COLLECTOR = re.compile(r"gc_collect|_PyGC_Collect")


class PySpy(Profiler):
    """Unwinding native frames is so slow that py-spy falls behind, and then counts deep stacks many times over.

    So the shares of Python's lines come from runs without them, and other runs only divide up each line's share.
    Only those others stop the process for each sample, which wakes the threads that wait.
    """

    name = "py-spy"
    cure = "py-spy needs the sandbox's namespaces; see `waggle doctor`"
    needs_debug_info = True
    sees_waiting = True

    def __init__(self, native: bool = False) -> None:
        self._options = f"--native --rate {_NATIVE_RATE}" if native else f"--nonblocking --rate {_RATE}"
        self._hook = "wait" if native else "watcher"
        self.for_native_frames = None if native else PySpy(native=True)

    def program(self) -> str | None:
        return shutil.which("py-spy", path=f"{sysconfig.get_path('scripts')}:{os.environ.get('PATH', '')}")

    def command(self) -> str:
        options = f"--subprocesses {self._options} --full-filenames --format raw"
        return (
            f'WAGGLE_HOOK={self._hook} PYTHONPATH="{HOOKS}:$PYTHONPATH" '
            f'"$WAGGLE_PROFILER" record {options} --output "$WAGGLE_ANALYSIS/py.stacks" '
            f'-- python -I -S "{HOOKS}/outlast.py" {PROFILED}'
        )

    def read_run(self, files: Mapping[str, str], counts_waiting: bool) -> Stacks:
        watched = read_watched(files)
        stacks = at_work(watched, _mended(list(_by_process(files.get("py.stacks", "")))))
        if not self.for_native_frames:
            return Counter({s: n for s, n in stacks.items() if not any(_COLLECTOR.match(each.function) for each in s)})
        if not stacks:  # py-spy has failed, and what the watcher saw is no profile.
            return stacks
        lines = without(stacks, collections(watched, _RATE) + unseen_waits(watched, _RATE))
        return lines + beside_the_lines(watched, _RATE, counts_waiting)


def _by_process(text: str) -> Iterator[tuple[Placed, int]]:
    """A line begins with the command lines of the process and its ancestors, which may hold any character."""
    process = ""
    for line in text.split("\n"):
        if found := _PROCESS.match(line):
            process, line = found[1], line[found.end() :]
        for stack, count in read_folded([line]).items():
            yield (process, tuple(dropwhile(lambda frame: not frame.file, stack))), count


def _mended(samples: list[tuple[Placed, int]]) -> Iterator[tuple[Placed, int]]:
    """py-spy does not stop the process, so it loses the callers of a generator that yields while it is being read."""
    callers: dict[tuple[str, str, str], Stack] = {}
    roots = {(process, *stack[0][:2]) for (process, stack), _ in samples if stack}
    for (process, stack), _ in sorted(samples, key=lambda sample: sample[1]):
        for place, frame in enumerate(stack):
            if (process, *frame[:2]) in roots and frame[:2] != stack[0][:2]:
                callers[process, frame.function, frame.file] = stack[:place]
    for (process, stack), count in samples:
        yield (process, stack and callers.get((process, *stack[0][:2]), ()) + stack), count


class PythonTimer(Profiler):
    """The fallback for every sandbox. It sees native code only as the line that called it."""

    name = "a timer in Python"
    cure = "the command must start Python without -I, -E or -S"
    sees_waiting = True

    def command(self) -> str:
        return f'WAGGLE_HOOK=sampler PYTHONPATH="{HOOKS}:$PYTHONPATH" {PROFILED}'

    def read_run(self, files: Mapping[str, str], counts_waiting: bool) -> Stacks:
        # A signal that comes during a collection is handled in the watcher's callback, whose samples are left out.
        watched = read_watched(files)
        samples = in_whole_samples({placed: seconds * _RATE for placed, seconds in watched.ran.items()})
        return at_work(watched, samples.items()) + beside_the_lines(watched, _RATE, counts_waiting)
