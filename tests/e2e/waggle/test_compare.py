"""`waggle compare`, and its statistics."""

import random
import signal

import pytest

from tests.support.command import eventually, finish
from tests.support.scripted_model import Reply, steps, use
from tests.support.toy import ENDLESS, at, make_task
from waggle.compare.render import show_pairs
from waggle.compare.results import TrialResult, make_table
from waggle.compare.statistics import compare_pairs

SEEDED = {"cases": "echo $WAGGLE_SEED > $WAGGLE_INPUT/seed"}


def test_the_sign_test_and_the_interval_match_known_values():
    assert compare_pairs([1] * 15 + [-1] * 12 + [0] * 3).sign_test_p == pytest.approx(0.70, abs=0.005)
    assert compare_pairs([1, 2, 3, 4, 5, 6, 7]).permutation_p == 2 / 2**7
    found = compare_pairs([-1, 1] * 200)
    assert (found.low, found.high) == pytest.approx((-1.96 / 20, 1.96 / 20), abs=0.01)


@pytest.mark.parametrize("runs", [3, 7, 10])
def test_equal_arms_are_called_different_at_most_one_time_in_twenty(runs):
    dice = random.Random(runs)

    def called(shift=0):
        claims = ([dice.expovariate(1) - dice.expovariate(1) + shift for _ in range(runs)] for _ in ("gain", "cost"))
        # So many resamples make the permutation test exact, as the default does.
        return any(compare_pairs(differences, resamples=2**10).sign for differences in claims)

    assert sum(called() for _ in range(400)) <= 20
    assert runs < 10 or sum(called(3) for _ in range(20)) >= 18


@pytest.mark.parametrize(
    ("runs", "gain", "cost", "conclusion"),
    [
        (8, 1, -1, "better and cheaper"),
        (8, -1, 0, "worse"),
        (8, 0, 1, "dearer; on gain, cannot tell from 8 runs"),
        (5, 1, -1, "cannot tell from 5 runs"),
    ],
)
def test_a_conclusion_says_no_more_than_the_runs_show(runs, gain, cost, conclusion):
    outcomes = [TrialResult(task="t", arm="a", repeat=n, gain=n, cost_usd=2) for n in range(runs)]
    outcomes += [TrialResult(task="t", arm="b", repeat=n, gain=n + gain, cost_usd=2 + cost) for n in range(runs)]
    assert next(show_pairs(make_table("ab", outcomes), "a")) == f"  b against a: {conclusion}"


def test_arms_share_seeds_and_cases_take_turns_and_go_on_after_an_interruption(waggle, tmp_path):
    task = make_task(tmp_path / "task", ENDLESS, judge=SEEDED)
    arms = "--arm", "swarm=", "--arm", "alone=--no-board"
    first = waggle.start("compare", task, *arms, "--repeats", 2, "--max-evaluations", 60, "--out", "c")
    eventually(lambda: waggle.events("c/runs/task/alone-1", "evaluated"))
    first.send_signal(signal.SIGINT)
    assert "not complete" in finish(first, 130).stdout
    assert "alone goes on with it" in waggle.refuses("compare", task, *arms, "--out", "c")
    (task / "workspace/new").touch()
    assert "has changed" in waggle.refuses("compare", "--out", "c")
    (task / "workspace/new").unlink()

    results = waggle.json("compare", "--out", "c")
    assert [(run["arm"], run["evaluations"]) for run in results["runs"]] == [
        (arm, 60) for arm in ("swarm", "alone", "alone", "swarm")
    ]
    opened = {name: waggle.events(f"c/runs/task/{name}")[0] for name in ("swarm-1", "alone-1", "swarm-2")}
    one, two, other = ((each["task"]["secret"], each["plan"]["seed"]) for each in opened.values())
    assert one == two and not set(one) & set(other)
    assert waggle.events("c/runs/task/swarm-1", "relayed") and not waggle.events(
        "c/runs/task/alone-1", "relayed", "moved"
    )
    assert results["tasks"]["task"]["pairs"]["alone"]["quality"] is None
    assert "cannot tell from 2 runs" in waggle("compare", "--out", "c").stdout
    assert (tmp_path / "c/comparison.html").read_text().count('class="run"') == 4


def test_the_preset_runs_three_arms_under_one_budget_and_a_failed_run_counts(waggle, model, tmp_path):
    climb = steps(use("write", path="solve.sh", content=at(7, 4)), use("submit", summary="top"))
    directions = [{"group": group, "direction": f"Way {group}."} for group in (1, 2)]

    def script(request):
        if not request.agent:
            return use("answer", assessment="Go.", directions=directions)
        return Reply(status=401) if request.model == "strong" else climb(request)

    model.script = script
    flags = "--preset", "swarm", "--lead-model", "openai:strong", "--price", "1,1", "--price", "openai:strong=5,5"
    env = {"WAGGLE_GROUPS": "2", "WAGGLE_GROUP_SIZE": "1"}
    results = waggle.json(
        "compare",
        make_task(tmp_path / "task"),
        *model.flags,
        *flags,
        "--repeats",
        1,
        "--budget",
        3,
        "--out",
        "c",
        env=env,
    )
    arms = results["tasks"]["task"]["arms"]
    assert [(name, arm["failed"], arm["score"]) for name, arm in arms.items()] == [
        ("one-agent", 1, -45), ("plain-swarm", 0, 0), ("efficient-swarm", 0, 0)
    ]  # fmt: skip
    assert arms["plain-swarm"]["cost_per_promotion_usd"] == arms["plain-swarm"]["cost_usd"] > 0
    assert [waggle.json("status", f"c/runs/task/{name}-1")["budget_usd"] for name in arms] == [1, 1, 1]


def test_an_outside_agent_can_be_an_arm_and_its_cost_is_unknown(waggle, tmp_path, sandbox):
    arms = "--arm", "tuners=", "--arm", "outside=--agent-command 'waggle evaluate'"
    results = waggle.json("compare", make_task(tmp_path / "task"), *arms, "--repeats", 1, "--budget", 1)
    table = results["tasks"]["task"]
    assert [arm["cost_usd"] for arm in table["arms"].values()] == [0, None] and not table["pairs"]["outside"][
        "cost_usd"
    ]


def test_without_a_board_an_agent_cannot_take_anothers_work(waggle, model, tmp_path):
    first = steps(
        use("post", kind="dead_end", text="secret"),
        use("write", path="solve.sh", content=at(7, 4)),
        use("submit", summary="top"),
    )

    def script(request):
        if request.agent == "g1-a1":
            return first(request)
        eventually(lambda: waggle.events("run", "promoted"))
        return steps(use("checkout", snapshot="champion"), use("read", path="board://dead-ends"))(request)

    model.script = script
    waggle(
        "run",
        make_task(tmp_path / "task"),
        *model.flags,
        "--groups",
        1,
        "--group-size",
        2,
        "--no-board",
        "--out",
        "run",
    )
    second = model.longest("g2-a1")
    assert second.results[0].startswith("Error") and "secret" not in second.text


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "needs a task and two arms"),
        (["--arm", "b=--grups 2"], "arm b: No such option"),
        (["--arm", "b=--time 1m"], "must be the same for all arms"),
        (["--arm", "b=--model anthropic:claude-sonnet-4-5"], "arm b: anthropic:claude-sonnet-4-5 needs a key"),
        (["--arm", "../b="], "write NAME='FLAGS'"),
        (["--arm", "b=", "--repeats", 0], "change --repeats"),
        (["--preset", "swarm"], "needs --model"),
    ],
)
def test_an_arm_that_cannot_run_is_refused_before_any_does(waggle, tmp_path, flags, message):
    assert message in waggle.refuses("compare", make_task(tmp_path / "task"), "--arm", "a=", *flags, "--out", "c")
    assert not (tmp_path / "c").exists()
