"""A side of a comparison: one version of the code, which can be built, tested and run."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from evidence_board import snapshots
from evidence_board.events import Behaviour, Witness
from tasks.fs.folders import Files
from tasks.fs.workspace_pool import Overlay
from verifier.behaviour.compare import compare_behaviour, replay_witnesses
from verifier.behaviour.version import Version
from verifier.execution.build import build, check
from verifier.execution.cases import Case
from verifier.execution.commands import InAPair
from verifier.execution.job_context import JobContext
from verifier.execution.run import input_of
from verifier.faults import BehavesDifferently, Invalid
from verifier.scoring.score import Score, built_baseline, kept_build, score_case


class Side:
    """A snapshot of the task's editable files. Without `files`, it is the baseline.

    Each step raises `Invalid` if it fails. Whose fault that is, `blame` finds out.
    """

    def __init__(self, context: JobContext, files: Files | None = None, needs_tests: bool = True) -> None:
        self.context = context
        self.files = context.prepared.task.baseline if files is None else files
        self.snapshot = snapshots.pack(self.files)[0]
        self.is_baseline = self.files == context.prepared.task.baseline
        self.needs_tests = needs_tests and self.snapshot not in context.prepared.checked
        """As a candidate, it must pass the task's tests before it is measured."""
        self.needs_comparing = needs_tests
        """It must also behave as the baseline does."""
        self.tests_passed: int | None = None
        """How many tests it has passed in this job, if they could be counted."""
        self.behaviour: Behaviour | None = None
        """How it has compared with the baseline in this job, on varied calls and inputs."""
        self.is_kept = False
        """Other jobs share its build, as they do a champion's."""
        self._built: Overlay | None = None

    async def build(self) -> Overlay:
        if not self._built:
            context = self.context
            with self._as_culprit():
                if self.is_baseline or self.is_kept:
                    self._built = await kept_build(context, self.files)
                else:
                    self._built = context.prepared.builds.get(self.snapshot) or await build(context, self.files)
        return self._built

    def keep_build(self) -> None:
        """Leave the build to later jobs on this verifier, which keeps only the latest few."""
        if self._built:
            self.context.prepared.keep_build(self.snapshot, self._built)

    async def test(self) -> None:
        with self._as_culprit():
            self.tests_passed = await check(self.context, await self.build())
            _require_a_test(self.tests_passed, self.context)
        self.needs_tests = False
        self.context.prepared.checked.add(self.snapshot)

    async def behave(self) -> None:
        """Search for an input on which it differs from the baseline. The witnesses that are known go first."""
        if versions := await self._versions():
            self.behaviour = await compare_behaviour(*versions)
            self._refuse(self.behaviour.refusals)
        self.needs_comparing = False

    async def meet_witnesses(self) -> None:
        """Try only the witnesses that are known."""
        if versions := await self._versions():
            self._refuse(await replay_witnesses(*versions))

    async def run(self, case: Case, pair: InAPair | None = None) -> Score:
        with self._as_culprit():
            return await score_case(self.context, await self.build(), case, pair=pair)

    async def _versions(self) -> tuple[Version, Version] | None:
        """Return the baseline and this side, unless a judge of the task's own decides what is right."""
        context, task = self.context, self.context.prepared.task
        if self.is_baseline or not task.spec.judge.same_output:
            return None
        return await _baseline_of(context), Version(context, await self.build(), task.with_snapshot(self.files))

    def _refuse(self, witnesses: Sequence[Witness]) -> None:
        if witnesses and self.context.refuses_differences:
            with self._as_culprit():
                raise BehavesDifferently(witnesses[0])

    @contextmanager
    def _as_culprit(self) -> Iterator[None]:
        try:
            yield
        except Invalid as problem:
            problem.culprit = self
            raise


class Revision(Side):
    """A whole other version of a project, as a task of its own. It gets the inputs and the judge of `base`.

    Its tests run in `tested`, which may have files that were put back in `timed`, since they are the benchmark.
    """

    def __init__(self, timed: JobContext, tested: JobContext, base: JobContext) -> None:
        super().__init__(timed)
        self._tested, self._base = tested, base

    async def test(self) -> None:
        if self._tested.prepared.spec.run.check:
            with self._as_culprit():
                self.tests_passed = await check(self._tested, await built_baseline(self._tested))
                _require_a_test(self.tests_passed, self._base)
        self.needs_tests = False

    async def run(self, case: Case, pair: InAPair | None = None) -> Score:
        await self.context.prepared.once(("input", case), partial(input_of, self._base, case))
        with self._as_culprit():
            return await score_case(self.context, await self.build(), case, self._base, pair)

    async def _versions(self) -> tuple[Version, Version] | None:
        if not self._base.prepared.spec.judge.same_output:
            return None
        return await _baseline_of(self._base), await _baseline_of(self.context)


async def _baseline_of(context: JobContext) -> Version:
    return Version(context, await built_baseline(context), context.prepared.task.workspace)


def _require_a_test(passed: int | None, base: JobContext) -> None:
    """A runner also succeeds if the code under test has skipped everything, or has ended the process early."""
    if not passed and (usual := base.prepared.baseline_tests):
        raise Invalid("check", f"[run] check shows no test that passed, where it showed {usual:,} before the change")
