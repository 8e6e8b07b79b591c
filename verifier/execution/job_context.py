"""Holds what one job knows and has measured, as it passes through the steps in this folder."""

import logging
import os
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from typing import NamedTuple

from evidence_board.events import Goal, Progressed
from tasks.sandbox.base import Sandbox
from tasks.sandbox.devices import holding
from tasks.spec.load import Task
from verifier.execution.cases import Case, Split, cases_of
from verifier.execution.load import Load
from verifier.execution.prepared_task import PreparedTask, prepare_task

ACTIVITY = logging.getLogger("verifier.activity")
"""A job says here what it is doing, for a person who waits for it."""
ACTIVITY.propagate = False


class ToolRun(NamedTuple):
    """What a suite's own tool has found, when it ran all benchmarks of the baseline."""

    name: str
    seconds: Mapping[str, tuple[float, ...]]
    """Of an iteration: the tool's one figure, or its median and its mean."""
    again: Callable[[], Mapping[str, tuple[float, ...]]]


class JobContext:
    def __init__(self, prepared: PreparedTask) -> None:
        self.prepared = prepared
        self.measure = prepared.spec.metric.measure
        self.noisy = self.measure.is_a_time or bool(prepared.spec.metric.noisy)
        """The load of the machine could change a score, so a measured command runs alone, or in slices on one core."""
        self.keeps_to_blocks = True
        """A snapshot that changes a line outside its EVOLVE-BLOCK markers is refused."""
        self.throttles = False
        """The measured command is stopped for half of the time."""
        self.changed_outputs: dict[Case, str] | None = None
        """How the output has differed from the baseline's, on each case. None forbids any difference."""
        self.refuses_differences = True
        """A witness makes a candidate invalid. Otherwise it is only reported."""
        self.watches_opens = False
        """Each run finds out which of the workspace's files the command opens."""
        self.shell: Mapping[str, str] = {}
        """The variables of the user's shell, where the task is being made from a command that works there."""
        self.tool: ToolRun | None = None
        """It is known where the task is being made from a suite."""
        self.seals = 0
        """The run has been sealed this many times before. Each seal gets cases of its own."""
        self.report: Callable[[Progressed], None] = lambda progress: None
        """A long measurement calls this after each pair of runs."""
        self.seconds: defaultdict[str, list[float]] = defaultdict(list)
        """The duration of each run of the task's commands, by the command's key."""
        self.load = Load()

    def aside(self) -> "JobContext":
        """Return a context for an experiment, whose runs do not count among this job's."""
        other = JobContext(self.prepared)
        other.changed_outputs = None if self.changed_outputs is None else dict(self.changed_outputs)
        return other

    @contextmanager
    def watching_opens(self) -> Iterator[None]:
        self.watches_opens = True
        try:
            yield
        finally:
            self.watches_opens = False

    @property
    def has_spare_runs(self) -> bool:
        """Return whether a run may be made only to learn more. None is, if each is a child run that costs money."""
        return not self.measure.costs_money

    @property
    def goal(self) -> Goal:
        return self.prepared.spec.metric.goal

    @property
    def busy_seconds(self) -> float:
        """Return how long the task's command and its judge have run. Waits for other jobs do not count."""
        return sum(sum(self.seconds.get(step, ())) for step in ("command", "judge"))

    @property
    def runs_at_once(self) -> int:
        """Return how many of the task's commands a verifier runs at the same time."""
        is_alone = self.noisy or self.prepared.spec.run.devices or not self.has_spare_runs
        return 1 if is_alone else len(os.sched_getaffinity(0))

    def cases(self, split: Split) -> list[Case]:
        return cases_of(self.prepared.task, self.prepared.secret, split, self.seals)


@asynccontextmanager
async def open_job_context(prepared: PreparedTask) -> AsyncIterator[JobContext]:
    """Yield the context for one job, which has the task's devices to itself until the block ends."""
    async with holding(prepared.spec.run.devices):
        yield JobContext(prepared)


@asynccontextmanager
async def open_task(task: Task, secret: bytes, sandbox: Sandbox) -> AsyncIterator[JobContext]:
    """Lay the task out on this machine for a single job, and yield that job's context."""
    async with prepare_task(task, secret, sandbox) as prepared, open_job_context(prepared) as context:
        yield context
