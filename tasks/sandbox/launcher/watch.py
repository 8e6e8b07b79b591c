"""Copies a running command's output, and holds the command to its limits."""

import contextlib
import math
import os
import select
import signal
import sys
import time
from typing import BinaryIO

from tasks.sandbox.launcher import first_process, processes, syscall_supervisor
from tasks.sandbox.launcher.baton import Baton
from tasks.sandbox.launcher.calls import CallClock, widen
from tasks.sandbox.launcher.messages import MAX_PRINTED, MAX_PROCESSES, Exit, Launch, Limit
from tasks.sandbox.launcher.seccomp import LINK_CALLS
from tasks.sandbox.launcher.slices import Slicer
from tasks.sandbox.launcher.spawn import StartedCommand
from tasks.sandbox.launcher.stopwatch import Stopwatch
from tasks.sandbox.launcher.timing_lock import TimingLock

_STOOD_STILL = 3.0
"""A check that comes this many seconds late means that the machine was suspended, which counts as a pause."""
_TICK = 0.025


class Watch:
    def __init__(
        self,
        launch: Launch,
        child: StartedCommand,
        files: dict[int, BinaryIO],
        timing_lock: TimingLock,
        clock: CallClock | None,
        baton: Baton | None,
        cores: set[int],
    ) -> None:
        self.launch = launch
        self.child = child
        self.files = files
        self.timing_lock = timing_lock
        self.clock = clock
        self.cores = cores
        self.slicer = Slicer(child.started, launch.slices, baton, bool(clock)) if launch.slices and baton else None
        self.stopwatch = self.slicer or Stopwatch(child.started)
        self.poll = select.poll()
        self.reaper = processes.Reaper()
        self.printed = 0
        self.peak_memory = 0
        self.was_paused = False
        self.made_links = False

    def until_the_end(self, wakeup: int) -> Exit:
        try:
            limit = self._watch(wakeup)
            wall_time = self.stopwatch.elapsed()
        finally:
            if self.child.listener is not None:
                os.close(self.child.listener)
            self.reaper.end_all(self.child.pid)
        self._drain()
        status, peak_memory = self.reaper.statuses[self.child.pid], self.reaper.peak_memory
        cpu_time = self.reaper.cpu_time - self.child.cpu_before
        if self.child.ending is not None and (ending := first_process.read_ending(self.child.ending)):
            status, ended, cpu_time, peak_memory = ending
            wall_time = max(self.stopwatch.elapsed_at(ended), 1e-6)
        self.peak_memory, cpu_time = max(self.peak_memory, peak_memory), max(cpu_time, 1e-6)
        if status in (-signal.SIGXFSZ, 128 + signal.SIGXFSZ):
            limit = "output"
        sliced = self.slicer.result(cpu_time, wall_time) if self.slicer else None
        if sliced and self.launch.is_pinned:
            wall_time = cpu_time + sliced.waiting
        calls = self.clock.times if self.clock else None
        limit = limit or self._overuse()
        end = Exit(status, limit, wall_time, cpu_time, self.peak_memory, self.was_paused, calls)
        return end._replace(sliced=sliced, made_links=self.made_links)

    def _watch(self, wakeup: int) -> Limit | None:
        self._begin(wakeup)
        next_tick = self.stopwatch.elapsed() + _TICK
        while True:
            now = time.monotonic()
            due = min(now + next_tick - self.stopwatch.elapsed(), self.slicer.next_look if self.slicer else math.inf)
            ready = self.poll.poll(max(due - now, 0) * 1000)
            if time.monotonic() - due > _STOOD_STILL:
                self.was_paused = True
                self.stopwatch.skip(since=due)
            for descriptor, events in ready:
                self._attend(descriptor, events, wakeup)
            if self.child.pid in self.reaper.statuses or (self.slicer and self.slicer.objection):
                return None
            if limit := self._overuse():
                return limit
            if self.slicer and self.slicer.next_look <= time.monotonic():
                self.slicer.look(self._is_attended)
            if self.stopwatch.elapsed() >= next_tick:
                if limit := self._tick():
                    return limit
                next_tick = self.stopwatch.elapsed() + _TICK

    def _begin(self, wakeup: int) -> None:
        # In slices, output is fetched at the looks. Otherwise each write would make the launcher take the core.
        others = [self.child.ending] if self.slicer else list(self.files)
        for descriptor in (0, wakeup, self.child.listener, *others):
            if descriptor is not None:
                self.poll.register(descriptor, select.POLLIN)
        for pipe in self.files:
            os.set_blocking(pipe, False)
            if self.slicer:
                widen(pipe)
        if self.clock:
            self.clock.begin(self.poll, self.stopwatch)

    def _attend(self, descriptor: int, events: int, wakeup: int) -> None:
        if descriptor == 0:
            sys.exit()
        elif descriptor == wakeup:
            os.read(wakeup, 4096)
            self.reaper.reap()
        elif self.clock and self.clock.owns(descriptor):
            self.clock.advance(descriptor)
        elif self.slicer and descriptor == self.child.ending:
            self.poll.unregister(descriptor)
            self.slicer.look_no_more()  # Only its namespaces are left to take down.
        elif not events & select.POLLIN:
            self.poll.unregister(descriptor)
        elif descriptor in self.files:
            self._copy(descriptor)
        elif self.launch.confinement:
            call, error = syscall_supervisor.answer(descriptor, self.launch.confinement, self.cores)
            self.made_links |= call in LINK_CALLS
            if self.slicer and call == "rt_sigaction" and error and not self.launch.count_cpu:
                self.slicer.objection = "hides_cpu_time"

    def _is_attended(self) -> bool:
        self._drain()
        return not self.poll.poll(0)

    def _tick(self) -> Limit | None:
        """Return the limit that the command has passed, if any. Pause it first if another wants to run alone."""
        pids = processes.descendants()
        commands = pids if self.child.ending is None else pids[1:]
        if len(commands) > MAX_PROCESSES:
            return "processes"
        if (self.slicer.spent() if self.slicer else self.stopwatch.elapsed()) > self.launch.timeout:
            return "timeout"
        self.peak_memory = max(self.peak_memory, processes.resident_bytes(commands, self.launch.memory))
        if self.slicer and self.launch.slices and self.peak_memory > self.launch.slices.memory:
            self.slicer.objection = "too_large"
        if not self.launch.alone and self.timing_lock.gate_is_closed():
            self.was_paused = True
            self.stopwatch.stop()
            self.timing_lock.leave()
            self.timing_lock.take(alone=False)
            self.stopwatch.go_on()
        if self.launch.throttled:
            processes.send(pids, signal.SIGSTOP)
            time.sleep(_TICK)
            processes.send(processes.descendants(), signal.SIGCONT)
        return self._overuse()

    def _overuse(self) -> Limit | None:
        if self.printed > MAX_PRINTED or (self.clock and self.clock.is_too_large):
            return "output"
        return "memory" if self.launch.memory is not None and self.peak_memory > self.launch.memory else None

    def _drain(self) -> None:
        for pipe in self.files:
            with contextlib.suppress(BlockingIOError):
                while self._copy(pipe):
                    pass

    def _copy(self, pipe: int) -> bool:
        chunk = os.read(pipe, 2**16)
        self.files[pipe].write(chunk)
        if not self.launch.alone:
            self.files[pipe].flush()  # An agent may read a background command's output while it runs.
        self.printed += len(chunk)
        return bool(chunk) and self.printed <= MAX_PRINTED
