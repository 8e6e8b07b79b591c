"""Verifies a task's baseline, before anything is spent: it is valid, how steady it is, and that an edit would run."""

from functools import partial

from anyio import to_thread

from evidence_board import snapshots
from evidence_board.events import Baselined
from evidence_board.summary import WEAK_TRUST
from tasks.errors import RefusedFile
from tasks.files import Files, read_folder, scratch
from tasks.trees import Changes
from verifier import hiding
from verifier.cases import Split
from verifier.faults import ERRORS, Invalid, Unjudged, clip
from verifier.outlook import look_out, too_short
from verifier.pace import this_machine, usual_dev_score
from verifier.product import Product, inspect
from verifier.runner import Runner
from verifier.scoring import Score, baseline_product, baseline_score, built_baseline, score, score_within_limits
from verifier.sealing import least_seal_seconds
from verifier.statistics import mean

REPEATS = 2
MAX_DEV_INPUTS = 256 * 2**20

# No language, and no data format, accepts this.
_BROKEN = b"\x01 )]} broken on purpose, to see that an edit would run\nexit 1\n"


async def verify_baseline(runner: Runner) -> Baselined:
    """A fault that makes every result meaningless has no `failure`: it is the task's, and not the baseline's."""
    bench = runner.bench
    spec, confined = bench.spec, bench.sandbox != "none"
    name = snapshots.pack(bench.task.baseline)[0]
    result = partial(Baselined, snapshot=name, sandbox=bench.sandbox, trust=spec.judge.trust)
    try:
        if confined and (hidden := hiding.named_and_hidden(spec.run)):
            raise Unjudged(hidden)
        built = await built_baseline(runner)
        await runner.check(built)
        runs = [await baseline_score(runner, "hidden"), *await _repeat(runner, built)]
        scores = [run.value for run in runs]
        if runner.children and not any(run.metrics["gain"] > 0 for run in runs):
            raise Unjudged(
                "the model gained nothing on the hidden tasks, so a profile that does nothing would win; raise "
                "--case-budget or --case-evaluations, or give easier tasks."
            )
        noisy = runner.noisy or (len(set(scores)) > 1 and spec.metric.noisy is None)
        until_broken = await _require_that_edits_run(runner, runs)
        dev = await usual_dev_score(runner)
        outlook = await look_out(runner, built, scores, noisy)
        warnings = [*await _warnings(runner, scores), await _accepts_nothing(runner)]
        if spec.metric.source != "judge":
            warnings.append(await too_short(runner, built, outlook.seconds["command"], until_broken))
    except (Invalid, *ERRORS) as problem:
        if confined and (hidden := hiding.explain_failure(spec.run, str(problem), bench.folder)):
            return result(reason=clip(f"the task cannot be used: {hidden}\n{problem}"))
        if isinstance(problem, Invalid):
            return result(failure=problem.failure, reason=clip(_broken(problem)))
        return result(reason=clip(f"the task cannot be used: {problem}"))
    return result(
        score=mean(scores),
        dev_score=dev,
        noisy=noisy,
        margin=spec.metric.margin(noisy),
        held_out=spec.holds_out_cases,
        warnings=tuple(filter(None, warnings)),
        machine="" if spec.metric.source == "judge" else this_machine(),
        outlook=outlook,
        seal_seconds=None if runner.children else least_seal_seconds(spec, outlook, noisy),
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
    return f"the baseline is invalid: {problem}\n{cure}{hiding.hint(str(problem))}"


async def _repeat(runner: Runner, built: Changes) -> list[Score]:
    try:
        return [await score_within_limits(runner, built, "hidden") for _ in range(REPEATS)]
    except Invalid as problem:
        if not (runner.bench.spec.judge.same_output and problem.failure == "rejected"):
            raise
        raise Unjudged(
            f"the baseline's output varies from run to run, so same_output could accept nothing. Run again, {problem}. "
            "Print timings to standard error, seed what is random, and for the order of Python's sets add "
            'env = { PYTHONHASHSEED = "0" }.'
        ) from None


async def _require_that_edits_run(runner: Runner, runs: list[Score]) -> float:
    """Returns how long the command ran before it stumbled on them."""
    broken = {path: (_BROKEN, executable) for path, (_, executable) in runner.bench.task.baseline.items()}
    trial = Runner(runner.bench)
    trial.keeps_to_blocks = False
    try:
        result = await score(trial, await trial.build(broken), "hidden")
    except (Invalid, Unjudged) as problem:
        return trial.seconds["command"][-1] if isinstance(problem, Invalid) and problem.failure == "crash" else 0.0
    for seen, now in (({run.value for run in runs}, result.value), ({run.digests for run in runs}, result.digests)):
        if len(seen) == 1 and now not in seen:
            return 0.0  # The files are data: anything is valid, but it does change the result.
    raise Unjudged(
        "it gives the same result when every editable file is broken, so an edit would never run. An installed or "
        "prebuilt copy is probably used instead. Make [run] command use the workspace's files (for a package in a "
        'subfolder, env = { PYTHONPATH = "that/folder" }), and give compiled code a [run] build.'
    )


async def _warnings(runner: Runner, scores: list[float]) -> list[str | None]:
    spec = runner.bench.spec
    warnings: list[str | None] = [WEAK_TRUST] if spec.judge.trust == "weak" else []
    if len(set(scores)) > 1 and not (runner.noisy or runner.children):
        varies = f"the baseline's score varies (from {min(scores):.6g} to {max(scores):.6g})"
        if spec.metric.noisy is False:
            warnings.append(f"{varies}, but noisy = false: a lucky run can be promoted")
        else:
            warnings.append(f"{varies}, so each verdict takes many runs; seed what is random, or set noisy = true")
    if spec.judge.cases and (dev := await inputs_of(runner, "dev")) and dev == await inputs_of(runner, "hidden"):
        warnings.append("the dev and hidden inputs are the same; if they should differ, draw them from $WAGGLE_SEED")
    return warnings


async def _accepts_nothing(runner: Runner) -> str | None:
    case = runner.cases("dev")[0]
    baseline = await baseline_product(runner, case)
    with scratch(runner.bench.folder) as folder:
        output, stdout = folder / "output", folder / "stdout"
        output.mkdir()
        stdout.touch()
        try:
            nothing = Product(output, stdout, baseline.end, inspect(output, stdout))
            await Runner(runner.bench).judge(case, nothing, baseline, attempts=1)
        except (Invalid, Unjudged):
            return None
    if runner.bench.spec.judge.same_output:
        return "the baseline prints and writes nothing, so doing nothing is valid; make the command print its results"
    return "the judge accepts an empty output, so doing nothing is valid; make it answer `invalid` for that"
