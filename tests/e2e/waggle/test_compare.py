"""`waggle compare`."""

import signal

import pytest

from tests.support.command import eventually, finish
from tests.support.scripted_model import OPENING_MOVE, Reply, steps, use
from tests.support.toy import ENDLESS, at, make_task

pytestmark = pytest.mark.usefixtures("shared_swarm")
SEEDED = {"cases": "echo $WAGGLE_SEED > $WAGGLE_INPUT/seed"}


@pytest.mark.slow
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


@pytest.mark.slow
def test_the_preset_runs_three_arms_under_one_budget_and_a_failed_run_counts(waggle, model, tmp_path):
    climb = steps(use("write", path="solve.sh", content=at(7, 4)), use("submit", summary="top"))
    directions = [{"group": group, "direction": f"Way {group}."} for group in (1, 2)]

    def script(request):
        if not request.agent:
            return use("answer", assessment="Go.", directions=directions)
        return Reply(status=401) if request.model == "strong" else climb(request)

    model.script = script
    flags = "--preset", "swarm", "--lead-model", "openai:strong", "--price", "1,1", "--price", "openai:strong=5,5"
    waggle.env |= {"WAGGLE_GROUPS": "2", "WAGGLE_GROUP_SIZE": "1"}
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
    )
    arms = results["tasks"]["task"]["arms"]
    assert [(name, arm["failed"], arm["score"]) for name, arm in arms.items()] == [
        ("one-agent", 1, -45), ("plain-swarm", 0, 0), ("efficient-swarm", 0, 0)
    ]  # fmt: skip
    assert arms["plain-swarm"]["cost_per_promotion_usd"] == arms["plain-swarm"]["cost_usd"] > 0
    assert [waggle.json("status", f"c/runs/task/{name}-1")["budget_usd"] for name in arms] == [1, 1, 1]


@pytest.mark.slow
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
        eventually(lambda: not request.turn or waggle.events("run", "promoted"))
        return steps(OPENING_MOVE, use("checkout", snapshot="champion"), use("read", path="board://dead-ends"))(request)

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
    assert second.results[1].startswith("Error") and "secret" not in second.text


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
    waggle.swarm_env = {}  # With a server of the user's own, the keys would be the hosts' business.
    assert message in waggle.refuses("compare", make_task(tmp_path / "task"), "--arm", "a=", *flags, "--out", "c")
    assert not (tmp_path / "c").exists()
