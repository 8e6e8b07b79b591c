"""Is the first process of a command's namespaces: it starts the command, waits for it, and ends what is left.

The command cannot be the first process itself, because that one is deaf to its own signals and inherits every orphan.
"""

import contextlib
import json
import os
import signal
import time
from typing import NamedTuple, NoReturn

from tasks.sandbox.launcher.messages import Launch
from tasks.sandbox.launcher.processes import Reaper

_REPORT = 5
"""The command's own descriptors are those below this one."""


class Ending(NamedTuple):
    status: int
    time: float
    """When the command ended, on the monotonic clock. Taking its namespaces down comes later."""
    cpu_time: float
    peak_memory: int


def run(launch: Launch, report: int) -> NoReturn:
    if os.getpid() != 1:
        # Anywhere else, the `kill` below would end all of the user's processes.
        raise OSError("the command has no process namespace of its own; try --sandbox landlock")
    os.dup2(report, _REPORT, inheritable=False)
    os.closerange(_REPORT + 1, 2**16)
    ending: Ending | str
    try:
        command = os.posix_spawn("/bin/sh", ["sh", "-c", launch.command], launch.env)
    except (OSError, ValueError) as problem:
        ending = str(problem)
    else:
        os.closerange(0, _REPORT)
        reaper = Reaper()
        while command not in reaper.statuses:
            reaper.wait()
        ended = time.monotonic()
        # The kernel would end the others too, but forget their CPU time.
        with contextlib.suppress(ProcessLookupError, ChildProcessError):
            os.kill(-1, signal.SIGKILL)
            while True:
                reaper.wait()
        ending = Ending(reaper.statuses[command], ended, reaper.cpu_time, reaper.peak_memory)
    os.write(_REPORT, json.dumps(ending).encode())
    os._exit(0)


def read_ending(report: int) -> Ending | None:
    """Return what the first process reported, or None if it was killed before it could."""
    with open(report, "rb") as file:
        ending = json.loads(file.read() or "null")
    if isinstance(ending, str):
        raise OSError(ending)
    return Ending(*ending) if ending else None
