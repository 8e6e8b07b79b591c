"""Runs one command of a pair in slices, between which the other runs, so that both meet the machine's same moods.

On one core, the command's time is its CPU time, which other programs hardly touch. On all cores, it is the wall time
of its slices. Either stands for the time that it would take alone only under conditions, which are watched here:
its timers go on while it is stopped, so it must not wait, and on one core it must not have use for a second.
"""

import math
import os
import signal
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress

from tasks.sandbox.launcher import processes
from tasks.sandbox.launcher.baton import Baton
from tasks.sandbox.launcher.core_use import CoreUse
from tasks.sandbox.launcher.messages import Objection, Sliced, Slices
from tasks.sandbox.launcher.processes import Thread
from tasks.sandbox.launcher.stopwatch import Stopwatch

_BETWEEN_LOOKS = 0.004
"""On average. With shorter slices, less. Its moment is random, so that nothing can hide between looks."""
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
        self._threads: Mapping[int, Thread] = processes.threads()
        """As they were last seen."""
        self._use = CoreUse(self._threads)
        self._looked_at, self._next_look = 0.0, self._pause_between_looks()
        self._slice_ends, self._calls_in_a_row = slices.seconds, 0
        self._callers: set[int] = set()
        """The processes that were there when the command was ready for its calls. Only their CPU time is counted."""
        self._call_cpu = self._first_cpu = self._first_wall = self._call_waiting = self._used_before = 0.0
        self._own_cpu, self._own_cpu_at = 0.0, time.process_time()
        self._of_the_calls: Sliced | None = None
        self.objection: Objection | None = None

    @property
    def next_look(self) -> float:
        """Return the moment, on the monotonic clock."""
        return time.monotonic() + self._next_look - self.elapsed()

    def look_no_more(self) -> None:
        self._next_look = math.inf

    def look(self, is_attended: Callable[[], bool]) -> None:
        """Note what the threads are doing, and give way to the other command if the slice is over.

        Unless the command `is_attended`, it may be waiting for the launcher, or have ended. The look is then put off.
        """
        threads = processes.threads()
        if is_idle := not any(each.can_run for each in threads.values()):
            time.sleep(_TO_STOP)  # A thread says that it sleeps some microseconds before it does, and may not at all.
            is_idle = processes.threads() == threads
        if not is_attended():
            return
        now, use, self._threads = self.elapsed(), self._use, threads
        use.look(threads, now - self._looked_at, is_idle)
        if self._callers and any(each.can_run and each.pid not in self._callers for each in threads.values()):
            use.overlap += now - self._looked_at
        self._looked_at, self._next_look = now, now + self._pause_between_looks()
        if not (self._is_starting or self._of_the_calls):
            plainly = max(_PLAINLY, _PLAIN_SHARE * (now - self._first_wall))
            if use.waiting > plainly:
                self.objection = "waits"
            elif use.overlap > plainly and self._slices.is_pinned:
                self.objection = "uses_cores"
        if now >= self._slice_ends:
            self._slice_ends += self._slices.seconds
            self._calls_in_a_row = 0
            if not self._baton.keep(is_ready=not self._is_starting):
                self.stop()
                self._end_turn()
                self.go_on()

    def spent(self) -> float:
        """Return the seconds that count against the time limit."""
        if not self._slices.is_pinned:
            return self.elapsed()
        return max(self._used_before + self._use.cpu + self._use.waiting, self.elapsed() / _STARVED)

    def stop(self) -> None:
        """Return only when no thread runs. A long system call goes on until it is done, and counts."""
        self._own_cpu += time.process_time() - self._own_cpu_at
        began = self._stopped_at = time.monotonic()
        while self._stopped_at < began + _PLAINLY:
            processes.send(told := self._pids, signal.SIGSTOP)
            time.sleep(_TO_STOP)
            now, self._threads = time.monotonic(), processes.threads()
            if self._pids <= told and all(each.heeds_a_stop for each in self._threads.values()):
                return
            self._stopped_at = now
        self.objection = "does_not_stop"

    def go_on(self, first: Callable[[], None] = lambda: None) -> None:
        """A command can set a timer that wakes it. If it has run since its stop, the stop counts as waiting."""
        before, self._threads = self._threads, processes.threads()
        for tid, thread in self._threads.items():
            if tid not in before or thread.cpu - before[tid].cpu > _STIRRED:
                self._use.waiting += time.monotonic() - self._stopped_at
                break
        self._own_cpu_at = time.process_time()
        with self._steered():
            super().go_on(first)

    @contextmanager
    def _steered(self) -> Iterator[None]:
        """Have the busiest thread wake on the core where the other command's does, since cores differ in their noise.

        It could see its narrow affinity for some microseconds. But it tends to stay there, so this is seldom done.
        """
        tid, core = self._use.busiest, self._slices.core
        with ExitStack() as held:
            if tid and tid in self._threads and not self._slices.is_pinned and processes.last_core(tid) != core:
                with suppress(OSError):
                    if core in (its_own := os.sched_getaffinity(tid)):
                        os.sched_setaffinity(tid, {core})
                        held.callback(_set_affinity, tid, its_own)
            yield

    def _to_wake(self) -> set[int]:
        return self._pids

    @property
    def _pids(self) -> set[int]:
        return {each.pid for each in self._threads.values()}

    def end_call(self, is_the_last: bool) -> float:
        waiting, wall = self._call_waiting, self.elapsed() - self._call_began
        super().end_call(is_the_last)
        seconds = wall if not self._slices.is_pinned else self._cpu_of_the_call() + self._use.waiting - waiting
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
        overlap = 0.0 if not self._slices.is_pinned else self._use.overlap
        wall -= self._first_wall + (0.0 if not self._slices.is_pinned else self._own_cpu)
        return Sliced(cpu, max(wall, 1e-6), self._use.waiting, overlap, self.objection)

    def _cpu_of_the_call(self) -> float:
        pids = self._pids
        if self._is_starting:
            self._callers = pids
        elif pids != self._callers:
            self.objection = "hides_cpu_time"
        before, self._call_cpu = self._call_cpu, sum(map(processes.cpu_time, pids))
        return self._call_cpu - before

    def _begin_calls(self) -> None:
        """What the command did while it started says nothing about its calls."""
        self._used_before = self._use.cpu + self._use.waiting
        self._is_starting, self._use = False, CoreUse(self._threads)
        self._first_cpu, self._first_wall, self._own_cpu = self._call_cpu, self.elapsed(), 0.0
        self._looked_at, self._calls_in_a_row = self.elapsed(), self._slices.calls

    def _end_turn(self) -> None:
        self._calls_in_a_row = 0
        self._baton.pass_on(is_ready=not self._is_starting)

    def _pause_between_looks(self) -> float:
        return min(_BETWEEN_LOOKS, self._slices.seconds) * (0.25 + 1.5 * os.urandom(1)[0] / 255)


def _set_affinity(tid: int, cores: set[int]) -> None:
    with suppress(OSError):  # It has ended.
        os.sched_setaffinity(tid, cores)
