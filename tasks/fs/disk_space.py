"""Waits out a full disk."""

import errno
import logging
import os
import tempfile
from pathlib import Path

import anyio

_ENOUGH = 2**20

logger = logging.getLogger(__name__)


def is_full(folder: Path | None = None) -> bool:
    """Return whether the disk that holds this folder is full. The default is the temporary folder."""
    disk = os.statvfs(folder or tempfile.gettempdir())
    return disk.f_bavail * disk.f_frsize < _ENOUGH


def blames_the_disk(problem: BaseException) -> bool:
    """Return whether the exception, or one in its group, is due to a full disk or quota."""
    if isinstance(problem, BaseExceptionGroup):
        return any(map(blames_the_disk, problem.exceptions))
    return isinstance(problem, OSError) and problem.errno in (errno.ENOSPC, errno.EDQUOT)


async def wait_for_space() -> None:
    """Wait for free space after a write has failed.

    This takes a second at least, since undoing what failed may have freed a little.
    """
    logger.warning("the disk of %s is full; waiting until you make room.", tempfile.gettempdir())
    await anyio.sleep(1)
    while is_full():
        await anyio.sleep(0.5)
