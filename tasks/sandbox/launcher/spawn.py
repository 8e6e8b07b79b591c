"""Forks the launcher, confines the fork, and turns it into the command."""

import os
import resource
import signal
import socket
import time
from contextlib import ExitStack
from typing import NamedTuple, NoReturn

from tasks.sandbox.launcher import first_process, kernel, landlock, namespaces, processes, seccomp
from tasks.sandbox.launcher.messages import MAX_FILE, Launch

_SPARE_THREADS = 4096


class StartedCommand(NamedTuple):
    pid: int
    started: float
    """The monotonic clock just after the command was confined, so that confinement is not timed."""
    cpu_before: float
    listener: int | None
    ending: int | None
    """In namespaces, `pid` is their first process, which reports on this pipe how the command ended."""


def spawn(launch: Launch, pipes: list[int]) -> StartedCommand:
    """Start the command, with these pipes as its descriptors from 1 on."""
    confinement = launch.confinement
    is_apart = bool(confinement and confinement.mounts)
    code = b""
    if confinement:
        options = launch.count_cpu, confinement.network, launch.random_layout, is_apart, launch.is_pinned
        code = seccomp.program(seccomp.Needs(confinement.landlock_abi, *options))
    with ExitStack() as on_failure:
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with ours:
            with theirs, ExitStack() as childs_ends:
                ending = childs_ending = None
                if is_apart:
                    ending, childs_ending = os.pipe()
                    on_failure.callback(os.close, ending)
                    childs_ends.callback(os.close, childs_ending)
                pid = namespaces.fork(confinement.network) if confinement and is_apart else os.fork()
                if pid == 0:
                    _become(launch, pipes, code, theirs, childs_ending)
            report, descriptors, _, _ = socket.recv_fds(ours, 4096, 1)
            # The socket closes at exec. Anything more on it says why the command could not start.
            problem = report if not report.startswith(b"+") else ours.recv(4096)
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
            on_failure.callback(os.close, descriptor)
        if problem or not report:
            os.waitpid(pid, 0)
            raise OSError(problem.decode() or "the command was killed before it started")
        on_failure.pop_all()
    started, cpu_before = map(float, report.split())
    return StartedCommand(pid, started, cpu_before, descriptors[0] if descriptors else None, ending)


def _become(launch: Launch, pipes: list[int], code: bytes, parent: socket.socket, ending: int | None) -> NoReturn:
    try:
        os.setsid()
        kernel.prctl(kernel.PR_SET_PDEATHSIG, signal.SIGKILL)
        if launch.confinement and ending is not None:
            namespaces.furnish(launch.confinement, launch.memory)
            # The command may not look into this process, whose word on its time is believed.
            kernel.prctl(kernel.PR_SET_DUMPABLE, 0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        signal.set_wakeup_fd(-1)
        # The launcher holds 3 and 4 for its whole life, so nothing that is still needed here has those numbers.
        for number, pipe in enumerate(pipes, start=1):
            os.dup2(pipe, number)
        os.chdir(launch.cwd)
        for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGTERM, signal.SIGCHLD):
            signal.signal(number, signal.SIG_DFL)
        _lower(resource.RLIMIT_CORE, 0)
        _lower(resource.RLIMIT_FSIZE, MAX_FILE)
        # A backstop between two looks of the watchdog. It counts threads, of the whole user.
        _lower(resource.RLIMIT_NPROC, processes.thread_count() + _SPARE_THREADS)
        listeners = []
        if launch.confinement:
            rules = landlock.ruleset(launch.confinement) if launch.confinement.landlock_abi else None
            kernel.drop_privileges()
            if rules is not None:
                landlock.restrict(rules)
            listeners.append(seccomp.install(code))
        socket.send_fds(parent, [b"+%r %r" % (time.monotonic(), time.process_time())], listeners)
        if ending is not None:
            first_process.run(launch, ending)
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
