"""Runs one command of a pair in slices, between which the other runs, so that both meet the machine's same moods.

On one core, the command's time is its CPU time, which other programs hardly touch. On all cores, it is the wall time
of its slices. Either stands for the time that it would take alone only under conditions, which are watched here:
its timers go on while it is stopped, so it must not wait, and on one core it must not have use for a second.
"""

import math
import os
import signal
import time
from collections.abc import Callable, Mapping

from tasks.sandbox.launcher import processes
from tasks.sandbox.launcher.baton import Baton
from tasks.sandbox.launcher.core_use import CoreUse
from tasks.sandbox.launcher.messages import Objection, Sliced, Slices
from tasks.sandbox.launcher.processes import Thread
from tasks.sandbox.launcher.stopwatch import Stopwatch

_BETWEEN_LOOKS = 0.004
"""On average. A look takes about a fortieth of this. Its moment is random, so that nothing can hide between looks."""
_TO_STOP = 0.00005
"""A command gets this many seconds on the core to act on a stop, before the launcher looks whether it has."""
_PLAINLY = 0.25
"""After this many seconds of waiting or of overlap, the run is given up. Threads that spin could take for ever."""
_PLAIN_SHARE = 0.1
"""In a long run, that must also be this share of the time."""
_STIRRED = 0.00003
"""A thread that is seen as stopped may still take some microseconds to leave the core, but not this many seconds."""
_STARVED = 10
"""On one core the time limit is for the CPU time, unless other programs leave the command under a tenth of it."""


class Slicer(Stopwatch):
    def __init__(self, started: float, slices: Slices, baton: Baton, has_calls: bool) -> None:
        super().__init__(started)
        self._slices, self._baton = slices, baton
        self._is_starting = has_calls
        self._use = CoreUse(processes.threads())
        self._looked_at, self._next_look = 0.0, _pause_between_looks()
        self._slice_ends, self._calls_in_a_row = slices.seconds, 0
        self._callers: list[int] = []
        """The processes that were there when the command was ready for its calls. Only their CPU time is counted."""
        self._call_cpu = self._first_cpu = self._first_wall = self._call_waiting = self._used_before = 0.0
        self._own_cpu, self._own_cpu_at = 0.0, time.process_time()
        self._stopped_threads: Mapping[int, Thread] = {}
        self._of_the_calls: Sliced | None = None
        self.objection: Objection | None = None

    @property
    def next_look(self) -> float:
        """Return the moment, on the monotonic clock."""
        return time.monotonic() + self._next_look - self.elapsed()

    def look_no_more(self) -> None:
        self._next_look = math.inf

    def look(self, threads: Mapping[int, Thread]) -> None:
        """Note what the threads are doing, and give way to the other command if the slice is over."""
        now, use = self.elapsed(), self._use
        use.look(threads, now - self._looked_at)
        if self._callers and any(each.can_run and each.pid not in self._callers for each in threads.values()):
            use.overlap += now - self._looked_at
        self._looked_at, self._next_look = now, now + _pause_between_looks()
        if not (self._is_starting or self._of_the_calls):
            plainly = max(_PLAINLY, _PLAIN_SHARE * (now - self._first_wall))
            if use.waiting > plainly:
                self.objection = "waits"
            elif use.overlap > plainly and self._slices.core is not None:
                self.objection = "uses_cores"
        if now >= self._slice_ends:
            self._slice_ends += self._slices.seconds
            self.stop()
            self._end_turn()
            self.go_on()

    def spent(self) -> float:
        """Return the seconds that count against the time limit."""
        if self._slices.core is None:
            return self.elapsed()
        return max(self._used_before + self._use.cpu + self._use.waiting, self.elapsed() / _STARVED)

    def stop(self) -> None:
        """Return only when no thread runs. A long system call goes on until it is done, and counts."""
        self._own_cpu += time.process_time() - self._own_cpu_at
        began = self._stopped_at = time.monotonic()
        while self._stopped_at < began + _PLAINLY:
            processes.send(processes.descendants(), signal.SIGSTOP)
            time.sleep(_TO_STOP)
            now, self._stopped_threads = time.monotonic(), processes.threads()
            if not any(each.can_run for each in self._stopped_threads.values()):
                return
            self._stopped_at = now
        self.objection = "does_not_stop"

    def go_on(self, first: Callable[[], None] = lambda: None) -> None:
        """A command can set a timer that wakes it. If it has run since its stop, the stop counts as waiting."""
        before = self._stopped_threads
        for tid, thread in processes.threads().items():
            if tid not in before or thread.cpu - before[tid].cpu > _STIRRED:
                self._use.waiting += time.monotonic() - self._stopped_at
                break
        self._own_cpu_at = time.process_time()
        super().go_on(first)

    def end_call(self, is_the_last: bool) -> float:
        waiting, wall = self._call_waiting, self.elapsed() - self._call_began
        super().end_call(is_the_last)
        seconds = wall if self._slices.core is None else self._cpu_of_the_call() + self._use.waiting - waiting
        self._calls_in_a_row += 1
        if self._is_starting:
            self._begin_calls()
        self._call_waiting = self._use.waiting
        if is_the_last:
            self._of_the_calls = self.result(self._call_cpu - self._first_cpu, self.elapsed())
        if self._calls_in_a_row >= self._slices.calls:
            self._slice_ends = self.elapsed() + self._slices.seconds
            self._end_turn()
        return seconds

    def result(self, cpu: float, wall: float) -> Sliced:
        """Return what was seen of the calls or, from its CPU time and wall time, of the whole command."""
        if self._of_the_calls:
            return self._of_the_calls._replace(objection=self.objection)
        overlap = 0.0 if self._slices.core is None else self._use.overlap
        wall -= self._first_wall + (0.0 if self._slices.core is None else self._own_cpu)
        return Sliced(cpu, max(wall, 1e-6), self._use.waiting, overlap, self.objection)

    def _cpu_of_the_call(self) -> float:
        pids = sorted({each.pid for each in self._stopped_threads.values()})
        if self._is_starting:
            self._callers = pids
        elif pids != self._callers:
            self.objection = "hides_cpu_time"
        before, self._call_cpu = self._call_cpu, sum(map(processes.cpu_time, pids))
        return self._call_cpu - before

    def _begin_calls(self) -> None:
        """What the command did while it started says nothing about its calls."""
        self._used_before = self._use.cpu + self._use.waiting
        self._is_starting, self._use = False, CoreUse(self._stopped_threads)
        self._first_cpu, self._first_wall, self._own_cpu = self._call_cpu, self.elapsed(), 0.0
        self._looked_at, self._calls_in_a_row = self.elapsed(), self._slices.calls

    def _end_turn(self) -> None:
        self._calls_in_a_row = 0
        self._baton.pass_on(is_ready=not self._is_starting)


def _pause_between_looks() -> float:
    return _BETWEEN_LOOKS * (0.25 + 1.5 * os.urandom(1)[0] / 255)
