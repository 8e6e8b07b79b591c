"""Forks the launcher, confines the fork, and turns it into the command."""

import os
import resource
import signal
import socket
import time
from typing import NamedTuple, NoReturn

from tasks.sandbox.launcher import kernel, landlock, processes, seccomp
from tasks.sandbox.launcher.messages import MAX_FILE, Launch

_SPARE_THREADS = 4096


class StartedCommand(NamedTuple):
    pid: int
    started: float
    """This is the time on the monotonic clock just after the command was confined."""
    cpu_before: float
    listener: int | None


def spawn(launch: Launch, pipes: list[int]) -> StartedCommand:
    """Start the command, with these pipes as its descriptors from 1 on."""
    confinement = launch.confinement
    code = b""
    if confinement:
        code = seccomp.program(confinement.landlock_abi, launch.count_cpu, confinement.network, launch.random_layout)
    rules = landlock.ruleset(confinement) if confinement else None
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours:
        with theirs:
            pid = os.fork()
            if pid == 0:
                _become(launch, pipes, rules, code, theirs)
        if rules is not None:
            os.close(rules)
        report, descriptors, _, _ = socket.recv_fds(ours, 4096, 1)
        # The socket closes at exec. Anything more on it says why the command could not start.
        problem = report if not report.startswith(b"+") else ours.recv(4096)
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    if problem or not report:
        os.waitpid(pid, 0)
        for descriptor in descriptors:
            os.close(descriptor)
        raise OSError(problem.decode() or "the command was killed before it started")
    started, cpu_before = map(float, report.split())
    return StartedCommand(pid, started, cpu_before, descriptors[0] if descriptors else None)


def _become(launch: Launch, pipes: list[int], rules: int | None, code: bytes, parent: socket.socket) -> NoReturn:
    try:
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        # The launcher holds 3 and 4 for its whole life, so nothing that is still needed here has those numbers.
        for number, pipe in enumerate(pipes, start=1):
            os.dup2(pipe, number)
        os.chdir(launch.cwd)
        for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT):
            signal.signal(number, signal.SIG_DFL)
        _lower(resource.RLIMIT_CORE, 0)
        _lower(resource.RLIMIT_FSIZE, MAX_FILE)
        # A backstop between two looks of the watchdog. It counts threads, of the whole user.
        _lower(resource.RLIMIT_NPROC, processes.thread_count() + _SPARE_THREADS)
        kernel.prctl(kernel.PR_SET_PDEATHSIG, signal.SIGKILL)
        listeners = []
        if rules is not None:
            landlock.allow_reading(rules, "/proc/self")
            kernel.drop_privileges()
            landlock.restrict(rules)
            listeners.append(seccomp.install(code))
        socket.send_fds(parent, [b"+%r %r" % (time.monotonic(), time.process_time())], listeners)
        if launch.script and not launch.confinement:
            from tasks.sandbox.launcher import python_script

            if python_script.fits(launch.cwd, launch.script[0], launch.env):
                python_script.become(launch.script, launch.env)
        os.execve("/bin/sh", ["sh", "-c", launch.command], launch.env)
    except (OSError, ValueError) as problem:
        parent.send(str(problem).encode(errors="replace")[:4000])
    finally:
        os._exit(127)


def _lower(limit: int, value: int) -> None:
    soft, _ = resource.getrlimit(limit)
    value = value if soft == resource.RLIM_INFINITY else min(value, soft)
    resource.setrlimit(limit, (value, value))
