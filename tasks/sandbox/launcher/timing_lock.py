"""Lets a command that needs a quiet machine run alone among all the launchers of this user on this machine.

Every running command holds the run lock: shared, or exclusively if it runs alone. Such a command first closes the
gate, which is a second lock. The others check the gate a few dozen times a second, and while it is closed they pause
and release the run lock.
"""

import fcntl
import os
import time


class TimingLock:
    def __init__(self, folder: str) -> None:
        flags = os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW
        self._gate = os.open(f"{folder}/waggle-{os.getuid()}-gate.lock", flags, 0o600)
        # All Waggle processes of the user must agree on this file's name.
        self._run_lock = os.open(f"{folder}/waggle-{os.getuid()}-floor.lock", flags, 0o600)
        self.waited = 0.0

    def take(self, alone: bool) -> None:
        mode, since = fcntl.LOCK_EX if alone else fcntl.LOCK_SH, time.monotonic()
        fcntl.flock(self._gate, mode)
        fcntl.flock(self._run_lock, mode)
        if not alone:
            fcntl.flock(self._gate, fcntl.LOCK_UN)
        self.waited += time.monotonic() - since

    def leave(self) -> None:
        fcntl.flock(self._run_lock, fcntl.LOCK_UN)
        fcntl.flock(self._gate, fcntl.LOCK_UN)

    def gate_is_closed(self) -> bool:
        try:
            fcntl.flock(self._gate, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        fcntl.flock(self._gate, fcntl.LOCK_UN)
        return False
