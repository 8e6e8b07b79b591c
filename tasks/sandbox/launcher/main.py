"""Defines the launcher: a small single-threaded process that runs one command at a time and watches it.

Forking a large threaded process is slow and unsafe, so commands start from here. It reads a `Launch` from each line
of its standard input and answers with an `Exit`. When its input closes, for whatever reason, it ends the command.
"""

import contextlib
import json
import os
import select
import signal
import sys
import time
from typing import BinaryIO

from tasks.sandbox.launcher import first_process, kernel, processes, syscall_supervisor
from tasks.sandbox.launcher.calls import CallClock
from tasks.sandbox.launcher.messages import MAX_PRINTED, MAX_PROCESSES, Calls, Confinement, Exit, Launch, Limit
from tasks.sandbox.launcher.spawn import StartedCommand, spawn
from tasks.sandbox.launcher.timing_lock import TimingLock

_STOOD_STILL = 3.0
"""A check that comes this many seconds late means that the machine was suspended, which counts as a pause."""
_TICK = 0.025


def main(lock_folder: str) -> None:
    if not sys.flags.no_site:
        from tasks.sandbox.launcher import python_script

        python_script.warm_up()
    kernel.prctl(kernel.PR_SET_CHILD_SUBREAPER, 1)
    # SIGCHLD wakes the watch at once, so the end of a command is not rounded up to the next tick.
    wakeup, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    timing_lock = TimingLock(lock_folder)
    for line in sys.stdin:
        launch = Launch(*json.loads(line))
        launch = launch._replace(
            confinement=Confinement(*launch.confinement) if launch.confinement else None,
            calls=Calls(*launch.calls) if launch.calls else None,
        )
        answer: Exit | str
        try:
            answer = _run(launch, timing_lock, wakeup)
        except OSError as problem:
            answer = str(problem)
        with contextlib.suppress(BrokenPipeError):
            os.write(1, json.dumps(answer).encode() + b"\n")


def _run(launch: Launch, timing_lock: TimingLock, wakeup: int) -> Exit:
    with contextlib.ExitStack() as held:
        files: dict[int, BinaryIO] = {}
        with contextlib.ExitStack() as childs_ends:
            writers = []
            for path in (launch.stdout, launch.stderr):
                reader, writer = os.pipe()
                held.callback(os.close, reader)
                childs_ends.callback(os.close, writer)
                files[reader] = held.enter_context(open(path, "ab"))
                writers.append(writer)
            clock = CallClock(launch.calls, held, childs_ends) if launch.calls else None
            timing_lock.take(launch.alone)
            held.callback(timing_lock.leave)
            others = processes.others_cpu_time() if launch.alone else 0.0
            child = spawn(launch, [*writers, *(clock.childs_pipes if clock else ())])
        end = _Watch(launch, child, files, timing_lock, clock).until_the_end(wakeup)
        return end._replace(others_cpu=processes.others_cpu_time() - others) if launch.alone else end


class _Watch:
    """Copies one running command's output, and holds the command to its limits."""

    def __init__(
        self,
        launch: Launch,
        child: StartedCommand,
        files: dict[int, BinaryIO],
        timing_lock: TimingLock,
        clock: CallClock | None,
    ) -> None:
        self.launch = launch
        self.child = child
        self.files = files
        self.timing_lock = timing_lock
        self.clock = clock
        self.reaper = processes.Reaper()
        self.printed = 0
        self.peak_memory = 0
        self.paused = 0.0

    def until_the_end(self, wakeup: int) -> Exit:
        try:
            limit = self._watch(wakeup)
            wall_time = self._elapsed()
        finally:
            if self.child.listener is not None:
                os.close(self.child.listener)
            self.reaper.end_all(self.child.pid)
        for pipe in self.files:
            os.set_blocking(pipe, False)
            with contextlib.suppress(BlockingIOError):
                while self._copy(pipe):
                    pass
        status, peak_memory = self.reaper.statuses[self.child.pid], self.reaper.peak_memory
        cpu_time = self.reaper.cpu_time - self.child.cpu_before
        if self.child.ending is not None and (ending := first_process.read_ending(self.child.ending)):
            status, ended, cpu_time, peak_memory = ending
            wall_time = max(ended - self.child.started - self.paused, 1e-6)
        self.peak_memory, cpu_time = max(self.peak_memory, peak_memory), max(cpu_time, 1e-6)
        if status in (-signal.SIGXFSZ, 128 + signal.SIGXFSZ):
            limit = "output"
        calls = self.clock.times if self.clock else None
        return Exit(status, limit or self._overuse(), wall_time, cpu_time, self.peak_memory, self.paused > 0, calls)

    def _watch(self, wakeup: int) -> Limit | None:
        poll = select.poll()
        for descriptor in (0, wakeup, self.child.listener, *self.files):
            if descriptor is not None:
                poll.register(descriptor, select.POLLIN)
        if self.clock:
            self.clock.begin(poll, self.child.started)
        next_look = self.child.started + _TICK
        while True:
            ready = poll.poll(max(next_look - time.monotonic(), 0) * 1000)
            if (late := time.monotonic() - next_look) > _STOOD_STILL:
                self.paused, next_look = self.paused + late, next_look + late
            for descriptor, events in ready:
                if descriptor == 0:
                    sys.exit()
                elif descriptor == wakeup:
                    os.read(wakeup, 4096)
                    self.reaper.reap()
                elif self.clock and self.clock.owns(descriptor):
                    self.clock.advance(descriptor)
                elif not events & select.POLLIN:
                    poll.unregister(descriptor)
                elif descriptor in self.files:
                    self._copy(descriptor)
                elif self.launch.confinement:
                    syscall_supervisor.answer(descriptor, self.launch.confinement)
            if self.child.pid in self.reaper.statuses:
                return None
            if limit := self._overuse():
                return limit
            if time.monotonic() >= next_look:
                if limit := self._look():
                    return limit
                next_look = time.monotonic() + _TICK

    def _look(self) -> Limit | None:
        """Return the limit that the command has passed, if any.

        Pause it first if a timed command wants to run alone.
        """
        pids = processes.descendants()
        commands = pids if self.child.ending is None else pids[1:]
        if len(commands) > MAX_PROCESSES:
            return "processes"
        if self._elapsed() > self.launch.timeout:
            return "timeout"
        self.peak_memory = max(self.peak_memory, processes.resident_bytes(commands, self.launch.memory))
        if not self.launch.alone and self.timing_lock.gate_is_closed():
            since = time.monotonic()
            processes.send(pids, signal.SIGSTOP)
            self.timing_lock.leave()
            self.timing_lock.take(alone=False)
            processes.send(processes.descendants(), signal.SIGCONT)
            self.paused += time.monotonic() - since
        if self.launch.throttled:
            processes.send(pids, signal.SIGSTOP)
            time.sleep(_TICK)
            processes.send(processes.descendants(), signal.SIGCONT)
        return self._overuse()

    def _overuse(self) -> Limit | None:
        if self.printed > MAX_PRINTED or (self.clock and self.clock.is_too_large):
            return "output"
        return "memory" if self.launch.memory is not None and self.peak_memory > self.launch.memory else None

    def _elapsed(self) -> float:
        return time.monotonic() - self.child.started - self.paused

    def _copy(self, pipe: int) -> bool:
        chunk = os.read(pipe, 2**16)
        self.files[pipe].write(chunk)
        if not self.launch.alone:
            self.files[pipe].flush()  # An agent may read a background command's output while it runs.
        self.printed += len(chunk)
        return bool(chunk) and self.printed <= MAX_PRINTED
