"""Gives a command a machine of its own: its own files, processes, loopback network and shared memory."""

import contextlib
import fcntl
import os
import signal
import socket
import struct

from tasks.sandbox.launcher import kernel
from tasks.sandbox.launcher.messages import MAX_FILE, Confinement

TEMPORARY = ["/tmp", "/var/tmp", "/dev/shm"]
WRITABLE = [*TEMPORARY, "/dev/pts"]

_NEW_MOUNTS, _NEW_IPC, _NEW_USERS, _NEW_PIDS, _NEW_NETWORK = 1 << 17, 1 << 27, 1 << 28, 1 << 29, 1 << 30
_READ_ONLY, _NO_SUID, _NO_DEVICES, _NO_EXEC, _BIND, _RECURSIVE, _PRIVATE = 1, 2, 4, 8, 1 << 12, 1 << 14, 1 << 18
_AT_FDCWD, _AT_RECURSIVE = -100, 0x8000
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_LINKS = {
    "dev/fd": "/proc/self/fd",
    "dev/stdin": "fd/0",
    "dev/stdout": "fd/1",
    "dev/stderr": "fd/2",
    "dev/ptmx": "pts/ptmx",
}
_USER, _GROUP = os.geteuid(), os.getegid()


def fork(network: bool) -> int:
    """Work like `os.fork`, but make the child the first process of new namespaces."""
    flags = _NEW_USERS | _NEW_MOUNTS | _NEW_PIDS | _NEW_IPC | (0 if network else _NEW_NETWORK)
    return kernel.call("clone", flags | signal.SIGCHLD, 0, 0, 0, 0)


def furnish(confinement: Confinement, memory: int | None) -> None:
    """Build the file system in the new namespaces, and make it this process's root."""
    _write("/proc/self/setgroups", "deny")
    _write("/proc/self/uid_map", f"{_USER} {_USER} 1")
    _write("/proc/self/gid_map", f"{_GROUP} {_GROUP} 1")
    _mount("", "/", "", _RECURSIVE | _PRIVATE)
    # The new root lies on top of the old one. Until the chroot, an absolute path is still the host's.
    _mount("tmpfs", "/", "tmpfs", _NO_SUID | _NO_DEVICES, f"size={memory or MAX_FILE},mode=755")
    os.chdir("/..")
    _make_mount_points(confinement)
    _mount("proc", "proc", "proc", _READ_ONLY | _NO_SUID | _NO_DEVICES | _NO_EXEC)
    # A task may name one of the host's terminals as its device, which new ones would cover.
    if not any(target.startswith("/dev/pts/") for _, target, _ in confinement.mounts or ()):
        _mount("devpts", "dev/pts", "devpts", _NO_SUID | _NO_EXEC, "ptmxmode=666,max=64")
    read_only = struct.pack("=4Q", _READ_ONLY, 0, 0, 0)
    for source, target, kind in confinement.mounts or ():
        if kind != "link":
            try:
                _mount(source, f".{target}", "", _BIND | _RECURSIVE)
            except FileNotFoundError:
                continue
            if not kind.startswith("writable"):
                kernel.call("mount_setattr", _AT_FDCWD, os.fsencode(f".{target}"), _AT_RECURSIVE, read_only, 32)
    # Only a capability could undo this. It also keeps the command from making a user namespace, and so getting one.
    os.chroot(".")
    if not confinement.network:
        with socket.socket(type=socket.SOCK_DGRAM) as any_socket:
            fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


def _make_mount_points(confinement: Confinement) -> None:
    """Call it before the first mount. Links come last, so that nothing is made in a folder of the host's."""
    made = {""}

    def make_folder(path: str) -> None:
        if path not in made:
            make_folder(path.rpartition("/")[0])
            os.mkdir(f".{path}")
            made.add(path)

    for folder in (*WRITABLE, "/proc", "/etc"):
        make_folder(folder)
    for folder in TEMPORARY:
        os.chmod(f".{folder}", 0o1777)
    _write("etc/hosts", f"127.0.0.1 localhost {os.uname().nodename}\n::1 localhost\n")
    links = dict(_LINKS)
    for source, target, kind in confinement.mounts or ():
        make_folder(target if kind.endswith("folder") else target.rpartition("/")[0])
        if kind == "link":
            links[f".{target}"] = source
        elif kind.endswith("file"):
            os.close(os.open(f".{target}", os.O_CREAT | os.O_RDONLY))
    for path, text in links.items():
        with contextlib.suppress(FileExistsError):
            os.symlink(text, path)


def _mount(source: str, target: str, kind: str, flags: int, options: str = "") -> None:
    try:
        kernel.call("mount", os.fsencode(source), os.fsencode(target), kind.encode(), flags, options.encode())
    except OSError as problem:
        raise OSError(problem.errno, f"{problem.strerror} ({source or target})") from None


def _write(path: str, text: str) -> None:
    file = os.open(path, os.O_WRONLY | os.O_CREAT, 0o644)
    os.write(file, text.encode())
    os.close(file)
