"""Verifies a task's baseline, before anything is spent: it is valid, how steady it is, and that an edit would run."""

from anyio import to_thread

from evidence_board import snapshots
from evidence_board.events import Baselined
from tasks.errors import RefusedFile
from tasks.files import Files, read_folder
from verifier.cases import Split
from verifier.faults import ERRORS, Invalid, Unjudged, clip
from verifier.pace import this_machine, usual_dev_score
from verifier.runner import Runner
from verifier.scoring import Score, baseline_score, built_baseline, score, score_within_limits
from verifier.statistics import mean

REPEATS = 2
MAX_DEV_INPUTS = 256 * 2**20

# No language, and no data format, accepts this.
_BROKEN = b"\x01 )]} broken on purpose, to see that an edit would run\nexit 1\n"


async def verify_baseline(runner: Runner) -> Baselined:
    bench = runner.bench
    spec, name = bench.spec, snapshots.pack(bench.task.baseline)[0]
    try:
        built = await built_baseline(runner)
        await runner.check(built)
        runs = [await baseline_score(runner, "hidden")]
        runs += [await score_within_limits(runner, built, "hidden") for _ in range(REPEATS)]
        varies = len({run.value for run in runs}) > 1
        await _require_that_edits_run(runner, runs)
        dev = await usual_dev_score(runner)
        warnings = await _warnings(runner, varies)
    except Invalid as problem:
        return Baselined(snapshot=name, sandbox=bench.sandbox, failure=problem.failure, reason=clip(_broken(problem)))
    except ERRORS as problem:
        return Baselined(snapshot=name, sandbox=bench.sandbox, reason=clip(f"the task cannot be used: {problem}"))
    noisy = runner.noisy or (varies and spec.metric.noisy is None)
    return Baselined(
        snapshot=name,
        sandbox=bench.sandbox,
        score=mean([run.value for run in runs]),
        dev_score=dev,
        noisy=noisy,
        margin=spec.metric.margin(noisy),
        held_out=spec.holds_out_cases,
        warnings=warnings,
        machine="" if spec.metric.source == "judge" else this_machine(),
    )


async def inputs_of(runner: Runner, split: Split) -> Files:
    """The input of each case, in a folder named after it."""
    files: dict[str, tuple[bytes, bool]] = {}
    for case in runner.cases(split):
        try:
            found = await to_thread.run_sync(read_folder, await runner.input_of(case), MAX_DEV_INPUTS)
        except RefusedFile as problem:
            raise Unjudged(f"in the input of {split} case {case.name}, {problem}") from None
        files |= {f"{case.name}/{path}": file for path, file in found.items()}
    return files


def _broken(problem: Invalid) -> str:
    cure = "Correct the workspace or task.toml, and try it with `waggle verify`."
    if any(sign in str(problem) for sign in ("Permission denied", "not found", "No such file")):
        cure += " The sandbox hides every path and program outside the system's, unless [run] readable names it."
    return f"the baseline is invalid: {problem}\n{cure}"


async def _require_that_edits_run(runner: Runner, runs: list[Score]) -> None:
    broken = {path: (_BROKEN, executable) for path, (_, executable) in runner.bench.task.baseline.items()}
    try:
        result = await score(runner, await runner.build(broken), "hidden")
    except (Invalid, Unjudged):
        return
    for seen, now in (({run.value for run in runs}, result.value), ({run.digests for run in runs}, result.digests)):
        if len(seen) == 1 and now not in seen:
            return  # The files are data: anything is valid, but it does change the result.
    raise Unjudged(
        "it gives the same result when every editable file is broken, so an edit would never run. An installed or "
        "prebuilt copy is probably used instead. Make [run] command use the workspace's files (for a package in a "
        'subfolder, env = { PYTHONPATH = "that/folder" }), and give compiled code a [run] build.'
    )


async def _warnings(runner: Runner, varies: bool) -> tuple[str, ...]:
    spec, warnings = runner.bench.spec, []
    if varies and spec.metric.noisy is False:
        warnings.append("the baseline's score varies, but noisy = false: a lucky run can be promoted")
    if spec.judge.cases and (dev := await inputs_of(runner, "dev")) and dev == await inputs_of(runner, "hidden"):
        warnings.append("the dev and hidden inputs are the same; if they should differ, draw them from $WAGGLE_SEED")
    return tuple(warnings)
