"""The task `harness` with a model, where each case is a child run."""

import pytest

from tests.support.command import eventually, finish
from tests.support.scripted_model import Reply, steps, use
from tests.support.toy import at, make_task

pytestmark = pytest.mark.usefixtures("shared_swarm")
KEY = "sk-only-for-workers"
CLIMB = use("write", path="solve.sh", content=at(7, 4)), use("submit", summary="the top"), use("retire", note="done")
LOOK = use("read", path="solve.sh")


def profile(advice):
    return use("write", path="harness.toml", content=f'[prompts]\nsystem = "$description {advice}"\n')


def swarm(*revisions):
    """The children look around as often as their prompt says, or 3 times. The parent's agent tries the revisions."""

    def script(request):
        system = request.items[0][2]
        if "Climb the hill." not in system:
            return steps(*(call for each in revisions for call in (each, use("submit", summary="revised", wait=True))))(
                request
            )
        if "Be quick." in system:
            return steps(use("write", path="solve.sh", content=at(7, 3)), *CLIMB[1:])(request)
        looks = next((times for times in range(3) if f"Look {times} times." in system), 3)
        return steps(*[LOOK] * looks, *CLIMB)(request)

    return script


@pytest.fixture
def flags(tmp_path, model):
    for name in "abc":
        judge = {"command": f'! env | grep -q {KEY[:-1]}[s] && [ "$OWN" ] && sh score.sh'}
        make_task(tmp_path / "hills" / name, judge=judge, run={"env": {"OWN": "a-case's-value"}})
    alone = "--groups", 1, "--group-size", 1
    return "run", "harness", "--inputs", "hills/*", *model.flags, "--price", "1,2", *alone, "--case-budget", 0.1


def billed(model):
    return pytest.approx(sum(sent + 2 * answered for sent, _, answered in model.billed) / 1e6)


@pytest.mark.slow
def test_two_generations_get_cheaper_and_a_saving_that_loses_score_is_refused(waggle, model, flags, tmp_path):
    model.script = swarm(profile("Be quick."), profile("$nothing"), profile("Look 1 times."))
    first = waggle.json(*flags, "--budget", 10, "--out", "first", env={"OPENAI_API_KEY": KEY})
    quick, broken, lean = waggle.events("first", "verified")
    assert (quick["outcome"], broken["outcome"], lean["outcome"]) == ("not_better", "invalid", "better")
    assert "saves money by losing score" in quick["reason"]
    reasons = (tmp_path / "first/private/reasons.txt").read_text()
    assert "prompts.system" in reasons and "write $$" in reasons
    assert not any(word in (tmp_path / "first/events.jsonl").read_text() for word in ("inputs/", "hill-"))
    assert not any(b"a-case's-value" in file.read_bytes() for file in tmp_path.glob("first/objects/*/*"))
    assert first["promotions"] == 1 and first["sealed"]["gain"]["value"] > 0
    assert (first["cost_usd"], first["requests"]) == (billed(model), len(model.billed))
    assert not any(KEY.encode() in file.read_bytes() for file in tmp_path.glob("first/**/*") if file.is_file())

    model.script, since = swarm(profile("Look 0 times.")), len(model.requests)
    second = waggle.json(*flags, "--budget", 10, "--harness", "first/best/harness.toml", "--out", "second")
    assert all("Look " in request.items[0][2] for request in model.requests[since:])
    assert second["promotions"] == 1
    assert second["sealed"]["baseline"] == pytest.approx(first["sealed"]["champion"], rel=0.01)
    assert second["sealed"]["champion"] < second["sealed"]["baseline"] < first["sealed"]["baseline"]
    assert "cannot pay" in waggle.refuses("audit", "second", "--rerun")


@pytest.mark.slow
def test_a_coordinator_killed_during_a_child_run_is_resumed_within_the_budget(waggle, model, flags):
    model.script = swarm(profile("Look 0 times."))
    process = waggle.start(*flags, "--budget", 10, "--out", "run")
    eventually(lambda: any("Look 0" in request.items[0][2] for request in model.requests), within=300)
    process.kill()
    finish(process, -9)
    summary = waggle.json("resume", "run")
    assert summary["promotions"] == 1 and summary["sealed"]["gain"]["value"] > 0
    assert billed(model).expected <= summary["cost_usd"] <= 10


@pytest.mark.slow
def test_a_search_that_uses_up_the_budget_leaves_the_money_for_the_sealed_cases(waggle, model, flags):
    model.script = swarm(profile("Look 2 times."), *(profile(f"Look 2 times. Try {number}.") for number in range(99)))
    summary = waggle.json(*flags, "--budget", 2.6, "--out", "run")
    stopped = waggle.events("run", "stopping")[0]["seq"]
    bills = waggle.events("run", "grant_settled")
    assert summary["stopped_by"] == "budget" and summary["sealed"]["gain"]["value"] > 0
    assert 1.0 < sum(bill["usd"] for bill in bills if bill["seq"] < stopped) <= 2.6 - 15 * 0.1
    assert summary["cost_usd"] == billed(model)


@pytest.mark.slow
def test_a_model_that_gains_nothing_is_no_baseline(waggle, model, flags):
    model.script = lambda _: Reply(text="No.")
    assert "gained nothing" in waggle(*flags, "--budget", 10, status=2).stderr


def test_it_refuses_what_cannot_work_before_it_spends(waggle, model, flags, tmp_path):
    assert "need $2.60" in waggle.refuses(*flags, "--budget", 2)
    assert "add --model" in waggle.refuses(*flags[:4])
    assert "leave it out" in waggle.refuses("run", "circles", "--case-budget", 1)
    (tmp_path / "hills/trace.jsonl").write_text("{}\n")
    assert "either tasks or recordings" in waggle.refuses(*flags, "--budget", 10)
    assert not model.requests
