"""Screenings, paired evaluations, and whose fault it is when a candidate or a champion fails."""

import os
import signal

import anyio
import pytest

from tasks.sandbox.base import NO_SANDBOX
from tests.support.command import command_line, descendants
from tests.support.toy import SOLVE, at, context_for, make_task, snapshot
from verifier.jobs.evaluation import evaluate
from verifier.jobs.screening import screen
from verifier.jobs.seal import seal
from verifier.jobs.seal_size import SealSize
from verifier.jobs.verdict import verify

pytestmark = pytest.mark.anyio

CASES = {"cases": "echo $WAGGLE_SPLIT > $WAGGLE_INPUT/split"}


def script(text):
    return snapshot({"solve.sh": text})


def timed_task(folder):
    clock, judging = {"source": "wall_time", "goal": "minimize"}, {"command": None, "same_output": True}
    return make_task(folder, {"workspace/solve.sh": "sleep 0.06; echo 1"}, metric=clock, judge=judging)


@pytest.mark.parametrize(
    ("fails_for", "outcome"), [("1", "better"), ("12", "error"), ("123", "error"), ("13", "invalid")]
)
async def test_a_failed_check_counts_only_if_it_repeats_while_the_champion_passes(tmp_path, fails_for, outcome):
    calls = tmp_path / "calls"
    task = make_task(tmp_path / "task", run={"check": f"echo >> {calls}; ! wc -l < {calls} | grep '[{fails_for}]'"})
    async with context_for(task, NO_SANDBOX) as context:
        result = await verify(context, script(at(7, 4)), context.prepared.task.baseline, 1)
    assert (result.outcome, result.champion_failure) == (outcome, None)


async def test_a_timeout_that_hits_the_champion_too_is_an_error(tmp_path):
    slow = tmp_path / "slow"
    stalls = f"[ -e {slow} ] && sleep 9\n"
    task = make_task(tmp_path / "task", {"workspace/solve.sh": stalls + SOLVE}, run={"timeout": "1s"})
    async with context_for(task, NO_SANDBOX) as context:
        assert (await evaluate(context, context.prepared.task.baseline)).outcome == "valid"
        await verify(context, script(at(0, 0)), context.prepared.task.baseline, 1)
        slow.touch()
        result = await verify(context, script(stalls + at(7, 4)), script(stalls + at(2, 2)), 1)
    assert (result.outcome, result.failure, result.champion_failure) == ("error", None, None)


async def test_a_champion_that_times_out_while_the_baseline_does_not_is_named(tmp_path, sandbox):
    async with context_for(make_task(tmp_path, run={"timeout": "1s"}), sandbox) as context:
        result = await screen(context, script("sleep 9\n" + at(7, 4)), script("sleep 9\n" + at(2, 2)))
    assert (result.outcome, result.failure, result.champion_failure) == ("error", None, "timeout")


async def test_a_suspend_is_no_timeout_and_its_run_is_timed_again(tmp_path):
    began, files = tmp_path / "began", {"workspace/solve.sh": "echo 1"}
    clock, judging = {"source": "wall_time", "goal": "minimize"}, {"command": None, "same_output": True}
    task = make_task(tmp_path / "task", files, metric=clock, judge=judging, run={"timeout": "2s"})

    async def suspend():
        while not began.exists():
            await anyio.sleep(0.01)
        launchers = [pid for pid in descendants(os.getpid()) if "launcher" in command_line(pid)]
        asleep = {each for pid in launchers for each in (pid, *descendants(pid))}
        for number, seconds in ((signal.SIGSTOP, 3.5), (signal.SIGCONT, 0)):
            for pid in asleep:
                os.kill(pid, number)
            await anyio.sleep(seconds)

    async with context_for(task, NO_SANDBOX) as context, anyio.create_task_group() as tasks:
        tasks.start_soon(suspend)
        result = await evaluate(context, script(f"echo >> {began}; sleep 0.5; sleep 0.1; echo 1"))
    assert (result.outcome, began.read_text()) == ("valid", "\n\n")


async def test_a_candidate_that_nobody_evaluated_is_run_on_the_dev_cases_too(tmp_path, sandbox):
    wrong = script(f"grep dev $WAGGLE_INPUT/split && exit 1\n{at(7, 4)}")
    async with context_for(make_task(tmp_path, judge=CASES), sandbox) as context:
        result = await verify(context, wrong, context.prepared.task.baseline, 1, on_dev=True)
    assert (result.outcome, result.failed_on_dev) == ("invalid", True)


async def test_a_screening_ranks_a_gain_and_refuses_what_is_wrong_or_clearly_slower(tmp_path, sandbox):
    async with context_for(timed_task(tmp_path), sandbox) as context:
        fast, wrong, slow = [
            await screen(context, script(text), context.prepared.task.baseline)
            for text in ("echo 1", "echo 2", "sleep 0.6; echo 1")
        ]
    assert (fast.outcome, fast.runs, wrong.outcome, slow.outcome) == ("promising", 3, "invalid", "not_better")
    assert fast.gain.value > 0 > slow.gain.value


async def test_an_evaluation_on_a_clock_runs_in_pairs_unless_its_starting_point_is_broken(tmp_path, sandbox):
    async with context_for(timed_task(tmp_path), sandbox) as context:
        paired = await evaluate(context, script("echo 1"), context.prepared.task.baseline)
        alone = await evaluate(context, script("echo 1"), script("exit 1"))
    assert paired.runs >= 4 and paired.against and paired.gain.low < paired.gain.value < paired.gain.high
    assert (alone.outcome, alone.against, alone.gain) == ("valid", None, None)


async def test_a_seal_runs_the_pairs_that_it_was_sized_for_and_says_how_far_it_is(tmp_path, sandbox):
    told = []
    async with context_for(timed_task(tmp_path), sandbox) as context:
        context.report = told.append
        sealed = await seal(context, script("echo 1"), size=SealSize(pairs=40, seconds=1000))
    assert sealed.splits["sealed"].runs == 40
    in_turns = [each for each in told if each.timing.way == "in_turns"]
    assert [(each.pairs, each.pairs_left) for each in in_turns] == [(done, 40 - done) for done in range(1, 41)]


async def test_a_seal_blames_a_baseline_that_fails_now_and_then_and_not_the_champion(tmp_path):
    runs = tmp_path / "runs"
    flaky = f"echo >> {runs}; [ $(wc -l < {runs}) -lt 4 ] || exit 1\n{SOLVE}"
    task = make_task(tmp_path / "task", {"workspace/solve.sh": flaky}, metric={"noisy": True})
    async with context_for(task, NO_SANDBOX) as context:
        sealed = (await seal(context, script(at(7, 4)))).splits["sealed"]
    assert sealed.baseline is None and sealed.reason.startswith("the baseline got no score")
