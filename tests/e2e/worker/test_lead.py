"""The lead, the groups' own models and the advisor, in real runs."""

import re

import pytest

from tests.support.command import eventually, finish
from tests.support.scripted_model import Reply, steps, use
from tests.support.toy import at, make_task

pytestmark = pytest.mark.usefixtures("shared_swarm")
PRICES = ("--price", "1,1", "--price", "openai:other=10,10")
TWO = ("--groups", 2, "--group-size", 1, "--harness", "plain", "--out", "run", *PRICES)
OPENING = use(
    "answer", assessment="Begin.", directions=[{"group": 1, "direction": "Try X."}, {"group": 2, "direction": "Try Y."}]
)


def waiting(request):
    return use("bash", command=f"sleep 0.2; echo {request.turn}")


def heard(model, agent, words):
    return any(words in request.text for request in list(model.requests) if request.agent == agent)


def test_the_lead_opens_relays_with_a_reason_and_redirects(waggle, model, tmp_path):
    def script(request):
        if request.model != "other":
            return (
                use("post", kind="dead_end", text="X of 0")
                if (request.agent, request.turn) == ("g1-a1", 0)
                else waiting(request)
            )
        if "Open the run" in request.text:
            same = [{"group": group, "direction": "Try."} for group in (1, 2)]
            return OPENING if request.results else use("answer", assessment="Begin.", directions=same)
        entry = re.search(r"#(\d+) \[claimed\] dead_end", request.text)
        relays = [{"entry": int(entry[1]), "to_group": 2, "why": "You are next to it."}] if entry else []
        return use("answer", assessment="On.", relays=relays, directions=[{"group": 1, "direction": "Try both."}])

    model.script = script
    run = waggle.start(
        "run", make_task(tmp_path / "task"), *model.flags, *TWO, "--lead-model", "openai:other", "--lead-every", 3
    )
    eventually(lambda: heard(model, "g2-a1", "You are next to it.") and heard(model, "g1-a1", "direction by lead"))
    summary = waggle.json("stop", "run")
    finish(run)
    assert "X=1" in model.requests[0].text and "same direction" in model.requests[1].results[0]
    assert heard(model, "g2-a1", "Your group's direction: Try Y.") and not waggle.events("run", "relayed")
    boards = waggle.json("board", "run")["boards"]
    assert boards[0]["direction"] == "Try both."
    assert [(entry["grade"], entry["why"]) for entry in boards[1]["entries"] if entry["relayed"]] == [
        ("claimed", "You are next to it.")
    ]
    bills = waggle.events("run", "grant_settled")
    assert {bill["model"] for bill in bills if bill["purpose"] == "lead"} == {"openai:other"}
    assert summary["cost_usd"] == pytest.approx(sum(bill["usd"] for bill in bills)) and summary["agents"] == 2
    assert len(waggle.json("replay", "run", "--agent", "lead")["turns"]) >= 3


def test_a_stalled_group_calls_the_lead_before_its_time(waggle, model, tmp_path):
    def script(request):
        if request.model == "other":
            return OPENING
        return Reply([("evaluate", {})] * 8) if (request.agent, request.turn) == ("g2-a1", 0) else waiting(request)

    model.script = script
    run = waggle.start(
        "run", make_task(tmp_path / "task"), *model.flags, *TWO, "--lead-model", "openai:other", "--lead-every", 30
    )
    first, second = eventually(lambda: len(led := waggle.events("run", "led")) > 1 and led[:2])
    waggle("stop", "run")
    finish(run)
    assert second["time"] - first["time"] < 30 and heard(model, None, "Group 2 (stalled)")


@pytest.mark.parametrize(
    "answer",
    [
        Reply(status=401),
        use("answer", assessment="Crown it.", promote="all", grade="verified"),
        use("submit", summary="x"),
    ],
    ids=["refused key", "promotes", "submits"],
)
def test_if_the_lead_fails_the_rules_go_on(waggle, model, tmp_path, answer):
    agents = steps(
        use("post", kind="dead_end", text="X of 0"),
        use("write", path="solve.sh", content=at(7, 4)),
        use("submit", summary="top"),
    )
    model.script = lambda request: answer if request.model == "other" else agents(request)
    summary = waggle.json("run", make_task(tmp_path / "task"), *model.flags, *TWO, "--lead-model", "openai:other")
    assert (summary["state"], summary["champion"]["score"]) == ("finished", 0) and waggle.events("run", "relayed")
    assert "lead gave up" in (story := waggle("replay", "run").stdout) or "the lead failed" in story
    assert summary["champion"]["agent"] != "lead"


def test_a_group_can_have_another_model_and_dead_ends_outlast_a_conversation(waggle, model, tmp_path):
    model.script = steps(
        use("post", kind="dead_end", text="X of 0"), use("evaluate"), use("read", path="board://dead-ends")
    )
    waggle("run", make_task(tmp_path / "task"), *model.flags, *TWO, "--group-model", "2=openai:other")
    assert {(request.agent, request.model) for request in model.requests} == {("g1-a1", "scripted"), ("g2-a1", "other")}
    assert "X of 0" in model.longest("g2-a1").results[2]
    fresh = [request for request in model.requests if request.agent == "g2-a1" and not request.turn][-1]
    assert re.search("latest dead ends.*\n.*X of 0", fresh.text)


@pytest.mark.parametrize("fails", [False, True])
def test_the_advisor_adds_a_note_when_it_has_one_and_its_failure_stops_nothing(waggle, model, tmp_path, fails):
    notes = iter([Reply(text="ok"), use("answer", note="You are in a loop.")])
    agent = steps(*(use("bash", command=f"echo turn-{turn}") for turn in range(15)))

    def script(request):
        if request.model == "other":
            return Reply(status=401) if fails else next(notes, Reply(text="ok"))
        return agent(request)

    model.script = script
    waggle(
        "run",
        make_task(tmp_path / "task"),
        *model.flags,
        *TWO,
        "--groups",
        1,
        "--advisor-model",
        "openai:other",
        status=1,
    )
    advised = [request for request in model.requests if request.model == "other"]
    bills = [bill for bill in waggle.events("run", "grant_settled") if bill["purpose"] == "advisor"]
    assert len(bills) == len(advised) and any(request.turn == 15 for request in model.requests)
    told = [
        request.text.count("A note from your advisor: You are in a loop.")
        for request in model.requests
        if request.turn == 15
    ]
    if fails:
        assert len(advised) == 3 and not any(told)
    else:
        assert told[0] == 1 and "turn-2" in advised[0].text and "turn-3" not in advised[0].text
        assert advised[1].items[: len(advised[0].items)] == advised[0].items
        turns = [
            turn for turn in waggle.json("replay", "run", "--agent", "g1-a1")["turns"] if turn["purpose"] == "advisor"
        ]
        assert len(turns[1]["sent"]) == len(advised[1].items)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--lead-model", "openai:x"], "--lead-model needs a model"),
        (["--advisor-model", "openai:x"], "--advisor-model needs a model"),
        (["--model", "openai:x", "--group-model", "9=openai:y"], "the groups are 1 to 5"),
        (["--model", "openai:x", "--group-model", "openai:y"], "write N=PROVIDER:NAME"),
        (["--shift-effort", "--groups", 1], "works between groups"),
    ],
)
def test_what_cannot_work_together_is_refused(waggle, tmp_path, flags, message):
    assert message in waggle.refuses("run", make_task(tmp_path / "task"), *flags)
