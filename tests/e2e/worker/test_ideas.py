"""The reading, the list of ideas, and what agents hear of each other's edits, in real runs."""

import json
import threading

import pytest

from tests.support.command import eventually
from tests.support.scripted_model import OPENING_MOVE, Reply, use
from tests.support.toy import make_task

pytestmark = pytest.mark.usefixtures("shared_swarm")
TWO_GROUPS = ("--groups", 2, "--group-size", 1, "--out", "run", "--trim-time", 0)
SUM = "A=0\n" + "#\n" * 20 + "B=0\n" + "#\n" * 20 + "C=0\necho $((A+B+C))\n"
DONE = Reply(text="I am done.")


def task(folder, **run):
    files = {
        "workspace/solve.sh": SUM,
        "workspace/notes.txt": "a word from the notes",
        "judge/score.sh": 'echo "{\\"score\\": $(cat $WAGGLE_STDOUT)}"',
    }
    return make_task(folder / "task", files, run=run)


def profiled(folder):
    return task(folder, profile="echo 'first (solve.sh:1) 60'; echo 'second (solve.sh:22) 40'")


def idea(letter, gain=10):
    return {"idea": f"Raise {letter}", "place": f"solve.sh:{letter}", "gain_percent": gain}


def raising(letter, to=1):
    return "edit", {"path": "solve.sh", "edits": [{"old": f"{letter}=0", "new": f"{letter}={to}"}]}


def does_as_it_is_told(request):
    told = request.results[-1] if request.results else request.text
    if "Yours to try now" not in told:
        return use("retire", note="Nothing is left.")
    letter = told.rpartition("Yours to try now")[2].partition("Raise ")[2][0]
    return Reply([raising(letter), ("submit", {"summary": f"Raise {letter}"})])


def test_one_reading_lists_ideas_that_are_each_tried_once_and_all_agents_begin_with_what_it_saw(
    waggle, model, tmp_path
):
    def script(request):
        if request.agent:
            return does_as_it_is_told(request)
        if "a word from the notes" not in request.text:
            return Reply(
                [
                    ("read", {"path": "notes.txt"}),
                    ("read", {"path": "board://"}),
                    ("write", {"path": "solve.sh", "content": ""}),
                ]
            )
        return use("propose", ideas=[idea("A", 30), idea("B", 20), idea("C")])

    model.script = script
    flags = "--model", "anthropic:scripted", "--base-url", model.origin, "--price", "1,1"
    summary = waggle.json("run", profiled(tmp_path), *flags, *TWO_GROUPS, env={"ANTHROPIC_API_KEY": "decoy-key"})
    assert summary["champion"]["score"] == 3 and len(waggle.events("run", "submitted")) == 3
    ideas = waggle.json("board", "run")["ideas"]
    assert {each["status"] for each in ideas} <= {"promoted", "included"} and len(ideas) == 3
    assert {each["holder"] for each in ideas} == {"g1-a1", "g2-a1"} and "idea 3 [" in waggle("board", "run").stdout

    readings = [request for request in model.requests if not request.agent]
    firsts = [request for request in model.requests if request.agent and not request.results]
    assert len(readings) == len(firsts) == 2 and "A=0" in readings[0].text and not model.rejected

    def cached_beginning(request):
        blocks = request.body["messages"][0]["content"]
        marked = next(place for place, block in enumerate(blocks) if "cache_control" in block)
        return json.dumps([request.body["tools"], request.body["system"], blocks[: marked + 1]])

    (beginning,) = set(map(cached_beginning, [readings[-1], *firsts]))
    assert "a word from the notes" in beginning and "You are g" not in beginning
    assert len(waggle.json("replay", "run", "--agent", "reader")["turns"]) == 2


def test_if_the_reading_fails_the_agents_get_a_hot_spot_each_and_one_cannot_retire_at_once(waggle, model, tmp_path):
    model.script = lambda request: use("retire", note="No.") if request.agent else DONE
    said = waggle("run", profiled(tmp_path), *model.flags, *TWO_GROUPS).stderr
    dealt = [model.longest(agent) for agent in ("g1-a1", "g2-a1")]
    assert "the reading brought no ideas" in said
    assert all("Yours to try now" in each.text and "You have not retired" in each.results[0] for each in dealt)
    assert not any("has been read for all" in each.text for each in dealt)


def test_an_edit_where_another_agent_edits_is_made_and_its_result_says_so(waggle, model, tmp_path):
    told = threading.Event()

    def first(request):
        if request.turn < 3:
            return [OPENING_MOVE, use("propose", ideas=[idea("B")], claim=True), Reply([raising("B")])][request.turn]
        return told.wait(100) and use("submit", summary="up", wait=True) if request.turn == 3 else DONE

    def second(request):
        if request.turn == 1:
            eventually(lambda: waggle.events("run", "editing"))
            return Reply([("claim", {"idea": 1}), raising("A"), raising("B", 2)])
        if request.turn == 4:
            told.set()
            eventually(lambda: waggle.events("run", "promoted"))
            return Reply([raising("C")])
        return DONE if request.turn else OPENING_MOVE

    model.script = lambda request: (first if request.agent == "g1-a1" else second)(request)
    waggle("run", task(tmp_path), *model.flags, *TWO_GROUPS)
    _, claimed, apart, same, late = model.longest("g2-a1").results
    assert "You cannot have idea 1 [taken, g1-a1]" in claimed and apart == "Edited solve.sh."
    assert same.startswith("Edited solve.sh.\ng1-a1 is editing solve.sh near line 22 too, for idea 1")
    assert "The champion has changed the same lines" in late


def test_an_agent_whose_window_cannot_hold_the_reading_starts_without_it(waggle, model, tmp_path):
    def script(request):
        if not request.agent:
            return use("propose", ideas=[idea("A")])
        if "has been read for all" in request.text:
            return Reply(status=400, error={"message": "too long", "code": "context_length_exceeded"})
        return does_as_it_is_told(request)

    model.script = script
    assert waggle.json("run", profiled(tmp_path), *model.flags, *TWO_GROUPS)["champion"]["score"] == 1
