"""A comparison's folder: what is to be run, and a run folder for each trial."""

import hashlib
import hmac
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import Struct

from evidence_board.disk.run_folder import RunFolder, write_whole
from waggle.errors import BadInput

FORMAT = 1


class Design(Struct, frozen=True, kw_only=True):
    """comparison.json. It may gain keys, and never changes one."""

    format: int = FORMAT
    tasks: dict[str, str]
    """The folder, or the bundled task's name, by its label."""
    fingerprints: dict[str, str]
    arms: dict[str, list[str]]
    """The flags of each. The others are compared with the first."""
    shared: list[str]
    repeats: int
    seed: int
    budget: float | None
    cwd: str
    """Where the flags' paths start."""

    @property
    def budget_each(self) -> float | None:
        return self.budget and self.budget / (len(self.tasks) * len(self.arms) * self.repeats)


@dataclass(frozen=True)
class Trial:
    task: str
    arm: str
    repeat: int
    folder: RunFolder

    @property
    def refusal(self) -> Path:
        """Holds the reason, if the run could not begin or go on."""
        return self.folder.path.with_name(f"{self.folder.path.name}.failed")


class Comparison:
    def __init__(self, path: Path) -> None:
        self.path, self.file, self.page = path, path / "comparison.json", path / "comparison.html"
        self.private = path / "private"

    def begin(self, design: Design) -> None:
        self.private.mkdir(mode=0o700, parents=True)
        (self.private / ".gitignore").write_text("*\n")
        (self.private / "secret").write_bytes(os.urandom(32))
        write_whole(self.file, msgspec.json.format(msgspec.json.encode(design)) + b"\n")

    def design(self) -> Design:
        try:
            if msgspec.json.decode(self.file.read_bytes(), type=dict).get("format") != FORMAT:
                raise BadInput(f"{self.file} has another format than {FORMAT}; upgrade Waggle.")
            return msgspec.json.decode(self.file.read_bytes(), type=Design)
        except ValueError as problem:
            raise BadInput(f"{self.file} is damaged ({problem}); restore it, or start another comparison.") from None

    def trials(self, design: Design) -> Iterator[Trial]:
        """Interleaved, and each arm goes first in turn, so that a machine's drift falls on all alike."""
        arms = list(design.arms)
        for repeat in range(1, design.repeats + 1):
            for task in design.tasks:
                for place in range(len(arms)):
                    arm = arms[(place + repeat - 1) % len(arms)]
                    yield Trial(task, arm, repeat, RunFolder(self.path / "runs" / task / f"{arm}-{repeat}"))

    def secret_of(self, trial: Trial) -> Path:
        """A file with the secret that all arms of this task and repeat share, and so their cases."""
        file = self.private / f"{trial.task}-{trial.repeat}"
        write_whole(file, hmac.digest((self.private / "secret").read_bytes(), file.name.encode(), hashlib.sha256))
        return file
