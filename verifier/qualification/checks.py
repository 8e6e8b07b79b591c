"""States what a qualified task times and compares, for the account that goes with each of its results."""

from collections.abc import Sequence

from evidence_board.events import Checks
from tasks.spec.task_toml import Judge, Spec
from verifier.qualification.problem import Baseline, Problem
from verifier.qualification.tests_ran import files_with_tests
from verifier.qualification.wrong_outputs import is_ours_to_check


def checks_of(baseline: Baseline, problems: Sequence[Problem]) -> Checks:
    task = baseline.context.prepared.task
    spec, times_calls = task.spec, baseline.context.measure.times_calls
    is_blind = any(problem.kind == "no_output" for problem in problems)
    not_checked = ["other inputs", "other machines"]
    if is_blind:
        compared = "nothing that shows whether the result is right"
    elif not spec.judge.same_output:
        compared = "the task's own judge decides what is right"
    else:
        what = "what each call returns" if times_calls else "what it prints, the files that it writes, its exit status"
        what = "what it prints beside its times" if spec.metric.measure.reads_a_report else what
        allowed = "" if baseline.context.changed_outputs is None else "; a change is only reported"
        compared = f"{what}, {_how_closely(spec.judge)}{allowed}"
        not_checked.append("what a timed call prints or writes" if times_calls else "standard error")
        if uncompared := len(spec.judge.uncompared):
            not_checked.append(f"the results of {uncompared} of the {len(spec.judge.benchmarks)} benchmarks")
    if any(not plan.iterations for plan in spec.judge.plans.values()):
        not_checked.append("the number of iterations that the tool reports, since it runs for a fixed time")
    if spec.metric.peak_memory:
        not_checked.append("memory in files, the kernel or a device, and a brief peak of several processes together")
    is_plain = spec.metric.measure.is_a_time and not (times_calls or spec.judge.benchmarks)
    return Checks(
        timed=_timed(spec),
        command=spec.run.command if is_plain else "",
        compared=compared,
        check=spec.run.check,
        tests=baseline.tests,
        has_tests=not is_ours_to_check(spec) and bool(files_with_tests(task.workspace)),
        not_checked=tuple(not_checked),
        accepted=spec.judge.accept,
        altered=baseline.altered,
    )


def _timed(spec: Spec) -> str:
    measure = spec.metric.measure
    if not measure.is_a_time:
        return f"nothing{'; the judge gives the score' if measure.needs_judge_score else ''}"
    what = "each benchmark of the suite" if spec.judge.benchmarks else "the whole command"
    if spec.metric.peak_memory:
        limit = "the time of its calls" if measure.times_calls else "its time"
        return f"the peak memory of {what}, with {limit} as a limit"
    if measure.reads_a_report:
        return f"{what}, as its own tool reports it"
    if measure.times_calls:
        return f"the calls{' of ' + what if spec.judge.benchmarks else ''}, without start-up and imports"
    return f"the CPU time of {what}" if measure.needs_exact_cpu_time else what


def _how_closely(judge: Judge) -> str:
    bounds = {"relative": judge.tolerance, "absolute": judge.absolute_tolerance}
    within = " plus ".join(f"{bound:g} {kind}" for kind, bound in bounds.items() if bound)
    return f"{f'within {within}' if within else 'exactly'}{', but for ignored lines' if judge.ignore_lines else ''}"
