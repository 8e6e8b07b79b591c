"""Defines the launcher: a small single-threaded process that runs one command at a time and watches it.

Forking a large threaded process is slow and unsafe, so commands start from here. It reads a `Launch` from each line
of its standard input and answers with an `Exit`. When its input closes, for whatever reason, it ends the command.
"""

import contextlib
import json
import os
import signal
import sys
from typing import BinaryIO

from tasks.sandbox.launcher import kernel, processes
from tasks.sandbox.launcher.baton import Baton
from tasks.sandbox.launcher.calls import CallClock
from tasks.sandbox.launcher.messages import Calls, Confinement, Exit, Launch, Slices
from tasks.sandbox.launcher.spawn import spawn
from tasks.sandbox.launcher.timing_lock import TimingLock
from tasks.sandbox.launcher.watch import Watch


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
            slices=Slices(*launch.slices) if launch.slices else None,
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
            cores, waited = os.sched_getaffinity(0), timing_lock.waited
            baton = _take_a_turn(launch, timing_lock, held)
            used = _others_cpu_time(launch)
            child = spawn(launch, [*writers, *(clock.childs_pipes if clock else ())])
        if launch.slices and not launch.is_pinned:
            os.sched_setaffinity(0, cores - {launch.slices.core} or cores)  # Out of the way of the busiest thread.
        end = Watch(launch, child, files, timing_lock, clock, baton, cores).until_the_end(wakeup)
        if baton:
            baton.leave()
            os.sched_setaffinity(0, cores)
        return end._replace(others_cpu=_others_cpu_time(launch) - used, held_up=timing_lock.waited - waited)


def _take_a_turn(launch: Launch, timing_lock: TimingLock, held: contextlib.ExitStack) -> Baton | None:
    held.callback(timing_lock.leave)
    if not launch.slices:
        timing_lock.take(launch.alone)
        return None
    held.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
    if launch.slices.is_pinned:
        # The launcher goes there too. Its command then never runs while it looks, so that CPU times are up to date.
        os.sched_setaffinity(0, {launch.slices.core})
    baton = Baton(launch.slices, timing_lock, held)
    baton.take_first()
    return baton


def _others_cpu_time(launch: Launch) -> float:
    """In a pair, the first launcher counts all but its own time, and the second takes its own off that."""
    if not launch.alone:
        return 0.0
    is_second = launch.slices and launch.slices.side == 1
    return (0.0 if is_second else processes.machine_cpu_time()) - processes.own_cpu_time()
