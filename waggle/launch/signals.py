"""Turns Ctrl-C and other signals into an orderly end of the run."""

import math
import signal
from collections.abc import Iterator
from contextlib import contextmanager

import anyio
from anyio.abc import TaskGroup

from coordinator.rules.stopping import finish, stop
from coordinator.service import Coordinator
from waggle.console import note

_ONE_KEY_PRESS = 0.5
"""Signals within this many seconds count as one: make and other wrappers repeat a Ctrl-C that the terminal sent."""


@contextmanager
def ignoring_interrupts() -> Iterator[None]:
    """For the moment in which a result is saved, when an impatient user may still be pressing Ctrl-C."""
    numbers = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
    before = [signal.signal(number, signal.SIG_IGN) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)


async def obey_signals(coordinator: Coordinator, tasks: TaskGroup) -> None:
    """End the run in steps, one for each signal.

    The first signal stops the swarm and the queue, the second skips the seal, and the third exits. A hang-up counts
    only as the first, because a closing terminal sends several and none of them means impatience.
    """
    state = coordinator.log.state
    hang_up = [] if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN else [signal.SIGHUP]  # As under nohup.
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, *hang_up) as signals:
        last, stopped = -math.inf, False
        async for number in signals:
            if anyio.current_time() - last < _ONE_KEY_PRESS or (stopped and number == signal.SIGHUP):
                continue
            if stopped:
                break
            last, stopped = anyio.current_time(), True
            note("\nThe champion is kept. Press Ctrl-C again to skip the sealed measurement.")
            tasks.start_soon(coordinator.emit, stop(state, "user"))
    await coordinator.emit(finish(state))
