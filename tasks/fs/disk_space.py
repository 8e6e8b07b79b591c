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
    """Of the disk that holds this folder, or the temporary one."""
    disk = os.statvfs(folder or tempfile.gettempdir())
    return disk.f_bavail * disk.f_frsize < _ENOUGH


def blames_the_disk(problem: BaseException) -> bool:
    if isinstance(problem, BaseExceptionGroup):
        return any(map(blames_the_disk, problem.exceptions))
    return isinstance(problem, OSError) and problem.errno in (errno.ENOSPC, errno.EDQUOT)


async def wait_for_space() -> None:
    """After a failure. It takes a second at least, since undoing what failed may have freed a little."""
    logger.warning("the disk of %s is full; waiting until you make room.", tempfile.gettempdir())
    await anyio.sleep(1)
    while is_full():
        await anyio.sleep(0.5)
