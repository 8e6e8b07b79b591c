"""Answers the system calls that the filter cannot decide alone, because they name a path or a process."""

import contextlib
import ctypes
import errno
import fcntl
import os
import struct

from tasks.sandbox.launcher import kernel, processes
from tasks.sandbox.launcher.messages import Confinement
from tasks.sandbox.launcher.seccomp import METADATA_CALLS, SCHEDULING_CALLS, SIGNAL_CALLS

_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_NOTIFICATION = struct.Struct("=QIIiIQ6Q")
_CONTINUE = 1
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW = -100, 0x100
_SIG_IGN, _SA_NOCLDWAIT = 1, 2
_UTIME_OMIT = 2**30 - 2
_RESOLVE_IN_ROOT = 0x10


def answer(listener: int, confinement: Confinement, cores: set[int]) -> tuple[str, int]:
    """Return the call's name and its error, or 0. `cores` are those that a command which is held to one is told of."""
    notification = bytearray(_NOTIFICATION.size)
    try:
        fcntl.ioctl(listener, _RECEIVE, notification)
    except OSError:
        return "", 0  # The caller was interrupted or killed while it waited.
    cookie, pid, _, number, _, _, *arguments = _NOTIFICATION.unpack(notification)
    name = kernel.NAMES[number]
    result = error = flags = 0
    try:
        if name in METADATA_CALLS:
            _change_metadata(name, pid, arguments, confinement)
        elif name == "sched_getaffinity":
            result = _tell_cores(pid, arguments[1] & 0xFFFFFFFF, arguments[2], cores)
        elif _may_go_on(name, pid, arguments):
            flags = _CONTINUE
        else:
            error = errno.EPERM
    except OSError as problem:
        error = problem.errno or errno.EPERM
    except (OverflowError, ValueError, struct.error):
        error = errno.EFAULT
    with contextlib.suppress(OSError):
        fcntl.ioctl(listener, _SEND, struct.pack("=QqiI", cookie, result, -error, flags))
    return name, error


def _tell_cores(pid: int, room: int, address: int, cores: set[int]) -> int:
    mask = sum(1 << core for core in cores).to_bytes(8 * (max(cores) // 64 + 1), "little")
    if room < len(mask):
        raise OSError(errno.EINVAL, "the mask is too short")
    with open(f"/proc/{pid}/mem", "wb", buffering=0) as memory:
        return os.pwrite(memory.fileno(), mask, address)


def _may_go_on(name: str, pid: int, arguments: list[int]) -> bool:
    if name in SIGNAL_CALLS or name in SCHEDULING_CALLS:
        target = abs(_signed(arguments[0]))  # A group is named after the process that made it.
        return target == 0 or processes.is_descendant(target)
    if name == "rt_sigaction" and arguments[1]:
        # The kernel forgets the CPU time of children that nobody waits for.
        handler, flags = struct.unpack("=QQ", _read(pid, arguments[1], 16))
        return bool(handler != _SIG_IGN and not flags & _SA_NOCLDWAIT)
    return True


def _change_metadata(name: str, pid: int, arguments: list[int], confinement: Confinement) -> None:
    """Make the change on the caller's behalf. If its own call went on, it could swap the path after the check."""
    if name == "chmod":
        folder, path, value, flags = _AT_FDCWD, arguments[0], arguments[1], 0
    elif name == "fchmod":
        folder, path, value, flags = arguments[0], 0, arguments[1], 0
    elif name == "fchmodat":
        folder, path, value, flags = arguments[0], arguments[1], arguments[2], 0
    else:
        folder, path, value, flags = arguments[:4]
    target = _open(pid, _signed(folder), path, not flags & _AT_SYMLINK_NOFOLLOW, is_apart=bool(confinement.mounts))
    try:
        handle = f"/proc/self/fd/{target}"
        place = os.readlink(handle) + "/"
        is_own = not place.startswith("/dev/") and any(place.startswith(root + "/") for root in confinement.writable)
        if not (is_own or confinement.mounts):  # In namespaces, all else is mounted read-only.
            raise PermissionError(errno.EPERM, place)
        if name == "utimensat":
            kernel.call(name, _AT_FDCWD, handle.encode(), _times(pid, value, target) if value else None, 0)
        else:
            os.chmod(handle, value & 0o777)
    finally:
        os.close(target)


def _times(pid: int, address: int, target: int) -> bytes:
    """Return the caller's two timestamps, with the modification time always set.

    A change of the access time alone would look like a read, and outlast the run.
    """
    times = _read(pid, address, 32).ljust(32)
    if struct.unpack("=4q", times)[3] == _UTIME_OMIT:
        return times[:16] + struct.pack("=2q", *divmod(os.fstat(target).st_mtime_ns, 10**9))
    return times


def _open(pid: int, folder: int, address: int, follow: bool, is_apart: bool) -> int:
    start = os.fsencode(f"/proc/{pid}/cwd" if folder == _AT_FDCWD else f"/proc/{pid}/fd/{folder}")
    path = _read(pid, address, 4096).partition(b"\0")[0] if address else b""
    if not path:
        return os.open(start, os.O_PATH)
    flags = os.O_PATH | os.O_CLOEXEC | (0 if follow else os.O_NOFOLLOW)
    if is_apart:
        root = os.open(f"/proc/{pid}/root", os.O_PATH)
        try:
            how = struct.pack("=3Q", flags, 0, _RESOLVE_IN_ROOT)
            return kernel.call("openat2", root, os.path.join(os.readlink(start), path), how, len(how))
        finally:
            os.close(root)
    if path.startswith(b"/proc/self/"):
        path = path.replace(b"self", b"%d" % pid, 1)
    return os.open(os.path.join(start, path), flags)


def _read(pid: int, address: int, size: int) -> bytes:
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), size, address)


def _signed(word: int) -> int:
    return ctypes.c_int32(word).value
