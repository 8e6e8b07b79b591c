"""Makes raw Linux system calls, and lists their numbers on the processors that the sandbox knows."""

import ctypes
import os

_libc = ctypes.CDLL(None, use_errno=True)
_MACHINE = os.uname().machine

# name: (x86_64, aarch64); None where the processor has no such call.
_NUMBERS: dict[str, tuple[int | None, int | None]] = {
    "add_key": (248, 217), "bpf": (321, 280), "capset": (126, 91), "chmod": (90, None), "chown": (92, None),
    "fchmod": (91, 52), "fchmodat": (268, 53), "fchown": (93, 55), "fchownat": (260, 54), "fcntl": (72, 25),
    "fremovexattr": (199, 16), "fsetxattr": (190, 7), "futimesat": (261, None), "ioctl": (16, 29),
    "ioprio_set": (251, 30), "keyctl": (250, 219), "kill": (62, 129), "lchown": (94, None),
    "lremovexattr": (198, 15), "lsetxattr": (189, 6), "mq_open": (240, 180), "mq_unlink": (241, 181),
    "msgctl": (71, 187), "msgget": (68, 186), "msgrcv": (70, 188), "msgsnd": (69, 189), "open": (2, None),
    "openat": (257, 56), "prctl": (157, 167), "prlimit64": (302, 261), "removexattr": (197, 14),
    "request_key": (249, 218), "rt_sigaction": (13, 134), "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240), "sched_setaffinity": (203, 122), "sched_setattr": (314, 274),
    "sched_setparam": (142, 118), "sched_setscheduler": (144, 119), "seccomp": (317, 277), "semctl": (66, 191),
    "semget": (64, 190), "semop": (65, 193), "semtimedop": (220, 192), "setns": (308, 268), "setpgid": (109, 154),
    "setpriority": (141, 140), "setsid": (112, 157), "setxattr": (188, 5), "shmat": (30, 196), "shmctl": (31, 195),
    "shmget": (29, 194), "socket": (41, 198), "socketpair": (53, 199), "syslog": (103, 116), "tgkill": (234, 131),
    "tkill": (200, 130), "truncate": (76, 45), "unshare": (272, 97), "utime": (132, None), "utimensat": (280, 88),
    "utimes": (235, None), "personality": (135, 92), "clone": (56, 220), "mount": (165, 40),
    "pidfd_send_signal": (424, 424), "io_uring_setup": (425, 425), "openat2": (437, 437),
    "landlock_create_ruleset": (444, 444), "landlock_add_rule": (445, 445), "landlock_restrict_self": (446, 446),
    "fchmodat2": (452, 452), "mount_setattr": (442, 442), "sched_getaffinity": (204, 123),
    "link": (86, None), "linkat": (265, 37),
}  # fmt: skip
_COLUMN, AUDIT_ARCH = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}.get(_MACHINE, (None, 0))

SUPPORTED = os.uname().sysname == "Linux" and _COLUMN is not None
NUMBERS = {
    name: number
    for name, row in _NUMBERS.items()
    if SUPPORTED and _COLUMN is not None and (number := row[_COLUMN]) is not None
}
NAMES = {number: name for name, number in NUMBERS.items()}

PR_SET_PDEATHSIG = 1
PR_SET_DUMPABLE = 4
PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38


def call(name: str, *arguments: int | bytes | None) -> int:
    words = (ctypes.c_long(argument) if isinstance(argument, int) else argument for argument in arguments)
    result: int = _libc.syscall(ctypes.c_long(NUMBERS[name]), *words)
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{name}: {os.strerror(code)}")
    return result


def prctl(option: int, value: int) -> None:
    if SUPPORTED:
        call("prctl", option, value, 0, 0, 0)


def drop_privileges() -> None:
    """Give up every capability for good, so that a command of root's is held like anyone else's."""
    prctl(PR_SET_NO_NEW_PRIVS, 1)
    version_3 = (0x20080522).to_bytes(4, "little") + bytes(4)
    call("capset", version_3, bytes(24))
