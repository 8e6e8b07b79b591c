"""What is asked of the launcher, and what it answers. Plain tuples, because the launcher must stay small."""

from typing import Literal, NamedTuple

MAX_PRINTED = 16 * 2**20
MAX_FILE = 2**30
MAX_PROCESSES = 256

Limit = Literal["timeout", "memory", "processes", "output"]


class Confinement(NamedTuple):
    readable: list[str]
    writable: list[str]
    landlock_abi: int
    network: bool = False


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
    """Pause every other command of this user's Waggle processes meanwhile."""
    count_cpu: bool = False
    """The CPU time is the score, so the command may not disown its children's share of it."""
    script: list[str] | None = None
    """A trusted Python script and its arguments, which a launcher that runs scripts may run in the command's place."""


class Exit(NamedTuple):
    status: int
    """The exit status, or minus the signal."""
    limit: Limit | None
    wall_time: float
    cpu_time: float
    peak_memory: int
    was_paused: bool
