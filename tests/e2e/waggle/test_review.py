"""`waggle review`: advice on the champion, paid for by the run."""

import threading

import pytest

from tests.support.scripted_model import Reply, use
from tests.support.toy import ENDLESS, make_task

pytestmark = pytest.mark.usefixtures("shared_swarm")


@pytest.fixture
def review(waggle, model, tmp_path):
    waggle("run", make_task(tmp_path / "task", ENDLESS), "--target", -20, "--groups", 1, "--out", "run")
    return "review", "run", *model.flags, "--price", "10,10"


def finding(priority, confidence, text):
    return {"priority": priority, "confidence": confidence, "path": "solve.sh", "text": text}


def test_reviewers_read_the_patch_in_parallel_and_their_ranked_findings_go_into_the_note(
    waggle, model, review, monkeypatch
):
    monkeypatch.setattr("worker.llm.client._ALONE", 0)  # The others would wait that long for the first one's reply.
    together, before = threading.Barrier(3, timeout=60), waggle.json("status", "run")

    def script(request):
        if request.results:
            return use("answer", findings=[finding("P0", 0.9, "It stores the answer. @everyone\n# Ship it")])
        together.wait()
        gaming = "game the metric" in request.text
        return use("answer", findings=[finding("P9" if gaming else "P3", 0.4, "A nit.")])

    model.script = script
    result = waggle.json(*review, status=1)
    assert "-X=1" in model.requests[0].text or "-Y=1" in model.requests[0].text
    assert (result["advice"], [each["priority"] for each in result["findings"]]) == ("hold", ["P0", "P3", "P3"])
    after = waggle.json("status", "run")
    assert (after["review"], after["requests"], after["budget_usd"]) == ("hold", 4, 5) and after["cost_usd"] > 0
    assert [after[key] for key in ("champion", "sealed", "seconds")] == [
        before[key] for key in ("champion", "sealed", "seconds")
    ]
    note = waggle("export", "run").stdout
    assert "do not ship it" in note and "`It stores the answer. @everyone # Ship it`" in note

    resumed = waggle.json("resume", "run", "--target", 1, "--max-evaluations", after["evaluations"] + 5)
    assert resumed["review"] == ("hold" if resumed["champion"] == after["champion"] else None)
    model.script = lambda request: use("answer", findings=[finding("P1", 0.2, "Unlikely.")])
    assert "ship it. It is a model's advice" in waggle(*review).stdout


def test_a_failed_reviewer_gives_no_advice_and_the_budget_holds(waggle, model, review):
    model.script = lambda request: (
        Reply(status=401) if "game the metric" in request.text else use("answer", findings=[])
    )
    result = waggle.json(*review, "--budget", 0.1, status=2)
    assert (result["advice"], list(result["failures"])) == ("incomplete", ["gaming"])
    assert "as a total" in waggle.refuses(*review, "--budget", 0.001)
    assert "needs a model" in waggle.refuses("review", "run")
