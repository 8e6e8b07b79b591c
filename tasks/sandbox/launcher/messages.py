"""Defines the launcher's requests and answers. They are plain tuples, because the launcher must stay small."""

from typing import Literal, NamedTuple

MAX_PRINTED = 16 * 2**20
MAX_FILE = 2**30
MAX_PROCESSES = 256
MAX_RESULTS = 256 * 2**20

Limit = Literal["timeout", "memory", "processes", "output"]
Objection = Literal["waits", "uses_cores", "hides_cpu_time", "does_not_stop", "too_large"]
"""Why a run in slices has been given up."""
GONE = b"x"
"""In a FIFO of `Slices`, it says that the other command has ended, or will never start."""
Mount = Literal["link", "file", "folder", "writable file", "writable folder"]


class Confinement(NamedTuple):
    readable: list[str]
    writable: list[str]
    landlock_abi: int
    """0 if Landlock is not used."""
    network: bool = False
    mounts: list[tuple[str, str, Mount]] | None = None
    """If these are given, the command runs in namespaces, where they are all of its files. Each is a path on the host
    (or a link's text), the path inside, and its kind. Parents come first."""


class Calls(NamedTuple):
    """The command speaks the call protocol. It is sent these files in turn, and its results go into this folder."""

    inputs: list[str]
    results: str


class CallTimes(NamedTuple):
    start_up: float
    seconds: list[float]
    driver_seconds: list[float]
    """By the command's own word, its driver took this much of each call. Believe it only of the baseline."""


class Slices(NamedTuple):
    """The command is one of a pair, whose two launchers let them run in turns that are much shorter than a run."""

    fifos: list[str]
    """Each side listens on its own."""
    side: int
    """0 begins, and 1 follows."""
    order: int
    """64 random bits."""
    core: int
    is_pinned: bool
    """Both are held to that core. Otherwise they have all, and only begin each slice there."""
    alone: bool
    seconds: float
    calls: int
    """A turn ends after so many seconds, or after so many calls."""
    memory: int
    """With more bytes than this, there may be no room for both."""


class Sliced(NamedTuple):
    """The seconds of a run in slices. If it made calls, they are those of the calls alone."""

    cpu: float
    wall: float
    waiting: float
    overlap: float
    """More cores could have saved this much."""
    objection: Objection | None = None


class Launch(NamedTuple):
    command: str
    cwd: str
    env: dict[str, str]
    stdout: str
    stderr: str
    timeout: float
    memory: int | None = None
    confinement: Confinement | None = None
    alone: bool = False
    """Every other command of this user's Waggle processes is paused while this one, or its pair, runs."""
    count_cpu: bool = False
    """The CPU time is the score, so the command may not disown its children's share of it."""
    script: list[str] | None = None
    """A trusted Python script with its arguments. A launcher that runs scripts may run it as the command."""
    calls: Calls | None = None
    random_layout: bool = False
    """The command may not turn off the random layout of its memory. Google Benchmark would, and so keep its luck.
    For root, each exec turns it on again, so it would start itself anew for ever."""
    throttled: bool = False
    """The command is stopped for half of the time, to see whether it still does the same work."""
    slices: Slices | None = None

    @property
    def is_pinned(self) -> bool:
        return self.slices is not None and self.slices.is_pinned


class Exit(NamedTuple):
    status: int
    """The exit status, or minus the number of the signal that killed the command."""
    limit: Limit | None
    wall_time: float
    """For a run in slices, the time that it would have taken alone."""
    cpu_time: float
    peak_memory: int
    was_paused: bool
    calls: CallTimes | None = None
    others_cpu: float = 0.0
    """If the command ran alone, other programs used this many seconds of its cores meanwhile."""
    held_up: float = 0.0
    """It has waited this many seconds, before its start or in pauses, for commands that ran alone."""
    sliced: Sliced | None = None
    made_links: bool = False
    """It has tried to make a hard link. That is known only of a confined command."""
