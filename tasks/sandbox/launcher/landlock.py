"""Uses Landlock to limit which files a command may open, and (on newer kernels) whom it may signal."""

import os
import stat
import struct

from tasks.sandbox.launcher import kernel
from tasks.sandbox.launcher.messages import Confinement

TRUNCATE_SINCE = 3
SIGNALS_SINCE = 6
_SOCKETS_SINCE = 9

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_MAKE_DEVICE = 1 << 6 | 1 << 11
_TRUNCATE, _IOCTL_DEVICE, _CONNECT_TO_A_SOCKET_OUTSIDE = 1 << 14, 1 << 15, 1 << 16
_ON_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL_DEVICE
_ABSTRACT_SOCKETS_AND_SIGNALS = 0b11


def abi() -> int:
    """Return the version of Landlock in this kernel, or raise OSError if there is none."""
    return kernel.call("landlock_create_ruleset", None, 0, 1)


def ruleset(confinement: Confinement) -> int:
    """Return a descriptor for `restrict` that allows these paths and nothing else."""
    version = confinement.landlock_abi
    handled = (1 << {1: 13, 2: 14, 3: 15, 4: 15}.get(version, 16)) - 1
    scopes = _ABSTRACT_SOCKETS_AND_SIGNALS if version >= SIGNALS_SINCE else 0
    never = _CONNECT_TO_A_SOCKET_OUTSIDE if version >= _SOCKETS_SINCE else 0
    attributes = struct.pack("=QQQ", handled | never, 0, scopes)
    rules = kernel.call("landlock_create_ruleset", attributes, len(attributes), 0)
    for path in (*confinement.readable, "/proc/self"):
        _allow(rules, path, _EXECUTE | _READ_FILE | _READ_DIR)
    for path in confinement.writable:
        _allow(rules, path, handled & ~_MAKE_DEVICE)
    return rules


def restrict(rules: int) -> None:
    kernel.call("landlock_restrict_self", rules, 0)


def _allow(rules: int, path: str, rights: int) -> None:
    try:
        target = os.open(path, os.O_PATH)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return
    try:
        if not stat.S_ISDIR(os.fstat(target).st_mode):
            rights &= _ON_FILES
        kernel.call("landlock_add_rule", rules, 1, struct.pack("=Qi", rights, target), 0)
    finally:
        os.close(target)
