"""Times a command that is stopped now and then. While it is stopped, its time stands still."""

import signal
import time
from collections.abc import Callable, Iterable

from tasks.sandbox.launcher import processes


class Stopwatch:
    def __init__(self, started: float) -> None:
        self._started = started
        self._stops: list[tuple[float, float]] = []
        self._stopped_for = self._stopped_at = self._call_began = 0.0

    def elapsed(self) -> float:
        return (self._stopped_at or time.monotonic()) - self._started - self._stopped_for

    def elapsed_at(self, moment: float) -> float:
        return moment - self._started - sum(min(end, moment) - begin for begin, end in self._stops if begin < moment)

    def skip(self, since: float) -> None:
        """Leave out the time from then until now."""
        now = time.monotonic()
        self._stops.append((since, now))
        self._stopped_for += now - since

    def stop(self) -> None:
        self._stopped_at = time.monotonic()
        processes.send(processes.descendants(), signal.SIGSTOP)

    def go_on(self, first: Callable[[], None] = lambda: None) -> None:
        """Start the clock, call `first`, and only then let the command run."""
        pids = self._to_wake()
        self.skip(self._stopped_at)
        self._stopped_at = 0.0
        first()
        processes.send(pids, signal.SIGCONT)

    def _to_wake(self) -> Iterable[int]:
        return processes.descendants()

    def end_call(self, is_the_last: bool) -> float:
        """Stop the command, and return its seconds since the call before, or since its start."""
        self.stop()
        began, self._call_began = self._call_began, self.elapsed()
        return self._call_began - began
