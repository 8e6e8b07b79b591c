"""Turns Ctrl-C and other signals into an orderly end of the run."""

import math
import signal

import anyio
from anyio.abc import TaskGroup

from coordinator.rules.stopping import finish, stop
from coordinator.service import Coordinator
from waggle.console import note

_ONE_KEY_PRESS = 0.5
"""make and other wrappers pass on a Ctrl-C that the terminal has already sent."""


async def obey_signals(coordinator: Coordinator, tasks: TaskGroup) -> None:
    """The first stops the swarm and the queue, the next skips the sealed measurement, and the one after that exits.

    A hang-up is never the next one: a closing terminal sends several, and nobody is there to be impatient.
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
