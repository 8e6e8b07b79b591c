"""Lets a timed command run alone among all the launchers of this user on this machine.

Every running command holds the floor: shared, or exclusively if it is timed. A timed command first closes the gate.
The others look at the gate a few dozen times a second, and pause and leave the floor while it is closed.
"""

import fcntl
import os


class TimingLock:
    def __init__(self, folder: str) -> None:
        flags = os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW
        self._gate = os.open(f"{folder}/waggle-{os.getuid()}-gate.lock", flags, 0o600)
        self._floor = os.open(f"{folder}/waggle-{os.getuid()}-floor.lock", flags, 0o600)

    def take(self, alone: bool) -> None:
        mode = fcntl.LOCK_EX if alone else fcntl.LOCK_SH
        fcntl.flock(self._gate, mode)
        fcntl.flock(self._floor, mode)
        if not alone:
            fcntl.flock(self._gate, fcntl.LOCK_UN)

    def leave(self) -> None:
        fcntl.flock(self._floor, fcntl.LOCK_UN)
        fcntl.flock(self._gate, fcntl.LOCK_UN)

    def gate_is_closed(self) -> bool:
        try:
            fcntl.flock(self._gate, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        fcntl.flock(self._gate, fcntl.LOCK_UN)
        return False
