"""Says what a sandbox is. The rest of Waggle confines commands only through this class."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Self

from tasks.sandbox.launcher.messages import Launch


class Allowed(NamedTuple):
    """A confined command may use these paths, the network if that is set, and nothing else."""

    readable: list[str]
    writable: list[str]
    network: bool = False
    fixed_paths: Mapping[str, str] = {}
    """A sandbox that can shows each of these folders at the path given here, which is the same for every command."""
    channels: Sequence[str] = ()
    """Sockets and FIFOs that lie in readable folders, and must stay out of reach."""


class Unavailable(Exception):
    """A sandbox does not work on this machine. The message says what is missing."""


@dataclass(frozen=True)
class Sandbox(ABC):
    """A sandbox is a way to keep a command away from the rest of the machine."""

    name: ClassVar[str]
    """Every result in the log records this name."""
    confines: ClassVar[bool] = True
    is_a_machine: ClassVar[bool] = False
    """The sandbox honours `Allowed.fixed_paths`, and gives each command a /tmp, a /proc and a loopback network."""

    detail: str
    """For a person: what the sandbox is made of, or why there is none."""
    shortfall: str = field(default="", kw_only=True)
    """Why a better sandbox is not used, and how to get it."""

    @classmethod
    @abstractmethod
    async def probe(cls) -> Self:
        """Try the sandbox on this machine, and raise `Unavailable` if it does not work."""

    @abstractmethod
    def confine(self, launch: Launch, allowed: Allowed) -> Launch:
        """Return a launch that runs the same command, with access only to what is allowed."""


class NoSandbox(Sandbox):
    """Commands run with all of the user's rights. Only their limits of time, memory and output still hold."""

    name = "none"
    confines = False

    @classmethod
    async def probe(cls) -> Self:
        return cls("none")

    def confine(self, launch: Launch, allowed: Allowed) -> Launch:
        return launch


NO_SANDBOX = NoSandbox("none")
