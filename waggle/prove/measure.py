"""Qualifies the base, and then compares the head with it until each benchmark has its answer."""

import os
import secrets
import shlex
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from evidence_board.events import Checks, Witness
from tasks.errors import RefusedFile, TaskError
from tasks.sandbox.base import Sandbox
from verifier import api
from waggle.errors import BadInput
from waggle.prove.question import Question
from waggle.prove.reach import Reach, reach, same_bytes
from waggle.prove.report import Checked
from waggle.prove.rows import Measured, Timed, rows_of
from waggle.prove.sides import Sides
from waggle.scaffold.sources import some_of

_ALLOW = "--allow-changed-output"
_CURES = {
    "baseline_fails": "mend it, or give another --build or --check",
    "output_varies": f"add --ignore-lines REGEX, or {_ALLOW}; for the order of Python's sets, --env PYTHONHASHSEED=0",
    "fixed_time": "give it a fixed amount of work, or name a benchmark suite with --suite",
    "unchecked": "have the command print its results, name tests that cover it with --check, or accept that with "
    "--check ''",
    "edits_do_not_run": "have the command use the project's own files (for a package in a subfolder, --env "
    "PYTHONPATH=that/folder), and give compiled code a --build. If the command names the very program that has "
    "changed, add --benchmark ''",
}
"""Advice in the words of `prove`, where the verifier's own speaks of task.toml."""
_WORDS = {
    "the baseline": "the base",
    "every editable file": "all of the project's code",
    "no editable file": "none of the project's code",
    "an edit would never run": "a change would not be measured",
    "it gives": "the benchmark gives",
}
_NOT_ABOUT_A_PROOF = ("same_inputs", "weak_trust", "busy", "too_short")
"""These problems matter only to agents, or are told in another way."""


class HeadIsInvalid(Exception):
    """The message says what the head has failed."""

    checked: Checked | None = None


class Measurement(NamedTuple):
    benchmarks: list[Measured]
    doubts: list[str]
    why_the_same: str = ""
    """Set if nothing had to be timed."""
    checked: Checked | None = None
    sees_the_change: bool = True
    """False if this machine could not watch which files the runs opened."""


async def measure(sides: Sides, name: str, question: Question, sandbox: Sandbox) -> Measurement:
    """`name` is the benchmark's, for a task that has no suite."""
    secret = secrets.token_bytes(32)
    async with AsyncExitStack() as held:
        base = await held.enter_async_context(api.open_task(sides.base, secret, sandbox))
        head = tested = await held.enter_async_context(api.open_task(sides.head, secret, sandbox))
        if sides.head_as_it_is != sides.head:
            tested = await held.enter_async_context(api.open_task(sides.head_as_it_is, secret, sandbox))
        base.shell, base.changed_outputs = os.environ, {} if question.allows_changed_output else None
        base.tool = sides.tool
        head.refuses_differences = question.refuses_differences
        problems, baseline = await api.qualify(base, is_edited=False)
        if baseline is None:
            raise refusal(problems[0])
        doubts = [_in_our_words(each) for each in problems if each.kind not in _NOT_ABOUT_A_PROOF]
        new, old, benchmarks = api.Revision(head, tested, base), api.Side(base), benchmarks_in(base, name)
        checks = api.checks_of(baseline, problems)
        with _as_far_as_it_got(checks, new), _in_words_of_a_proof(base, new, name):
            with head.watching_opens():  # This first run also warms the head up.
                first = await api.vet(new, old, [case for cases in benchmarks.values() for case in cases])
            opened = first.opened if first else None
            api.require_variables(base, sides.head, opened)
            seen = reach(sides.base, sides.head, baseline.runs[0].opened, opened)
            if seen and seen.why_the_same:
                return Measurement([], doubts, seen.why_the_same, _checked(_untimed(checks), new))
            assert first
            timed = _with_first_runs(benchmarks, first, baseline.runs[0], is_a_suite=bool(sides.base.spec.judge.plans))
            results = await rows_of(new, old, timed, _unaffected(sides, timed) if timed[1:] else (), question)
        doubts += [f"{each.row.name}: {each.row.reason}" for each in results if each.row.reason]
        doubts += filter(None, [_not_run(seen), base.load.warning()])
        if altered := [each.row.name for each in results if each.row.held_out not in (None, "nothing_held_out")]:
            checks = replace(checks, altered=f"the inputs of {some_of(altered)}")
        return Measurement(results, doubts, checked=_checked(checks, new), sees_the_change=seen is not None)


@contextmanager
def explaining_failures(root: Path) -> Iterator[None]:
    try:
        yield
    except RefusedFile as problem:
        raise BadInput(f"in {root.absolute()}, {problem}.") from None
    except (*api.ERRORS, *api.MACHINE_ERRORS) as problem:
        if isinstance(problem, TaskError):
            raise
        raise BadInput(f"this machine could not measure it: {problem}") from None


def _checked(checks: Checks, head: api.Side) -> Checked:
    passed = {"base": checks.tests} | ({} if head.needs_tests else {"head": head.tests_passed})
    return Checked(checks, passed, head.behaviour)


def _untimed(checks: Checks) -> Checks:
    return replace(checks, timed="nothing", command="")


@contextmanager
def _as_far_as_it_got(checks: Checks, head: api.Side) -> Iterator[None]:
    try:
        yield
    except HeadIsInvalid as problem:
        if not (head.behaviour or isinstance(problem.__context__, api.OutputDiffers)):
            checks = replace(checks, compared="nothing", not_checked=())
        problem.checked = _checked(_untimed(checks), head)
        raise


@contextmanager
def _in_words_of_a_proof(base: api.JobContext, head: api.Side, name: str) -> Iterator[None]:
    try:
        yield
    except api.OutputDiffers as differs:
        which = differs.case if base.prepared.spec.judge.benchmarks else name
        raise HeadIsInvalid(
            f"the output of {which} has changed: {differs.how}. If that is meant, add {_ALLOW}."
        ) from None
    except api.BehavesDifferently:
        assert head.behaviour
        raise HeadIsInvalid(_differs(head.behaviour.refusals)) from None
    except api.Invalid as problem:
        raise HeadIsInvalid(str(problem)) from None
    except api.ReferenceFailed as problem:
        raise refusal(api.explain(base, problem.cause)) from None
    except api.SetupFailed as problem:  # The base has been set up by now.
        raise HeadIsInvalid(str(problem)) from None
    except api.Refused as refused:
        raise refusal(refused.problem) from None


def _differs(witnesses: Sequence[Witness]) -> str:
    flags = shlex.join(word for name in dict.fromkeys(each.name for each in witnesses) for word in ("--accept", name))
    return f"it does not behave as the base does. If that is meant, add {flags} and run it again, to search on"


def _not_run(seen: Reach | None) -> str:
    if seen is None:
        return f"this machine could not watch which of the changed files were run; {api.MORE_WATCHES}"
    return f"the benchmark never ran these changed files: {some_of(list(seen.not_run))}" if seen.not_run else ""


def benchmarks_in(base: api.JobContext, name: str) -> dict[str, list[api.Case]]:
    """Nothing is kept from a proof's author, so every input that the user has named is timed."""
    rules = base.prepared.spec.judge
    cases = [case for split in api.SPLITS if rules.inputs or split == "hidden" for case in base.cases(split)]
    return {case.name: [case] for case in cases} if rules.benchmarks else {name: cases}


def _with_first_runs(
    benchmarks: dict[str, list[api.Case]], new: api.Score, old: api.Score, is_a_suite: bool
) -> list[Timed]:
    firsts = zip(new.each, old.each, strict=True) if is_a_suite else repeat((new, old))
    return [
        Timed(name, cases, api.Comparison([ours], [theirs]))
        for (name, cases), (ours, theirs) in zip(benchmarks.items(), firsts, strict=False)
    ]


def _unaffected(sides: Sides, timed: Sequence[Timed]) -> set[str]:
    is_the_same = same_bytes(sides.base, sides.head)
    return {each.name for each in timed if is_the_same(each.first.theirs[0].opened, each.first.ours[0].opened)}


def _in_our_words(problem: api.Problem) -> str:
    cause = problem.cause
    for theirs, ours in _WORDS.items():
        cause = cause.replace(theirs, ours)
    return str(problem._replace(cause=cause, cure=_CURES.get(problem.kind, problem.cure)))


def refusal(problem: api.Problem) -> BadInput:
    if problem.kind not in ("baseline_fails", "hidden_path", "cannot_measure"):
        return BadInput(f"{_in_our_words(problem).rstrip('.')}.")
    cure = _CURES.get(problem.kind, problem.cure)
    fails = "; ".join(filter(None, ["the base fails, so there is nothing to compare with", cure]))
    return BadInput(f"{fails}: {problem.cause}{api.hint(problem.cause)}")
