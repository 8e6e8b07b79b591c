"""What is found out about a task before money is spent, and what real projects need."""

import os
import pty
import random

import anyio
import pytest

from tasks.spec.load import load_task
from tests.support.toy import at, context_for, make_task, snapshot, write
from verifier import statistics
from verifier.execution.build import build, check
from verifier.execution.job_context import open_task
from verifier.execution.run import run_case
from verifier.jobs.baseline import verify_baseline
from verifier.jobs.evaluation import evaluate
from verifier.jobs.seal import seal
from verifier.jobs.verdict import verify
from verifier.qualification.held_out import NOTHING_HELD_OUT
from verifier.rules.better_than import BetterThan

pytestmark = pytest.mark.anyio

TIMED = {"metric": {"source": "wall_time", "goal": "minimize"}, "judge": {"command": None, "same_output": True}}


@pytest.fixture
def baseline(tmp_path, sandbox):
    async def verify(solve=None, files=None, **keys):
        files = {**({"workspace/solve.sh": solve} if solve else {}), **(files or {})}
        async with context_for(make_task(tmp_path / "task", files, **keys), sandbox) as context:
            return await verify_baseline(context)

    return verify


async def test_an_output_that_varies_is_the_tasks_fault_and_its_line_is_shown(baseline):
    result = await baseline("echo same; echo took $(date +%N)", **TIMED)
    assert (result.score, result.failure) == (None, None)
    assert "output varies" in result.reason and "line 2 has 'took " in result.reason


async def test_printing_the_names_of_the_jobs_folders_is_no_variation(baseline):
    caution, why = (await baseline("sleep 0.1; pwd; echo $WAGGLE_INPUT", **TIMED)).warnings
    assert caution == str(NOTHING_HELD_OUT) and "reads no data file" in why


@pytest.mark.parametrize("way", ["read", "named", "program"])
async def test_what_the_sandbox_hides_is_named(baseline, tmp_path, monkeypatch, way):
    decoy = write(tmp_path / "decoy", {"decoy-tool": "#!/bin/sh\n"}) / "decoy-tool"
    decoy.chmod(0o755)
    monkeypatch.setenv("PATH", f"{decoy.parent}:{os.environ['PATH']}")
    solve = {"read": f"set -e; cat {decoy}\n", "named": "", "program": "set -e; decoy-tool\n"}[way] + at(1, 1)
    run = {"command": f"sh solve.sh {decoy if way == 'named' else ''}"}
    result = await baseline(solve, run=run)
    assert (result.score, result.failure) == (None, None) and str(decoy) in result.reason and "hides" in result.reason
    cured = await baseline(solve, run=run | {"readable": str(decoy.parent), "env": {"PATH": f"{decoy.parent}:$PATH"}})
    assert cured.score == -45


async def test_each_kind_and_folder_of_editable_files_that_never_runs_is_named(baseline):
    files = {f"workspace/{name}": "true" for name in ("quick.c", "used/a.sh", "unused/b.sh", "README.md")}
    result = await baseline("set -e; . used/a.sh\n" + at(1, 1), files, editable=["**"])
    assert [each.partition(" changes")[0] for each in result.warnings] == ["breaking quick.c, unused/b.sh"]


async def test_a_missing_toolchain_is_named(baseline, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "install Maven" in (await baseline(run={"build": "PATH=/none; mvn compile"})).reason


async def test_a_score_that_varies_gets_a_warning_and_a_smallest_gain(baseline):
    result = await baseline(
        files={"judge/score.sh": 'set -e; cat $WAGGLE_OUTPUT/*; echo "{\\"score\\": 1.$(date +%N)}"'}
    )
    assert "score varies" in result.warnings[0] and result.outlook.smallest_gain > 0.01


async def test_a_command_that_is_too_short_or_mostly_start_up_gets_a_warning(baseline):
    assert "takes only" in (await baseline("echo 1", **TIMED)).warnings[1]
    result = await baseline("sleep 0.02; echo 1", run={"command": "sleep 0.2; sh solve.sh"}, **TIMED)
    assert "twice as fast would show as" in result.warnings[1]


async def test_a_judge_that_accepts_nothing_gets_a_warning(baseline):
    lax = 'echo "{\\"score\\": $(cat $WAGGLE_OUTPUT/* | wc -c)}"'
    assert "accepts an empty output" in (await baseline(files={"judge/score.sh": lax})).warnings[0]
    assert "prints and writes nothing" in (await baseline("sleep 0.1", **TIMED)).reason


ANSWERS = "read n < $WAGGLE_INPUT/n; for i in 1 2 3 4; do echo $n.$i; done > $WAGGLE_OUTPUT/answer"
JUDGES = {
    "zeros for all numbers": "all(not abs(a - b) > 1e30 for a, b in zip(got, want, strict=True))",
    "NaN for all numbers": "all(not abs(a - b) > 1e-9 for a, b in zip(got, want, strict=True))",
    "an answer that is cut off": "got and all(a == b for a, b in zip(got, want))",
    "another case's answer": "len(got) == 4 and all(a > 1 for a in got)",
    None: "got == want",
}


@pytest.mark.parametrize("flaw", JUDGES)
async def test_a_judge_is_probed_with_wrong_answers(baseline, flaw):
    judge = f"""
        import os
        got = list(map(float, open(os.environ["WAGGLE_OUTPUT"] + "/answer")))
        want = list(map(float, open(os.environ["WAGGLE_BASELINE_OUTPUT"] + "/answer")))
        print('{{"score": 1}}' if {JUDGES[flaw]} else '{{"invalid": "wrong"}}')
    """
    keys = {"command": "python judge.py", "cases": "echo $(( WAGGLE_SEED % 100000 + 1 )) > $WAGGLE_INPUT/n"}
    warnings = (await baseline(ANSWERS, {"judge/judge.py": judge}, judge=keys)).warnings
    assert flaw in warnings[0] if flaw else warnings == ()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("loop", "is_fixed"), [("while time.monotonic() < end", True), ("for _ in range(9000)", False)]
)
async def test_a_command_that_runs_for_a_fixed_time_is_refused(baseline, loop, is_fixed):
    work = f"import time\nend = time.monotonic() + 1\n{loop}: sum(range(2000))\nprint(1)"
    for _ in range(4 if is_fixed else 1):  # Where other tests take the cores in bursts, the guard can miss it.
        result = await baseline("python -S work.py", {"workspace/work.py": work}, **TIMED)
        if result.score is None:
            break
    assert ("fixed time" in result.reason, result.score is None) == (is_fixed, is_fixed)


async def test_rounding_and_a_printed_time_are_allowed_for_only_if_the_task_says_so(tmp_path, sandbox):
    judge = TIMED["judge"] | {"tolerance": 1e-9, "ignore_lines": "^took"}
    solve = "echo took $(date +%N); echo total: {}"
    task = make_task(tmp_path, {"workspace/solve.sh": solve.format(0.3)}, metric=TIMED["metric"], judge=judge)
    async with context_for(task, sandbox) as context:
        near, far = [await evaluate(context, snapshot({"solve.sh": solve.format(n)})) for n in (0.1 + 0.2, 0.3001)]
    assert (near.outcome, far.outcome) == ("valid", "invalid") and "line 2 has 'total: 0.3001" in far.reason


async def test_each_phase_is_timed_and_a_build_after_an_edit_counts(baseline):
    build = "if [ solve.sh -nt built ]; then sleep 0.2; fi"
    result = await baseline(run={"setup": "touch built; sleep 0.02", "build": build, "check": "true"})
    assert list(result.outlook.seconds) == ["setup", "build", "check", "command", "judge"]
    assert result.outlook.evaluations_a_minute < 60 / 0.2 * os.cpu_count()
    assert result.warnings == () and result.outlook.smallest_gain == 0


def test_the_smallest_gain_is_proved_about_four_times_in_five():
    dice = random.Random(1)
    gain, proved = statistics.smallest_gain(0.1 * 2**0.5, 0.01), 0
    for _ in range(40):
        rule = BetterThan("minimize", 0.01, statistics.error_rate(1))
        while not rule.outcome:
            rule.add(statistics.Pair(dice.gauss(1 - gain, 0.1), dice.gauss(1, 0.1)))
        proved += rule.outcome == "better"
    assert 26 <= proved <= 37


async def test_a_champion_is_not_built_again(tmp_path, sandbox):
    champion = snapshot({"solve.sh": at(7, 3)})
    async with context_for(make_task(tmp_path, run={"build": "touch built"}), sandbox) as context:
        assert (await verify(context, champion, context.prepared.task.baseline, 1)).outcome == "better"
        for x in (2, 3):
            await verify(context, snapshot({"solve.sh": at(x, 1)}), champion, x)
        await seal(context, champion)
        assert len(context.seconds["build"]) == 4  # The baseline, and each of the three snapshots.
        assert len(list(context.prepared.folder.glob("*/changes"))) == 2


async def test_one_job_at_a_time_holds_a_device(tmp_path, sandbox):
    ours, theirs = pty.openpty()
    device = os.ttyname(theirs)
    solve = f"set -e; printf '(' > {device}; sleep 0.1; printf ')' > {device}\n" + at(1, 1)
    task = load_task(make_task(tmp_path, {"workspace/solve.sh": solve}, run={"devices": device}))

    async def job():
        async with open_task(task, b"", sandbox) as context:
            assert (await evaluate(context, task.baseline)).score == -45

    with open(ours, "rb", buffering=0) as written, open(theirs):
        async with anyio.create_task_group() as tasks:
            for _ in range(3):
                tasks.start_soon(job)
        assert written.read(100) == b"()" * 6


async def test_a_check_that_fails_because_a_timed_command_paused_it_is_run_again(tmp_path, sandbox):
    impatient = "began=$(date +%s%N); sleep 0.5; test $(( $(date +%s%N) - began )) -lt 1500000000"
    async with (
        context_for(make_task(tmp_path / "checked", run={"check": impatient}), sandbox) as checked,
        context_for(make_task(tmp_path / "timed", {"workspace/solve.sh": "sleep 2"}, **TIMED), sandbox) as timed,
        anyio.create_task_group() as tasks,
    ):
        built, slow = [await build(each, each.prepared.task.baseline) for each in (checked, timed)]
        tasks.start_soon(check, checked, built)
        while not list(checked.prepared.folder.glob("*/check.out")):
            await anyio.sleep(0.01)
        await anyio.sleep(0.1)
        await run_case(timed, slow, None, timed.prepared.folder)
    assert len(checked.seconds["check"]) == 2
