"""Runs the scripts in $WAGGLE_ANALYSIS/job.json, and writes what each statement gives into `answers` beside it.

Each batch of scripts gets a process of its own, forked once the project has been imported. All limits are in CPU time,
since the machine may be busy, and Waggle itself pauses this command while another is timed.
"""

from __future__ import annotations

import gc
import io
import json
import mmap
import os
import random
import re
import resource
import signal
import sys
import time
import warnings
from contextlib import suppress
from functools import lru_cache
from importlib import import_module
from types import CodeType, FrameType
from typing import Any

from .memory import kept
from .observation import Node, observe, raised, without_paths
from .tracer import Tracer, runnable

_MOST_BYTES = 24 * 2**20
_MORE_MEMORY = 2**30
_GRACE = 0.15
"""Native code takes no notice of a time limit, so its process is killed this many seconds later."""
_WHILE_WAITING = 10
"""A script that sleeps or waits is ended after this many times its limit."""
_SHARED_BYTES = 2**16
_LONGEST_SHOWN = 100_000
_BINDS = re.compile(r"\(?\w+ :?= ")


class OutOfTime(BaseException):
    pass


class Runner:
    def __init__(self, folder: str) -> None:
        with open(os.path.join(folder, "job.json")) as file:
            self._job = json.load(file)
        self._file = os.open(os.path.join(folder, "answers"), os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self._names: dict[str, Any] = {"__name__": "__main__", "_kept": kept}
        self._shared = mmap.mmap(-1, _SHARED_BYTES)
        """What outlives a process that dies: two numbers, and then the modules that it has imported."""
        self._next = memoryview(self._shared)[:8].cast("q")
        """The number of the batch's script that is running."""
        self._waited = memoryview(self._shared)[8:16].cast("d")
        """For how many seconds scripts have slept, which counts like CPU time."""

    def run(self) -> None:
        warnings.simplefilter("ignore")
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCONT])
        for module in self._job["modules"]:
            with suppress(BaseException):  # The scripts that need it will show that.
                exec(f"import {module}", self._names)
        self._write("lines", json.dumps(runnable(self._job["changed"])))
        gc.collect()
        gc.freeze()
        for number, batch in enumerate(self._job["batches"]):
            self._next[0] = 0
            while self._next[0] < len(batch) and (left := self._seconds_left()) > self._waited[0]:
                if not (child := os.fork()):
                    try:
                        self._run_batch(number, batch, left)
                    finally:
                        os._exit(0)
                status = os.waitpid(child, 0)[1]
                if self._next[0] < len(batch):
                    is_late = os.WIFSIGNALED(status) and os.WTERMSIG(status) == signal.SIGVTALRM
                    died = json.dumps([["endless" if is_late else "crashes"]])
                    self._write(f"{number} {self._next[0]}", "1", "[]", died)
                    self._next[0] += 1
                self._import_as_it_did()
        self._write("end")

    def _import_as_it_did(self) -> None:
        """A function that imports a large library when it is called would otherwise do so in each process."""
        for module in self._shared[16:].rstrip(b"\0").decode(errors="replace").split():
            with suppress(BaseException):
                import_module(module)
        self._shared[16:] = bytes(_SHARED_BYTES - 16)

    def _seconds_left(self) -> float:
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        has_room = os.fstat(self._file).st_size < _MOST_BYTES
        return float(self._job["seconds"] - used.ru_utime - used.ru_stime) if has_room else 0.0

    def _run_batch(self, number: int, batch: list[list[str]], seconds: float) -> None:
        job, process, imported = self._job, os.getpid(), set(sys.modules)
        tracer = Tracer(job["watched"]) if job["watched"] else None
        _limit_memory()
        for timer in (signal.SIGPROF, signal.SIGALRM):
            signal.signal(timer, _interrupt)
        sys.stderr = io.StringIO()
        while self._next[0] < len(batch) and (began := time.process_time()) + self._waited[0] < seconds:
            random.seed(job["seed"] * 10**6 + number)
            started, sleeps = time.monotonic(), resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
            answers: list[Node] = []
            try:
                _set_timers(job["limit"])
                sys.settrace(tracer.on_call if tracer else None)
                self._run_script(batch[self._next[0]], answers)
                _set_timers(0)
            except OutOfTime:
                _set_timers(0)
                answers = [["endless"]]
            sys.settrace(None)
            if os.getpid() != process:  # The script has forked.
                return
            reached = json.dumps(sorted(tracer.reached)) if tracer else "[]"
            spent = time.process_time() - began
            if resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw > sleeps and not _was_paused():
                self._waited[0] += (waited := max(time.monotonic() - started - spent, 0))
                spent += waited
            self._write(f"{number} {self._next[0]}", f"{spent:.6f}", reached, json.dumps(answers))
            self._next[0] += 1
            if tracer:
                tracer.reached.clear()
        self._next[0] = len(batch)
        names = " ".join(name for name in sys.modules if name not in imported).encode()[: _SHARED_BYTES - 16]
        self._shared[16 : 16 + len(names)] = names

    def _run_script(self, lines: list[str], answers: list[Node]) -> None:
        """An expression is observed. An exception ends the script, unless its expression binds no name."""
        names = dict(self._names)
        for line in lines:
            sys.stdout = printed = io.StringIO()
            is_an_expression = False
            try:
                code, is_an_expression = _compiled(line)
                value = eval(code, names)
                if not is_an_expression:
                    node: Node = ["done"]
                elif self._job["shows"]:
                    node = ["shown", without_paths(repr(value))[:_LONGEST_SHOWN].encode(errors="replace").decode()]
                else:
                    node = observe(value)
                if node[0] == "iterator" and node[2] and node[2][0][0] == "raises":
                    node = node[2][0]  # It is no matter whether the call raises, or the first `next`.
            except OutOfTime:
                raise
            except BaseException as problem:
                node = raised(problem)
            value = None
            text = "" if printed.closed else printed.getvalue()
            answers.append(["prints", ascii(without_paths(text[:_LONGEST_SHOWN])), [node]] if text else node)
            if node[0] == "raises" and (not is_an_expression or _BINDS.match(line)):
                return

    def _write(self, *fields: str) -> None:
        os.write(self._file, "\t".join(fields).encode() + b"\n")


@lru_cache(maxsize=4096)
def _compiled(line: str) -> tuple[CodeType, bool]:
    if line.startswith("(") or not _BINDS.match(line):
        with suppress(SyntaxError):
            return compile(line, "<script>", "eval", dont_inherit=True), True
    return compile(line, "<script>", "exec", dont_inherit=True), False


def _set_timers(limit: float) -> None:
    signal.setitimer(signal.ITIMER_PROF, limit, limit)
    signal.setitimer(signal.ITIMER_VIRTUAL, limit and limit + _GRACE)
    signal.setitimer(signal.ITIMER_REAL, _WHILE_WAITING * limit)


def _interrupt(number: int, frame: FrameType | None) -> None:
    """An import or a pattern is compiled only once. To interrupt that would only make the next script try again."""
    if number == signal.SIGALRM and _was_paused():
        signal.setitimer(signal.ITIMER_REAL, _WHILE_WAITING * signal.getitimer(signal.ITIMER_PROF)[1])
        return
    while frame:
        if frame.f_code.co_name in ("_find_and_load", "_compile"):
            signal.setitimer(signal.ITIMER_VIRTUAL, 1 + _GRACE)
            return
        frame = frame.f_back
    raise OutOfTime


def _was_paused() -> bool:
    """Return whether the process has been stopped and continued since this was last asked."""
    return signal.sigtimedwait([signal.SIGCONT], 0) is not None


def _limit_memory() -> None:
    """A varied size could otherwise take all that the command may have, and the other scripts with it."""
    most = _MORE_MEMORY + 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (most, most))


if __name__ == "__main__":
    Runner(os.environ["WAGGLE_ANALYSIS"]).run()
    os._exit(0)  # The project's threads and exit handlers must not keep it waiting.
