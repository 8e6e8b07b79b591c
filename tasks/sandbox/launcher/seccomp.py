"""Builds the system call filter, which closes what Landlock leaves open."""

import ctypes
import errno
import functools
import os
import signal
import struct
from collections.abc import Iterator
from typing import NamedTuple

from tasks.sandbox.launcher import kernel, landlock

_ALLOW = 0x7FFF0000
_ASK = 0x7FC00000  # The supervisor decides.
_FAIL = 0x00050000
_PRETEND = _FAIL | 0
_DENY = _FAIL | errno.EPERM
_ABSENT = _FAIL | errno.ENOSYS

_LOAD, _AND, _IF_EQUAL, _IF_ABOVE, _RETURN = 0x20, 0x54, 0x15, 0x25, 0x06
_NEWEST_REVIEWED_CALL = 462  # Later calls (setxattrat, file_setattr, ...) and the x32 range look absent.
_EVERY_BIT = 0xFFFFFFFF

METADATA_CALLS = ("chmod", "fchmod", "fchmodat", "fchmodat2", "utimensat")
LINK_CALLS = ("link", "linkat")
SIGNAL_CALLS = ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")
SCHEDULING_CALLS = ("prlimit64", "sched_setaffinity", "sched_setattr", "sched_setparam", "sched_setscheduler")


class Argument(NamedTuple):
    """A condition on a system call: that its argument at `position`, after masking, has this value."""

    position: int
    equals: int
    mask: int = _EVERY_BIT


class Rule(NamedTuple):
    """A rule says what happens to these calls. The first rule that matches a call decides it."""

    calls: tuple[str, ...]
    action: int
    when: tuple[Argument, ...] = ()


class Needs(NamedTuple):
    """What the filter depends on. Those without a word are as in `Launch` and `Confinement`."""

    landlock_abi: int
    count_cpu: bool = False
    network: bool = False
    random_layout: bool = False
    is_apart: bool = False
    """The command has namespaces of its own, in which it can reach nothing else."""
    is_pinned: bool = False
    """It is held to one core."""


def _rules(needs: Needs) -> Iterator[Rule]:
    landlock_abi, count_cpu, network, random_layout, is_apart, is_pinned = needs
    if is_apart and not network:
        yield Rule(("socket", "socketpair"), _ALLOW, (Argument(0, 1),))  # Unix
    if network or is_apart:
        yield Rule(("socket",), _ALLOW, (Argument(0, 2),))  # IPv4
        yield Rule(("socket",), _ALLOW, (Argument(0, 10),))  # IPv6
        yield Rule(("socket",), _ALLOW, (Argument(0, 16), Argument(2, 0)))  # The list of routes, for the resolver
    # A datagram pair could still send to any named socket.
    yield Rule(("socket",), _FAIL | errno.EACCES)
    yield Rule(("socketpair",), _ALLOW, (Argument(0, 1), Argument(1, 1, mask=0b1011)))  # Unix; stream or seqpacket
    yield Rule(("socketpair",), _FAIL | errno.EACCES)
    yield Rule(("io_uring_setup",), _ABSENT)  # Its operations bypass this filter.
    yield Rule(("bpf", "setns", "unshare", "syslog"), _DENY)

    # Places outside the file system where an answer could wait for a later run.
    yield Rule(("add_key", "request_key", "keyctl"), _DENY)
    if not is_apart:
        yield Rule(("shmget", "shmat", "shmctl", "msgget", "msgsnd", "msgrcv", "msgctl"), _DENY)
        yield Rule(("semget", "semop", "semtimedop", "semctl", "mq_open", "mq_unlink"), _DENY)

    # Landlock guards a file's content, but not its mode, dates, owner or attributes. A read-only mount does.
    yield Rule(("utimensat",) if is_apart else METADATA_CALLS, _ASK)
    yield Rule(("utime", "utimes", "futimesat"), _ABSENT)
    yield Rule(("chown", "fchown", "lchown", "fchownat"), _PRETEND)  # tar and cp -p expect it to work for root.
    yield Rule(("setxattr", "lsetxattr", "fsetxattr"), _FAIL | errno.ENOTSUP)
    yield Rule(("removexattr", "lremovexattr", "fremovexattr"), _FAIL | errno.ENOTSUP)
    for request in (0x40086602, 0x401C5820, 0x40087602):  # FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR, FS_IOC_SETVERSION
        yield Rule(("ioctl",), _DENY, (Argument(1, request),))

    # These go on, but are noted: a watch on a file's folder misses what is written through a hard link elsewhere.
    yield Rule(LINK_CALLS, _ASK)

    # Landlock checks truncation after the open. By then FUSE, as under some containers, has emptied the file.
    yield Rule(("openat2",), _ABSENT)  # Its flags are out of a filter's sight.
    for name, flags in (("open", 1), ("openat", 2)):
        for mode in (os.O_RDONLY, os.O_ACCMODE):
            yield Rule((name,), _DENY, (Argument(flags, mode | os.O_TRUNC, mask=os.O_ACCMODE | os.O_TRUNC),))

    # A command that knew of its one core would start fewer threads than it does alone, and that would go unseen.
    if is_pinned:
        yield Rule(("sched_getaffinity",), _ASK)
        yield Rule(("sched_setaffinity",), _PRETEND)

    # Slowing down the launcher would slow down the champion, which it starts next.
    if is_apart:
        yield Rule(SCHEDULING_CALLS, _DENY, (Argument(0, 1),))
    else:
        yield Rule(SCHEDULING_CALLS, _ALLOW, (Argument(0, 0),))
        yield Rule(SCHEDULING_CALLS, _ASK)
    yield Rule(("setpriority",), _ALLOW, (Argument(0, os.PRIO_PROCESS), Argument(1, 0)))
    yield Rule(("setpriority", "ioprio_set"), _DENY)

    # Once the supervisor stops answering no process can leave its group, and a group is killed in one step.
    yield Rule(("setsid", "setpgid"), _ASK)

    if random_layout:
        yield Rule(("personality",), _ALLOW, (Argument(0, _EVERY_BIT),))  # This only asks.
        yield Rule(("personality",), _DENY)
    if count_cpu or is_pinned:
        yield Rule(("rt_sigaction",), _ASK, (Argument(0, signal.SIGCHLD),))
    if landlock_abi < landlock.SIGNALS_SINCE and not is_apart:
        yield Rule(SIGNAL_CALLS, _ASK)
        yield Rule(("pidfd_send_signal",), _ABSENT)
        for name, request in (("fcntl", 8), ("fcntl", 15), ("ioctl", 0x8901), ("ioctl", 0x8902)):  # Who gets SIGIO.
            yield Rule((name,), _DENY, (Argument(1, request),))
    if landlock_abi < landlock.TRUNCATE_SINCE and not is_apart:
        yield Rule(("truncate",), _DENY)


def _instruction(code: int, value: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("=HBBI", code, if_true, if_false, value)


def assemble(rules: Iterator[Rule]) -> bytes:
    """Compile the rules to classic BPF.

    The program reads `struct seccomp_data`: the call's number at 0, the architecture at 4, and arguments from 16.
    """
    code = [
        _instruction(_LOAD, 4),
        _instruction(_IF_EQUAL, kernel.AUDIT_ARCH, if_true=1),
        _instruction(_RETURN, _ABSENT),
        _instruction(_LOAD, 0),
        _instruction(_IF_ABOVE, _NEWEST_REVIEWED_CALL, if_false=1),
        _instruction(_RETURN, _ABSENT),
    ]
    for rule in rules:
        for number in (kernel.NUMBERS[name] for name in rule.calls if name in kernel.NUMBERS):
            block = [_instruction(_RETURN, rule.action)]
            for position, equals, mask in rule.when:
                load = [_instruction(_LOAD, 16 + 8 * position), _instruction(_AND, mask)]
                block = [*load, _instruction(_IF_EQUAL, equals, if_false=len(block)), *block]
            if rule.when:
                block.append(_instruction(_LOAD, 0))
            code += [_instruction(_IF_EQUAL, number, if_false=len(block)), *block]
    return b"".join([*code, _instruction(_RETURN, _ALLOW)])


@functools.cache
def program(needs: Needs) -> bytes:
    return assemble(_rules(needs))


def install(code: bytes) -> int:
    """Filter this process and all that it starts. Return the descriptor on which the supervisor is asked."""
    set_filter, new_listener = 1, 8
    buffer = ctypes.create_string_buffer(code)
    return kernel.call("seccomp", set_filter, new_listener, struct.pack("HP", len(code) // 8, ctypes.addressof(buffer)))
