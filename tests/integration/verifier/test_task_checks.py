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
from verifier.execution.job_context import open_job_context
from verifier.execution.prepared_task import prepare_task
from verifier.execution.run import run_case
from verifier.jobs.baseline import verify_baseline
from verifier.jobs.evaluation import evaluate
from verifier.jobs.seal import seal
from verifier.jobs.verdict import verify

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
    assert (await baseline("sleep 0.1; pwd; echo $WAGGLE_INPUT", **TIMED)).warnings == ()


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


async def test_a_score_that_varies_gets_a_warning_and_a_smallest_gain(baseline):
    result = await baseline(
        files={"judge/score.sh": 'set -e; cat $WAGGLE_OUTPUT/*; echo "{\\"score\\": 1.$(date +%N)}"'}
    )
    assert "score varies" in result.warnings[0] and result.outlook.smallest_gain > 0.01


async def test_a_command_that_is_too_short_or_mostly_start_up_gets_a_warning(baseline):
    assert "takes only" in (await baseline("echo 1", **TIMED)).warnings[0]
    result = await baseline("sleep 0.02; echo 1", run={"command": "sleep 0.2; sh solve.sh"}, **TIMED)
    assert "twice as fast would show as" in result.warnings[0]


async def test_a_judge_that_accepts_nothing_gets_a_warning(baseline):
    lax = 'echo "{\\"score\\": $(cat $WAGGLE_OUTPUT/* | wc -c)}"'
    assert "accepts an empty output" in (await baseline(files={"judge/score.sh": lax})).warnings[0]
    assert "prints and writes nothing" in (await baseline("sleep 0.1", **TIMED)).warnings[0]


async def test_each_phase_is_timed_and_a_build_after_an_edit_counts(baseline):
    build = "if [ solve.sh -nt built ]; then sleep 0.2; fi"
    result = await baseline(run={"setup": "touch built; sleep 0.02", "build": build, "check": "true"})
    assert list(result.outlook.seconds) == ["setup", "build", "check", "command", "judge"]
    assert result.outlook.evaluations_a_minute < 60 / 0.2 * os.cpu_count()
    assert result.warnings == () and result.outlook.smallest_gain == 0


def test_the_smallest_gain_is_proved_about_four_times_in_five():
    dice = random.Random(1)
    gain, proved = statistics.smallest_gain([dice.gauss(1, 0.1) for _ in range(2000)], 0.01), 0
    for _ in range(40):
        pairs, outcome = [], None
        while not outcome:
            pairs.append(statistics.Pair(dice.gauss(1 - gain, 0.1), dice.gauss(1, 0.1)))
            outcome = statistics.decide(pairs, "minimize", 0.01, statistics.error_rate(1))
        proved += outcome == "better"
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
        async with prepare_task(task, b"", sandbox) as prepared, open_job_context(prepared) as context:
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
