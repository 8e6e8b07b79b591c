"""What a tool is: its arguments as a model, its description as the docstring, and a way to run."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

from worker.llm.arguments import Arguments
from worker.runtime.workspace import Workspace


@dataclass(frozen=True)
class Log:
    """All that a command printed, of which a result may show only the two ends."""

    command: str
    text: str
    failure: str | None


@dataclass(frozen=True)
class Output:
    text: str
    worked: bool = True
    log: Log | None = None
    """What `text` was made from."""
    preface: str = ""
    score: float | None = None
    ends_a_step: bool = False
    untyped: int = 0
    """Characters that an edit replaced without the model's retyping them."""

    @property
    def whole(self) -> str:
        return self.preface + self.text


class Tool(Arguments):
    @abstractmethod
    async def run(self, workspace: Workspace) -> Output: ...


Tools = Mapping[str, type[Tool]]
