"""Says what a kind of agent is. The host and the command line know each kind only through this class."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import ClassVar

from evidence_board.events import AgentTraits, Plan
from tasks.fs.folders import Files
from tasks.spec.task_toml import Run
from worker.runtime.agent_context import AgentContext
from worker.runtime.run_context import RunContext

Work = Callable[[AgentContext], Awaitable[None]]
"""One agent's whole life. It returns when the agent is done, and is cancelled when the run stops."""

GENERAL_DIRECTIONS = (
    "Measure first: find what limits the score most, and remove that.",
    "Replace the algorithm with a better one.",
    "Keep the algorithm, and improve its data structures and inner loops.",
    "Study the inputs, and exploit the structure that they all share.",
    "Try an approach that the other groups are unlikely to think of.",
)


class AgentKind(ABC):
    """Describes one kind of agent. To add a kind, subclass this and list it in `registry.py`."""

    traits: ClassVar[AgentTraits]
    """The traits go into the run's log. A kind is untrusted, and its cost unknown, unless they say otherwise."""
    slow_imports: ClassVar[tuple[str, ...]] = ()
    """A host imports these modules while the baseline is being verified. `start` can then import them at once."""

    @abstractmethod
    def start(self, run: RunContext) -> Work:
        """Return the function that each agent of this kind runs. A host calls this once for each run, in a thread."""

    def objection(self, plan: Plan, files: Files) -> str:
        """Return the cause and the cure, if agents of this kind cannot work on these editable files under this plan."""
        return ""

    def check_machine(self, plan: Plan, run: Run, folder: Path, secrets: Mapping[str, Path]) -> None:
        """Raise TaskError if the agents cannot work here on the task in this folder, or could read a secret."""
        return None

    def directions(self, of_the_task: Sequence[str]) -> Sequence[str]:
        """Return the directions that the groups get, one each and in this order."""
        return (*of_the_task, *GENERAL_DIRECTIONS)

    def hand_out_directions(self, groups: int, of_the_task: Sequence[str]) -> tuple[str, ...]:
        """Return one direction for each group, repeating them if there are more groups than directions."""
        return tuple(islice(cycle(self.directions(of_the_task)), groups))
