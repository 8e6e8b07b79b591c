"""Lets one job at a time hold a task's devices, among all of this user's Waggle processes on the machine."""

import os
import stat
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager

import anyio

from tasks.errors import TaskError
from tasks.sandbox.launcher_pool import lock_folder

_LOOK_EVERY = 0.02


def device_number(device: str) -> int:
    """Return the device's number, and raise `TaskError` unless it is a character device.

    A file or a folder is refused because a candidate could leave an answer there for a later run.
    """
    try:
        status = os.stat(device)
    except OSError as problem:
        raise TaskError(f"[run] devices names {device} ({problem.strerror}); correct or remove it.") from None
    if not stat.S_ISCHR(status.st_mode):
        raise TaskError(f"[run] devices names {device}, which is no character device; name one, such as /dev/nvidia0.")
    return status.st_rdev


@asynccontextmanager
async def holding(devices: Sequence[str]) -> AsyncIterator[None]:
    """Wait until these devices are free, and hold them while the block runs."""
    with ExitStack() as held:
        for number in sorted(set(map(device_number, devices))):  # In one order, so that no two wait for each other.
            path = f"{lock_folder()}/waggle-{os.getuid()}-device-{number}.lock"
            lock = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600)
            held.callback(os.close, lock)
            while not _take(lock):
                await anyio.sleep(_LOOK_EVERY)
        yield


def _take(lock: int) -> bool:
    import fcntl  # Windows has none, and imports this file to read a run.

    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
