"""Profiles Python with py-spy, which also sees native code, or else with a timer in the process itself."""

import os
import shutil
import sysconfig
from collections import Counter

from tasks.profilers.base import HOOKS, PROFILED, Profiler, Stacks


class PySpy(Profiler):
    """Unwinding native frames is so slow that py-spy falls behind, and then counts deep stacks many times over.

    So the shares of Python's lines come from runs without them, and other runs only divide up each line's share.
    """

    name = "py-spy"
    cure = "py-spy needs the sandbox's namespaces; see `waggle doctor`"
    needs_debug_info = True

    def __init__(self, native: bool = False) -> None:
        self._options = "--native --rate 100" if native else "--rate 300"
        self.for_native_frames = None if native else PySpy(native=True)

    def program(self) -> str | None:
        return shutil.which("py-spy", path=f"{sysconfig.get_path('scripts')}:{os.environ.get('PATH', '')}")

    def command(self, counts_waiting: bool) -> str:
        idle = " --idle" if counts_waiting else ""
        options = f"--subprocesses {self._options} --full-filenames --format raw{idle}"
        return (
            f'WAGGLE_HOOK=wait PYTHONPATH="{HOOKS}:$PYTHONPATH" '
            f'"$WAGGLE_PROFILER" record {options} --output "$WAGGLE_ANALYSIS/py.stacks" -- {PROFILED}'
        )

    def read(self, text: str) -> Stacks:
        stacks: Stacks = Counter()
        for stack, count in super().read(text).items():
            if not any("waggle_hooks" in frame.file for frame in stack):
                stacks[tuple(frame for frame in stack if not frame.function.startswith("process "))] += count
        del stacks[()]
        return stacks


class PythonTimer(Profiler):
    """The fallback for every sandbox. It sees only the main thread, and native code only as the line that called it."""

    name = "a timer in Python"
    cure = "the command must start Python without -I, -E or -S"

    def command(self, counts_waiting: bool) -> str:
        return f'WAGGLE_HOOK=sampler PYTHONPATH="{HOOKS}:$PYTHONPATH" {PROFILED}'
