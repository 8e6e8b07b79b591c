"""Tries a task's judge on wrong outputs before the run, since agents will find whatever it lets through."""

from collections.abc import Callable
from pathlib import Path

from anyio import to_thread

from evidence_board.events import is_better
from evidence_board.results.account import WEAK_TRUST
from tasks.fs.folders import scratch
from tasks.same_output.spoil import SPOILERS
from tasks.spec.task_toml import Spec
from verifier.execution.cases import Case
from verifier.execution.commands import files_in
from verifier.execution.job_context import JobContext
from verifier.execution.judge import judge
from verifier.execution.run import RunOutput, check_and_hash_output
from verifier.faults import Invalid, Unjudged
from verifier.qualification.problem import Baseline, Problem
from verifier.scoring.score import baseline_output, baseline_score

Spoiler = Callable[[bytes], bytes]


async def weak_trust(baseline: Baseline) -> Problem | None:
    return Problem("weak_trust", WEAK_TRUST.text) if baseline.context.prepared.spec.judge.trust == "weak" else None


async def lax_judge(baseline: Baseline) -> Problem | None:
    """Show the judge outputs that are empty, spoilt or another case's, and name those that count as valid."""
    context = baseline.context
    spec, case = context.prepared.spec, context.cases("dev")[0]
    right = await baseline_output(context, case)
    if await accepts_nothing(context, case):
        cause = "the judge accepts an empty output, so doing nothing is valid"
        return None if is_ours_to_check(spec) else Problem("lax_judge", cause, "make it answer `invalid` for that")
    if not context.has_spare_runs or spec.judge.trust == "weak":
        return None
    accepted = [name for name, spoil in SPOILERS.items() if await _accepts(context, case, right, spoil)]
    if spec.holds_out_cases:
        other = await baseline_output(context, context.cases("hidden")[0])
        # A judge that gives a score may rightly take one answer for all cases, such as a configuration.
        is_telling = other.digest != right.digest or spec.judge.same_output
        if is_telling and await _accepts(context, case, other, bytes):
            accepted.append("another case's answer")
    if not accepted:
        return None
    cure = "make it answer `invalid` for those"
    if spec.judge.same_output:
        cure = "see that the output depends on the input, and lower any tolerance"
    return Problem("lax_judge", f"the judge accepts {', and '.join(accepted)}", cure)


def is_ours_to_check(spec: Spec) -> bool:
    """Return whether the task has no judge of its own: its goal is the same output, or it times a suite."""
    return spec.judge.same_output or bool(spec.judge.benchmarks)


async def accepts_nothing(context: JobContext, case: Case) -> bool:
    return await _accepts(context, case, await baseline_output(context, case), None)


async def _accepts(context: JobContext, case: Case, source: RunOutput, spoil: Spoiler | None) -> bool:
    """Return whether `source`, spoilt in this way or else emptied, does as well as the baseline's own output."""
    right = await baseline_output(context, case)
    with scratch(context.prepared.folder) as folder:
        wrong = await to_thread.run_sync(_copy, source, folder, spoil)
        if spoil and source is right and wrong.digest == right.digest:
            return False  # There was nothing to spoil.
        try:
            found = (await judge(context.aside(), case, wrong, right, retry=False)).score
        except (Invalid, Unjudged):
            return False
    if spoil is None or found is None or not context.measure.needs_judge_score:
        return True
    return not is_better((await baseline_score(context, "dev")).values[0], found, context.prepared.spec.metric.goal)


def _copy(source: RunOutput, folder: Path, spoil: Spoiler | None) -> RunOutput:
    output, stdout = folder / "output", folder / "stdout"
    output.mkdir()
    stdout.touch()
    if spoil:
        written, printed = files_in(source.output), source.stdout.read_bytes()
        # What a command prints beside its files is often a log, which a judge rightly ignores.
        stdout.write_bytes(printed if written else spoil(printed))
        for file in written:
            (copy := output / file.relative_to(source.output)).parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(spoil(file.read_bytes()))
    return RunOutput(output, stdout, source.end, check_and_hash_output(output, stdout))
