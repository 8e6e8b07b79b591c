"""Defines a comparison's folder, which holds its design and a run folder for each trial."""

import hashlib
import hmac
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from evidence_board.disk.run_folder import RunFolder, write_atomically
from waggle.errors import BadInput

FORMAT = 1


class Design(Struct, frozen=True, kw_only=True):
    """What a comparison runs. It is stored as comparison.json, where keys may be added but never changed."""

    format: int = FORMAT
    tasks: dict[str, str]
    """Each task's folder, or its name if it is bundled, by its label."""
    fingerprints: dict[str, str]
    arms: dict[str, list[str]]
    """Each arm's flags. The other arms are compared with the first."""
    shared: list[str]
    """Flags for every arm."""
    repeats: int
    seed: int
    budget: float | None
    cwd: str
    """Relative paths in the flags start from this folder."""

    @property
    def budget_each(self) -> float | None:
        """Return each run's equal share of the budget."""
        if not self.budget:
            return self.budget
        return self.budget / (len(self.tasks) * len(self.arms) * self.repeats)


@dataclass(frozen=True)
class Trial:
    """One run of one arm on one task."""

    task: str
    arm: str
    repeat: int
    folder: RunFolder

    @property
    def refusal(self) -> Path:
        """Return the file that holds the reason if the run could not begin or continue."""
        return self.folder.path.with_name(f"{self.folder.path.name}.failed")


class ComparisonFolder:
    """Reads and writes a comparison's folder."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.file = path / "comparison.json"
        self.page = path / "comparison.html"
        self.private = path / "private"

    def begin(self, design: Design) -> None:
        self.private.mkdir(mode=0o700, parents=True)
        (self.private / ".gitignore").write_text("*\n")
        (self.private / "secret").write_bytes(os.urandom(32))
        write_atomically(self.file, msgspec.json.format(msgspec.json.encode(design)) + b"\n")

    def design(self) -> Design:
        try:
            if msgspec.json.decode(self.file.read_bytes(), type=dict).get("format") != FORMAT:
                raise BadInput(f"{self.file} has another format than {FORMAT}; upgrade Waggle.")
            design = msgspec.json.decode(self.file.read_bytes(), type=Design)
        except ValueError as problem:
            raise BadInput(f"{self.file} is damaged ({problem}); restore it, or start another comparison.") from None
        # A stored arm may hold --merge, which is no flag any more.
        arms = {arm: [word for word in words if word != "--merge"] for arm, words in design.arms.items()}
        return replace(design, arms=arms)

    def trials(self, design: Design) -> Iterator[Trial]:
        """Yield the trials interleaved, each arm going first in turn, so that the machine's drift affects all alike."""
        arms = list(design.arms)
        for repeat in range(1, design.repeats + 1):
            for task in design.tasks:
                for place in range(len(arms)):
                    arm = arms[(place + repeat - 1) % len(arms)]
                    yield Trial(task, arm, repeat, RunFolder(self.path / "runs" / task / f"{arm}-{repeat}"))

    def secret_of(self, trial: Trial) -> Path:
        """Write and return a file with the secret that gives all arms of this task and repeat the same cases."""
        file = self.private / f"{trial.task}-{trial.repeat}"
        write_atomically(file, hmac.digest((self.private / "secret").read_bytes(), file.name.encode(), hashlib.sha256))
        return file
