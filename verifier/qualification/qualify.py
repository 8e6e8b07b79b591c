"""Checks a task on this machine, and returns its problems."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from verifier.execution.job_context import JobContext
from verifier.faults import ERRORS, Invalid
from verifier.qualification import hidden_paths
from verifier.qualification.clock import busy_machine, fixed_time, too_short
from verifier.qualification.held_out import not_altered, nothing_held_out, same_inputs
from verifier.qualification.live_edits import dead_files, edits_do_not_run
from verifier.qualification.own_tool import differs_from_its_tool
from verifier.qualification.problem import Baseline, Problem, Refused
from verifier.qualification.repeated_runs import run_baseline, score_varies
from verifier.qualification.result_counts import exit_status, unchecked_result, varying_files
from verifier.qualification.tests_ran import failed_tests, tests_did_not_run
from verifier.qualification.variables import dropped_variables
from verifier.qualification.wrong_outputs import lax_judge, weak_trust

Guard = Callable[[Baseline], Awaitable[Problem | None]]

_GUARDS: tuple[Guard, ...] = (
    tests_did_not_run,
    differs_from_its_tool,
    edits_do_not_run,
    dropped_variables,
    unchecked_result,
    varying_files,
    exit_status,
    weak_trust,
    nothing_held_out,
    score_varies,
    same_inputs,
    lax_judge,
    dead_files,
    too_short,
    fixed_time,
    not_altered,
    busy_machine,
)
_ONLY_FOR_AGENTS = (dead_files, nothing_held_out, not_altered)
"""`prove` makes held-out cases only once it has found a gain."""


class Qualification(NamedTuple):
    """Without a `baseline`, the one problem is fatal. With one, the problems are reasons for doubt."""

    problems: list[Problem]
    baseline: Baseline | None = None


async def qualify(context: JobContext, is_edited: bool = True) -> Qualification:
    """Build, test and run the baseline, and try every guard on it. `is_edited` says that agents will edit its files."""
    prepared = context.prepared
    try:
        if prepared.sandbox.confines and (hidden := hidden_paths.named_and_hidden(prepared.spec.run, prepared.sandbox)):
            raise Refused("hidden_path", hidden)
        baseline = await run_baseline(context, repeats=is_edited or not prepared.spec.judge.plans)
        found = [await guard(baseline) for guard in _GUARDS if is_edited or guard not in _ONLY_FOR_AGENTS]
    except Refused as refused:
        return Qualification([refused.problem])
    except (Invalid, *ERRORS) as failure:
        return Qualification([explain(context, failure)])
    return Qualification([problem for problem in found if problem], baseline)


def explain(context: JobContext, failure: Exception) -> Problem:
    """Return the problem behind a failure of the baseline. What the sandbox has hidden from it is not its fault."""
    if context.prepared.sandbox.confines and (hidden := hidden_paths.explain_failure(context.prepared, str(failure))):
        return Problem("hidden_path", f"{hidden}\n{failure}")
    if isinstance(failure, Invalid) and failure.failure == "check":
        return failed_tests(context.prepared.task, str(failure))
    if isinstance(failure, Invalid):
        return Problem("baseline_fails", str(failure), failure=failure.failure)
    return Problem("cannot_measure", str(failure))
