"""Evaluations, verdicts and the sealed measurement, on honest candidates and faulty judges."""

import json

import anyio
import pytest

from tasks.errors import TaskError
from tasks.sandbox.base import NO_SANDBOX
from tasks.spec.load import load_task
from tests.support.toy import SCORE, SOLVE, at, context_for, make_task, snapshot
from verifier.execution.cases import SPLITS, cases_of
from verifier.execution.run import inputs_of
from verifier.jobs.baseline import verify_baseline
from verifier.jobs.evaluation import evaluate
from verifier.jobs.seal import seal
from verifier.jobs.verdict import verify
from verifier.service.slots import Slots

pytestmark = pytest.mark.anyio


async def verdict(task, script, sandbox):
    async with context_for(task, sandbox) as context:
        return await verify(context, snapshot({"solve.sh": script}), context.prepared.task.baseline, 1)


@pytest.mark.parametrize(("goal", "outcome"), [("maximize", "better"), ("minimize", "not_better")])
async def test_a_steady_score_is_compared_in_the_direction_of_the_goal(tmp_path, sandbox, goal, outcome):
    result = await verdict(make_task(tmp_path, metric={"goal": goal}), at(7, 3), sandbox)
    assert (result.outcome, result.score, result.reference, result.runs, result.sandbox) == (
        outcome,
        -1,
        -45,
        1,
        sandbox.name,
    )


async def test_a_gain_must_exceed_min_gain(tmp_path, sandbox):
    task = make_task(tmp_path, metric={"min_gain": 0.5})
    assert [(await verdict(task, at(x, 1), sandbox)).outcome for x in (2, 6)] == ["not_better", "better"]


async def test_a_verdict_records_the_confinement_that_it_had(tmp_path):
    assert (await verdict(make_task(tmp_path), at(7, 3), NO_SANDBOX)).sandbox == "none"


async def test_a_real_gain_on_the_clock_is_proved_in_pairs_and_sealed_with_an_interval(tmp_path, sandbox):
    clock = {"source": "wall_time", "goal": "minimize"}
    task = make_task(
        tmp_path,
        {"workspace/solve.sh": "sleep 0.1; echo 1"},
        metric=clock,
        judge={"command": None, "same_output": True},
    )
    result = await verdict(task, "echo 1", sandbox)
    assert (result.outcome, result.runs > 1) == ("better", True)
    assert (await verdict(task, "echo 2", sandbox)).failure == "rejected"
    async with context_for(task, sandbox) as context:
        sealed = (await seal(context, snapshot({"solve.sh": "echo 1"}))).splits["sealed"]
    assert 0 < sealed.gain.low < sealed.gain.value < sealed.gain.high


async def test_pairs_run_in_both_orders(tmp_path):
    order = tmp_path / "order"
    task = make_task(tmp_path / "task", {"workspace/solve.sh": f"{SOLVE}printf b >> {order}"}, metric={"noisy": True})
    async with context_for(task, NO_SANDBOX) as context:
        own = context.prepared.task.baseline
        await verify_baseline(context)
        order.unlink()
        for _ in range(2):
            await verify(context, snapshot({"solve.sh": f"{at(7, 4)}printf c >> {order}"}), own, 1)
    text = order.read_text()
    assert {text[start : start + 2] for start in range(0, len(text), 2)} == {"bc", "cb"}


async def test_a_baseline_whose_score_varies_turns_on_the_paired_test(tmp_path, sandbox):
    judge = 'test -s $WAGGLE_OUTPUT/answer && echo "{\\"score\\": 1$(date +%N)}"'
    async with context_for(make_task(tmp_path, {"judge/score.sh": judge}), sandbox) as context:
        result = await verify_baseline(context)
    assert (result.noisy, result.margin) == (True, 0.01)


@pytest.mark.parametrize("fault", ["echo broken >&2; exit 3", "echo broken", "echo broken; echo [1]"])
async def test_a_faulty_judge_is_tried_again_and_then_blamed_with_its_output(tmp_path, sandbox, fault):
    calls = tmp_path / "calls"
    judge = f"if grep -q 7 $WAGGLE_OUTPUT/answer; then echo >> {calls}; {fault}; exit; fi\n{SCORE}"
    result = await verdict(make_task(tmp_path / "task", {"judge/score.sh": judge}), at(7, 4), sandbox)
    assert (result.outcome, result.failure, result.score) == ("error", None, None)
    assert "broken" in result.reason
    assert calls.read_text() == "\n" * 3


async def test_a_judge_that_fails_once_costs_the_candidate_nothing(tmp_path, sandbox):
    judge = f"[ -e failed ] || {{ touch failed; exit 1; }}\n{SCORE}"
    assert (await verdict(make_task(tmp_path, {"judge/score.sh": judge}), at(7, 4), sandbox)).outcome == "better"


async def test_a_champion_that_fails_is_not_the_candidates_fault(tmp_path, sandbox):
    async with context_for(make_task(tmp_path), sandbox) as context:
        result = await verify(context, snapshot({"solve.sh": at(7, 4)}), snapshot({"solve.sh": "exit 1"}), 1)
    assert result.outcome == "error"


async def test_setup_runs_once_a_build_sees_newer_files_and_only_a_submission_is_checked(tmp_path):
    log = tmp_path / "log"
    run = {
        "setup": f"echo setup >> {log}; make -s",
        "build": "make -s",
        "check": f"echo check >> {log}",
        "command": "sh built",
    }
    task = make_task(
        tmp_path / "task",
        {"workspace/Makefile": "built: solve.sh\n\tsleep 0.05; cp solve.sh built; sleep 0.05\n"},
        run=run,
    )
    async with context_for(task, NO_SANDBOX) as context:
        assert (await evaluate(context, snapshot({"solve.sh": at(7, 3)}))).score == -1
        assert (await verify(context, snapshot({"solve.sh": at(7, 4)}), context.prepared.task.baseline, 1)).score == 0
    assert log.read_text().split() == ["setup", "check"]


async def test_a_deleted_file_is_gone_and_a_new_one_can_be_run(tmp_path, sandbox):
    task = make_task(tmp_path, {"workspace/old.sh": ""}, editable=["*.sh"])
    files = snapshot({"solve.sh": "[ ! -e old.sh ] && ./new.sh"}) | {"new.sh": (at(7, 4).encode(), True)}
    async with context_for(task, sandbox) as context:
        assert (await evaluate(context, files)).score == 0


async def test_the_judge_gets_the_case_and_both_outputs(tmp_path, sandbox):
    parts = "$WAGGLE_SPLIT $(cat $WAGGLE_INPUT/n $WAGGLE_STDOUT $WAGGLE_BASELINE_OUTPUT/answer | xargs)"
    answer = {"score": "SCORE", "feedback": parts, "metrics": {"m": 2}}
    judge = "cat <<END\n" + json.dumps(answer).replace('"SCORE"', "$((WAGGLE_CASE * 3 + 1))") + "\nEND"
    cases = {"cases": "echo n$WAGGLE_CASE > $WAGGLE_INPUT/n", "count": 2}
    task = make_task(tmp_path, {"judge/score.sh": judge}, judge=cases, metric={"aggregate": "geomean"})
    async with context_for(task, sandbox) as context:
        result = await evaluate(context, snapshot({"solve.sh": "echo printed"}))
        assert await inputs_of(context, "dev") == {"0/n": (b"n0\n", False), "1/n": (b"n1\n", False)}
    assert (result.score, result.metrics["m"]) == (pytest.approx(2), 2)
    assert result.feedback == "case 0: dev n0 printed 1 1\ncase 1: dev n1 printed 1 1"


async def test_cases_that_ignore_their_seed_get_a_warning(tmp_path, sandbox):
    for text, warnings in (("same", 1), ("$WAGGLE_SEED", 0)):
        async with context_for(
            make_task(tmp_path, judge={"cases": f"echo {text} > $WAGGLE_INPUT/n"}), sandbox
        ) as context:
            assert len((await verify_baseline(context)).warnings) == warnings


async def test_a_limit_on_a_second_metric_holds_relative_to_the_baseline(tmp_path, sandbox):
    judge = 'read x y < $WAGGLE_OUTPUT/answer; echo "{\\"score\\": $x, \\"metrics\\": {\\"bytes\\": $((y * 100))}}"'
    task = make_task(tmp_path, {"judge/score.sh": judge}, limits={"bytes": "<= 2x", "peak_memory": "<= 1GB"})
    assert [(await verdict(task, at(5, y), sandbox)).failure for y in (2, 3)] == [None, "limit"]


async def test_a_champion_that_fails_the_sealed_cases_gets_no_sealed_score(tmp_path, sandbox):
    task = make_task(tmp_path, judge={"cases": "echo $WAGGLE_SPLIT > $WAGGLE_INPUT/split"})
    async with context_for(task, sandbox) as context:
        splits = (
            await seal(context, snapshot({"solve.sh": f"grep sealed $WAGGLE_INPUT/split && exit 1\n{at(7, 4)}"}))
        ).splits
    assert [(each.baseline, each.champion) for each in splits.values()] == [(-45, 0), (-45, 0), (-45, None)]


def test_inputs_are_dealt_into_splits_that_share_none_and_depend_on_the_secret(tmp_path):
    corpus = {f"judge/corpus/{n}" + ("/part" if n % 2 else ".txt"): str(n) for n in range(24)}
    task = load_task(make_task(tmp_path, corpus, judge={"inputs": "corpus/*"}))
    hands = [{case.name for case in cases_of(task, b"one", split)} for split in SPLITS]
    assert [len(hand) for hand in hands] == [8, 8, 8]
    assert len(set.union(*hands)) == 24
    assert {case.name for case in cases_of(task, b"two", "dev")} != hands[0]


def test_too_few_inputs_are_refused(tmp_path):
    with pytest.raises(TaskError, match="need at least 3"):
        cases_of(load_task(make_task(tmp_path, {"judge/corpus/a": ""}, judge={"inputs": "corpus/*"})), b"", "dev")


async def test_a_job_that_waits_for_its_child_run_leaves_its_slot_to_that_runs_jobs():
    slots = Slots(1)
    async with slots.hold() as release_slot:
        with anyio.move_on_after(0.05) as waiting:
            await slots.until_one_is_free()
        async with release_slot(), slots.hold():
            assert waiting.cancelled_caught
    with anyio.fail_after(10):
        await slots.until_one_is_free()
