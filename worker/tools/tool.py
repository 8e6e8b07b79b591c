"""Defines what a tool is: a pydantic model of its arguments, with its description as the docstring, and a `run`."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from worker.llm.arguments import Arguments
from worker.runtime.workspace import Workspace

Evidence = Literal["failure", "profile", "evaluation"]


@dataclass(frozen=True)
class CommandOutput:
    """Holds all that a command printed, of which a result may show only the two ends."""

    command: str
    text: str
    failure: str | None


@dataclass(frozen=True)
class Output:
    """Holds the result of a tool call: the text for the agent, and what the harness needs to know about it."""

    text: str
    worked: bool = True
    log: CommandOutput | None = None
    """The output that `text` was made from, if the tool ran a command."""
    preface: str = ""
    """What comes before `text`, and stays when the harness replaces `text`."""
    score: float | None = None
    evidence: Evidence | None = None
    """The latest result of each of these kinds stays in the context."""
    files: tuple[str, ...] = ()
    """The text quotes these files, which the call does not name."""
    ends_a_step: bool = False
    """The call has finished a piece of work, so this is a good moment to compact the context."""
    characters_not_retyped: int = 0
    """An edit replaced this many characters without the model's retyping them."""

    @property
    def whole(self) -> str:
        return self.preface + self.text


class Tool(Arguments):
    @abstractmethod
    async def run(self, workspace: Workspace) -> Output: ...


Tools = Mapping[str, type[Tool]]
