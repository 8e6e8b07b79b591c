"""Notes what a sampler of stacks cannot see in a Python process: when it collects garbage, and when it only waits.

Where py-spy cannot run, it samples the stacks too. Every process appends to $WAGGLE_ANALYSIS/watched as it goes, since
a pool kills its workers. A line is the process's id, and then one of these:

    stack ID FRAMES          names a folded stack
    ran ID SECONDS           CPU time
    collected ID SECONDS     a garbage collection that began there
    old                      before Python 3.11, py-spy takes a waiting thread for a running one
    busy FROM TO
    idle FROM TO ID...       no thread could run; these are their stacks
"""

from __future__ import annotations

import _thread
import atexit
import gc
import os
import signal
import sys
from itertools import count
from operator import methodcaller
from time import CLOCK_MONOTONIC, clock_gettime, process_time, pthread_getcpuclockid, sleep, thread_time
from types import FrameType

_SAMPLE = 0.002
_TICK, _BLIND_TICK = 0.01, 0.03
"""Without /proc, only a tick that is longer than the scheduler's turns tells waiting from being pushed aside."""
_UNTIL_FOUND = 0.15
"""py-spy looks for new processes ten times a second, and would miss the start of each."""
_FORKS_HELD = 16
"""Only so many forks of a process wait to be found, or thousands of short ones would take minutes."""
_THREADS = "/proc/self/task"
_TIMED = os.path.join("waggle_calls", "profiled.py")


def _now() -> float:
    return clock_gettime(CLOCK_MONOTONIC)


def wait_to_be_found() -> None:
    """For a run that only divides up the lines among their native frames, and so needs no watcher."""
    sleep(_UNTIL_FOUND)


class Watcher:
    def __init__(self, samples: bool) -> None:
        self._samples, self._forks = samples, 0
        self._path = os.path.join(os.environ["WAGGLE_ANALYSIS"], "watched")
        self._clock = thread_time if samples else _now
        """A collection is timed in the way that the stacks are sampled."""

    def start(self) -> None:
        self._begin()
        gc.callbacks.append(self._on_collection)
        os.register_at_fork(before=self._count_fork, after_in_child=self._begin)
        atexit.register(self._end)

    def _count_fork(self) -> None:
        self._forks += 1

    def _begin(self) -> None:
        self._pending: list[str] = []
        self._ids: dict[str, int] = {}
        self._numbers, self._collection_began = count(), self._clock()
        self._thread_clocks: dict[int, tuple[int, float]] = {}
        self._main = _thread.get_ident()
        held = 0 if self._samples or self._forks > _FORKS_HELD else _UNTIL_FOUND
        self._pending.append(f"busy {_now() - process_time()} {_now() + held}")
        self._pending += ["old"] if sys.version_info < (3, 11) else []
        self._flush()
        sleep(held)
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())  # They are the program's.
        _thread.start_new_thread(self._tick_for_ever, ())
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
        if self._samples:
            self._sampled = thread_time()
            signal.signal(signal.SIGPROF, self._on_signal)
            signal.setitimer(signal.ITIMER_PROF, _SAMPLE)

    def _end(self) -> None:
        if self._samples:
            signal.signal(signal.SIGPROF, signal.SIG_IGN)
        gc.callbacks[:] = [each for each in gc.callbacks if each != self._on_collection]
        self._flush()

    def _flush(self) -> None:
        lines, process = self._pending[:], os.getpid()
        del self._pending[: len(lines)]
        # It is opened anew each time, because the program may close descriptors that it does not know.
        with open(self._path, "ab", buffering=0) as file:
            file.write("".join(f"{process} {line}\n" for line in lines).encode(errors="replace"))

    def _id_of(self, frames: list[FrameType]) -> int:
        """`frames` begin with the innermost. A recursion is written only once."""
        names = (f"{each.f_code.co_name} ({each.f_code.co_filename}:{each.f_lineno or 0})" for each in frames)
        stack = ";".join(reversed(dict.fromkeys(names)))
        if stack not in self._ids:
            self._pending.append(f"stack {(number := next(self._numbers))} {stack}")
            self._ids[stack] = number
        return self._ids[stack]

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        # Python handles no signal while native code runs, so a sample counts for all the time since the last.
        seconds = thread_time() - self._sampled
        self._pending.append(f"ran {self._id_of(_frames(frame))} {seconds}")
        self._sampled = thread_time()
        signal.setitimer(signal.ITIMER_PROF, _SAMPLE)

    def _on_collection(self, phase: str, about: dict[str, int]) -> None:
        if phase == "start":
            self._collection_began = self._clock()
            return
        seconds, frames = self._clock() - self._collection_began, _frames(sys._getframe().f_back)
        if frames:
            # There are thousands in a second, so only the frames that tell whether it is timed are written.
            timed = [each for each in frames if each.f_code.co_filename.endswith(_TIMED)]
            self._pending.append(f"collected {self._id_of([frames[0], *timed, frames[-1]])} {seconds:.6f}")

    def _tick_for_ever(self) -> None:
        sees_threads = _content_of(f"{_THREADS}/{_thread.get_native_id()}/stat")
        then, used_then = _now(), process_time() - thread_time()
        while True:
            sleep(_TICK if sees_threads else _BLIND_TICK)
            now, used = _now(), process_time() - thread_time()
            stacks = {thread: _frames(frame) for thread, frame in _current_frames().items()}
            del stacks[_thread.get_ident()]
            worked = max(used - used_then, 0)
            share = worked / (now - then)
            if (share < 0.9 and not _another_thread_can_run()) if sees_threads else share < 0.1:
                ids = " ".join(str(self._id_of(frames)) for frames in stacks.values())
                self._pending += [f"busy {then} {then + worked}", f"idle {then + worked} {now} {ids}"]
            else:
                self._pending.append(f"busy {then} {now}")
            if self._samples:
                self._sample_other_threads(stacks)
            stacks.clear()  # A frame keeps its variables alive.
            then, used_then = now, used
            self._flush()

    def _sample_other_threads(self, stacks: dict[int, list[FrameType]]) -> None:
        """Only the main thread handles signals."""
        earlier, self._thread_clocks = self._thread_clocks, {}
        for thread in stacks.keys() & _current_frames().keys() - {self._main}:
            try:
                clock = pthread_getcpuclockid(thread)
                self._thread_clocks[thread] = clock, clock_gettime(clock)
            except OSError:  # It has just ended.
                continue
            known, before = earlier.get(thread, (clock, 0.0))
            seconds = self._thread_clocks[thread][1] - (before if known == clock else 0)
            self._pending.append(f"ran {self._id_of(stacks[thread])} {seconds}")


def _current_frames() -> dict[int, FrameType]:
    """Python 3.11 deadlocks if it collects garbage within this call. `map` lets no other thread run in between."""
    if not gc.isenabled():
        return sys._current_frames()
    steps = gc.isenabled, gc.disable, sys._current_frames, gc.enable
    was_enabled, _, frames, _ = map(methodcaller("__call__"), steps)
    if not was_enabled:
        gc.disable()
    return dict(frames)


def _frames(frame: FrameType | None) -> list[FrameType]:
    frames = []
    while frame:
        frames.append(frame)
        frame = frame.f_back
    return frames


def _content_of(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(1024)
    except OSError:
        return b""


def _another_thread_can_run() -> bool:
    others = (name for name in os.listdir(_THREADS) if int(name) != _thread.get_native_id())
    return any(_content_of(f"{_THREADS}/{name}/stat").rpartition(b") ")[2][:1] in (b"R", b"t") for name in others)
