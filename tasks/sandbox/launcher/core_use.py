"""Finds out, from looks at a command's threads, how much of its time it waits, and how much it could use more cores."""

from collections.abc import Mapping

from tasks.sandbox.launcher.processes import Thread

_AT_WORK = 0.0002
"""A thread is at work if it is new, or has lately used this much CPU time. Waking for a signal takes a tenth of it."""
_PROCESS_AT_WORK = 0.001
"""A process's first thread needs this much, new or not. Otherwise a shell would count beside its child."""
_FADES_TO = 0.75
"""With each look, earlier use counts this much. Threads that share a core may each go a look or two without it."""


class CoreUse:
    def __init__(self, threads: Mapping[int, Thread]) -> None:
        self._threads = threads
        self._lately: dict[int, float] = {}
        self.cpu = 0.0
        """It leaves out what a thread has used between the last look and its end."""
        self.waiting = 0.0
        """For this many seconds, no thread could run."""
        self.overlap = 0.0
        """More cores could have saved this many seconds."""

    @property
    def busiest(self) -> int | None:
        return max(self._lately, key=self._lately.__getitem__, default=None)

    def look(self, threads: Mapping[int, Thread], seconds: float, is_idle: bool) -> None:
        """What is seen stands for the `seconds` that the command has had since the last look."""
        used = {
            tid: max(thread.cpu - (self._threads[tid].cpu if tid in self._threads else 0), 0)
            for tid, thread in threads.items()
        }
        new = {tid for tid, thread in threads.items() if tid not in self._threads and tid != thread.pid}
        self._threads = threads
        self._lately = {tid: cpu + _FADES_TO * self._lately.get(tid, 0) for tid, cpu in used.items()}
        self.cpu += sum(used.values())
        runnable = [tid for tid, thread in threads.items() if thread.can_run]
        if is_idle:
            self.waiting += seconds
        elif (at_work := sum(tid in new or self._is_at_work(tid) for tid in runnable)) > 1:
            # Where threads come and go, most of the work was done by those that have gone.
            self.overlap += (seconds if new else sum(used.values())) * (1 - 1 / at_work)

    def _is_at_work(self, tid: int) -> bool:
        return self._lately[tid] >= (_PROCESS_AT_WORK if tid == self._threads[tid].pid else _AT_WORK)
