"""Runs a child process that ends when this process does, and that can be restarted."""

import os
import signal
import subprocess
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from tasks.sandbox.launcher import kernel

MOST_RESTARTS, RESTART_WINDOW = 3, 60
_STOP_WITHIN = 10


class ManagedProcess:
    process: subprocess.Popen[bytes]

    def __init__(
        self, name: str, command: Sequence[str | Path], folder: Path, env: Mapping[str, str], pass_fds: Sequence[int]
    ) -> None:
        self.name, self.output = name, folder / f"{name}.log"
        self._command, self._env, self._pass_fds = command, env, pass_fds
        self._restarts: deque[float] = deque(maxlen=MOST_RESTARTS)

    def describe_exit(self) -> str | None:
        """Say how the process ended, or return None if it is still running."""
        status = self.process.poll()
        if status is None:
            return None
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        return f"the {self.name} {how}; its output is in {self.output}"

    def restart(self) -> bool:
        """Start the process again. Return False instead if it keeps dying."""
        if len(self._restarts) == MOST_RESTARTS and time.monotonic() - self._restarts[0] < RESTART_WINDOW:
            return False
        self._restarts.append(time.monotonic())
        self._start()
        return True

    def _start(self) -> None:
        """Start the process. Call this from the main thread: the kernel ties the child to the thread that forks."""
        parent = os.getpid()

        def end_with_parent() -> None:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            kernel.prctl(kernel.PR_SET_PDEATHSIG, signal.SIGINT)
            if os.getppid() != parent:
                os._exit(1)

        with open(self.output, "ab") as file:
            # In a session of its own, Ctrl-C does not reach it: the coordinator needs it to finish the run.
            self.process = subprocess.Popen(
                self._command,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                env=self._env,
                pass_fds=self._pass_fds,
                start_new_session=True,
                preexec_fn=end_with_parent,
            )


@contextmanager
def managed_process(
    name: str, command: Sequence[str | Path], folder: Path, env: Mapping[str, str], pass_fds: Sequence[int] = ()
) -> Iterator[ManagedProcess]:
    started = ManagedProcess(name, command, folder, env, pass_fds)
    started._start()
    try:
        yield started
    finally:
        started.process.send_signal(signal.SIGINT)
        try:
            started.process.wait(_STOP_WITHIN)
        except subprocess.TimeoutExpired:
            started.process.kill()
            started.process.wait()
