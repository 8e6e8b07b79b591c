"""Finds, measures and ends the launcher's descendants. It is their subreaper, so they include orphans and daemons."""

import contextlib
import os
import signal
import time
from collections.abc import Iterable
from typing import NamedTuple

_PAGE = os.sysconf("SC_PAGE_SIZE")
_KERNEL_LISTS_CHILDREN = os.path.exists("/proc/thread-self/children")


def descendants() -> list[int]:
    found = [os.getpid()]
    parents = {} if _KERNEL_LISTS_CHILDREN else {pid: _parent(pid) for pid in _numbered("/proc")}
    for pid in found:
        if parents:
            found += [child for child, parent in parents.items() if parent == pid]
        else:
            found += _children(pid)
    return found[1:]


class Thread(NamedTuple):
    pid: int
    state: bytes
    cpu: float

    @property
    def can_run(self) -> bool:
        return self.state == b"R"

    @property
    def heeds_a_stop(self) -> bool:
        """A thread that is in a sleep which no signal ends will stop before it does anything else."""
        return self.state not in (b"R", b"S")


def threads() -> dict[int, Thread]:
    """Return the threads of all descendants, by their ids. It is called between all slices, so it reads little."""
    found, pids = {}, _children(os.getpid())
    for pid in pids:
        for tid in _numbered(f"/proc/{pid}/task"):
            folder = f"/proc/{pid}/task/{tid}"
            state, times = _line(f"{folder}/stat").rpartition(b")")[2], _line(f"{folder}/schedstat").partition(b" ")[0]
            if state and times:
                found[tid] = Thread(pid, state[1:2], int(times) / 1e9)
            pids += map(int, _line(f"{folder}/children").split())
    return found


def last_core(tid: int) -> int | None:
    fields = _status(tid)
    return int(fields[36]) if fields else None


def cpu_time(pid: int) -> float:
    """Return the CPU time of a process with all the threads that it has ever had, or 0 if it is gone."""
    try:
        return time.clock_gettime(~pid << 3 | 2)  # This is what clock_getcpuclockid(3) computes.
    except OSError:
        return 0.0


def is_descendant(pid: int) -> bool:
    while pid > 1:
        pid = _parent(pid)
        if pid == os.getpid():
            return True
    return False


def thread_count() -> int:
    """Count the processes and threads of every user."""
    load = _text("/proc/loadavg").split()
    return int(load[3].partition("/")[2]) if load else 0


def resident_bytes(pids: list[int], limit: int | None) -> int:
    pages = {pid: fields for pid in pids if (fields := _text(f"/proc/{pid}/statm").split())}
    sizes = {pid: int(fields[1]) * _PAGE for pid, fields in pages.items()}
    if limit is not None and len(sizes) > 1 and sum(sizes.values()) > limit:
        # Forks share most of their pages. Counting each page once is slow, so it is done only when it matters.
        for pid in sizes:
            if share := _text(f"/proc/{pid}/smaps_rollup").partition("\nPss:")[2].split():
                sizes[pid] = int(share[0]) * 1024
        return sum(sizes.values())
    return sum(size for pid, size in sizes.items() if len(sizes) == 1 or not _is_a_fresh_copy(pid, pages))


def _is_a_fresh_copy(pid: int, pages: dict[int, list[str]]) -> bool:
    """Until a new process has become another program or has done some work, its pages are its parent's."""
    if not (fields := _status(pid)):
        return True  # It has ended, and its own peak is counted when it is reaped.
    parent, has_worked = pages.get(int(fields[1])), fields[11:13] != ["0", "0"]
    return parent is not None and parent[0] == pages[pid][0] and not has_worked


def send(pids: Iterable[int], number: signal.Signals) -> None:
    """Signal these processes, by group: a group cannot fork its way out of a signal."""
    for pid in pids:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            group = os.getpgid(pid)
            os.kill(pid if group == os.getpgrp() else -group, number)


class Reaper:
    """A reaper waits for processes, and adds up what they used."""

    def __init__(self) -> None:
        self.statuses: dict[int, int] = {}
        self.cpu_time = 0.0
        self.peak_memory = 0

    def reap(self) -> bool:
        """Collect the processes that have ended. Return False if no process is left."""
        try:
            while self.wait(os.WNOHANG):
                pass
        except ChildProcessError:
            return False
        return True

    def wait(self, options: int = 0) -> int:
        pid, status, usage = os.wait4(-1, options)
        if pid:
            self.statuses.setdefault(pid, os.waitstatus_to_exitcode(status))
            self.cpu_time += usage.ru_utime + usage.ru_stime
            self.peak_memory = max(self.peak_memory, usage.ru_maxrss * 1024)
        return pid

    def end_all(self, leader: int) -> None:
        while self.reap():
            if leader not in self.statuses:
                send([leader], signal.SIGKILL)
            send(descendants(), signal.SIGKILL)
            time.sleep(0.001)


def _children(pid: int) -> list[int]:
    threads = _numbered(f"/proc/{pid}/task")
    return [int(child) for thread in threads for child in _text(f"/proc/{pid}/task/{thread}/children").split()]


def _parent(pid: int) -> int:
    fields = _status(pid)
    return int(fields[1]) if fields else 0


def _status(pid: int | str) -> list[str]:
    """Return the fields of proc_pid_stat(5) that follow the program's name."""
    return _text(f"/proc/{pid}/stat").rpartition(")")[2].split()


def _numbered(folder: str) -> list[int]:
    try:
        return [int(name) for name in os.listdir(folder) if name.isdigit()]
    except OSError:
        return []


def _line(path: str) -> bytes:
    """Return a file of at most a page, in half of the time that `_text` takes."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return os.read(descriptor, 4096)
        finally:
            os.close(descriptor)
    except OSError:
        return b""


def _text(path: str) -> str:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read().decode(errors="replace")
    except OSError:
        return ""  # The process has just ended.


def machine_cpu_time() -> float:
    """Return the CPU time used on this process's cores since boot."""
    cores = {f"cpu{number}" for number in os.sched_getaffinity(0)}
    with open("/proc/stat") as file:
        rows = [line.split() for line in file if line.startswith("cpu")]
    ticks = sum(int(ticks) for row in rows if row[0] in cores for ticks in row[1:4])  # These are user, nice and system.
    return ticks / os.sysconf("SC_CLK_TCK")


def own_cpu_time() -> float:
    """Return that of this process and its ended children."""
    return sum(os.times()[:4])
