"""Has a version run scripts in the sandbox, and reads its answers."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec

from verifier.analysis.watched_run import run_watched
from verifier.behaviour.calls.answers import Node
from verifier.behaviour.calls.change import Change
from verifier.behaviour.calls.script import Script
from verifier.behaviour.version import Version

_NODES = msgspec.json.Decoder(tuple[Node, ...])
_REACHED = msgspec.json.Decoder(frozenset[tuple[int, int]])
_LINES = msgspec.json.Decoder(dict[str, set[int]])
_ON_THE_WALL = 120.0
"""The limits that matter are in CPU time. This one, which is added to them, is for an import that never ends."""


class CannotRun(Exception):
    """The runner itself has failed, so its silence says nothing."""

    def __init__(self, version: Version, why: str) -> None:
        super().__init__(why)
        self.version = version


class Job(NamedTuple):
    batches: Sequence[Sequence[Script]]
    """Each batch runs in a fresh process."""
    modules: Collection[str]
    seconds: float
    """When this much CPU time has gone, the rest gets no answer."""
    limit: float
    """Of one script."""
    seed: int = 0
    """Of Python's hashes, and of `random`."""
    shows: bool = False
    """Each value is only printed, as for a person."""


class Answer(NamedTuple):
    seconds: float
    reached: frozenset[tuple[int, int]]
    raw: str
    """Most answers are the same on both sides, and are never parsed."""

    @property
    def nodes(self) -> tuple[Node, ...]:
        try:
            return _NODES.decode(self.raw) or (Node("crashes"),)
        except (msgspec.DecodeError, RecursionError):
            return (Node("crashes"),)


class Answers(NamedTuple):
    to: dict[tuple[int, int], Answer]
    """By the number of the batch, and of the script in it."""
    runnable: dict[str, set[int]]
    """The changed lines that hold code."""


async def run_job(version: Version, job: Job, traced: Change | None = None) -> Answers:
    batches = [[[line.code for line in script] for script in batch] for batch in job.batches]
    codes = "\n".join({code for batch in batches for script in batch for code in script})
    request = job._asdict() | {
        "batches": batches,
        "modules": sorted(module for module in job.modules if module in codes),
        "watched": traced.watched if traced else {},
        "changed": traced.lines if traced else {},
    }
    variables = {"PYTHONHASHSEED": str(job.seed), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    given, seconds = {"job.json": msgspec.json.encode(request).decode()}, _ON_THE_WALL + 10 * job.seconds
    command = "exec python -m waggle_behaviour"
    ran = await run_watched(version.context, version.built, None, command, variables, seconds, given=given)
    *lines, last = ran.files.get("answers", "").splitlines() or [""]
    if ran.problem or last != "end":
        raise CannotRun(version, f"the process that makes the calls {ran.problem or 'ended early'}. {ran.said}".strip())
    answers = Answers({}, {})
    for line in lines:
        with suppress(ValueError):
            match line.split("\t"):
                case "lines", runnable:
                    answers.runnable.update(_LINES.decode(runnable))
                case place, spent, reached, raw:
                    batch, number = map(int, place.split())
                    answers.to[batch, number] = Answer(float(spent), _REACHED.decode(reached), raw)
    return answers
