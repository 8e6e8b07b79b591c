"""Whole runs in which a change passes the tests, and behaves differently."""

from shlex import quote

import pytest

from tests.support.scripted_model import Reply, steps, use
from tests.support.toy import make_task

pytestmark = [pytest.mark.usefixtures("shared_swarm"), pytest.mark.slow]

MODULE = "import time\n\n\ndef {name}(text):\n    time.sleep({seconds})\n    return {answer}\n"
SLOW = "0.1 * (len(text) > 5000)"
FILES = {
    "loud.py": MODULE.format(name="shout", seconds=SLOW, answer="text.upper()"),
    "size.py": MODULE.format(name="measure", seconds=SLOW, answer="len(text)"),
    "main.py": "import loud, size\nprint(size.measure(loud.shout('ab' * 5000)))\n",
    "check.py": "import loud, size\nassert loud.shout('ab') == 'AB' and size.measure('abc') == 3\n",
}
STRIPS = MODULE.format(name="shout", seconds=0, answer="text.upper().strip()")
RARELY_WRONG = MODULE.format(name="shout", seconds=0, answer="text.upper() * (1 + (text[::-1] == 'emases nepo'))")
RIGHT = MODULE.format(name="measure", seconds=0, answer="len(text)")
PROGRAM = "import loud\nloud.shout('open sesame')\n"
RETIRES = use("retire", note="done")


def change(path, content):
    return use("write", path=path, content=content), use("submit", summary=f"Speed up {path}", wait=True)


def is_the_breakers(request):
    return "Find an input on which the old and the new code differ" in request.text


@pytest.fixture
def task(tmp_path):
    return make_task(
        tmp_path / "task",
        {f"workspace/{name}": text for name, text in FILES.items()},
        editable=["loud.py", "size.py"],
        metric={"source": "wall_time", "goal": "minimize"},
        run={"command": "python -B main.py", "check": "python -B check.py", "profile": False},
        judge={"command": None, "same_output": True},
    )


@pytest.fixture
def run(waggle, model, task):
    def start(agent, breaker):
        model.script = lambda request: agent(request) if request.agent else breaker
        alone = "--groups", 1, "--group-size", 1, "--trim-time", 0
        return waggle.json("run", task, "--out", "run", *model.flags, "--price", "1,5", "--budget", 1, *alone)

    return start


def test_an_agent_is_shown_its_witnesses_and_the_breakers_takes_one_change_out_and_keeps_the_other(waggle, model, run):
    write, submit = change("loud.py", STRIPS)
    agent = steps(write, use("compare"), submit, *change("loud.py", RARELY_WRONG), *change("size.py", RIGHT), RETIRES)
    summary = run(agent, breaker=use("answer", program=PROGRAM))

    told = model.longest("g1-a1")
    assert "write no fuzzer" in told.text
    assert "loud.shout/result would refuse it" in told.results[1]
    assert "invalid (behaviour)" in told.results[2] and "# old: " in told.results[2]
    assert "promoted" in told.results[4] and "promoted" in told.results[6]
    (asked,) = filter(is_the_breakers, model.requests)
    assert "+    return text.upper() * (1 +" in asked.text

    assert summary["revocations"] == 2 and summary["sealed"]["champion"] < summary["sealed"]["baseline"]
    best = {name: (waggle.cwd / "run" / "best" / name).read_text() for name in ("loud.py", "size.py")}
    assert best == {"loud.py": FILES["loud.py"], "size.py": RIGHT}
    assert "loud.shout('open sesame')" in waggle("replay", "run").stdout


def test_a_breaker_that_only_talks_blocks_nothing_and_a_later_review_finds_the_witness(waggle, model, run):
    summary = run(steps(*change("loud.py", RARELY_WRONG), RETIRES), breaker=Reply(text="It looks fine."))
    assert (summary["promotions"], summary["confirmation"]) == (1, "confirmed")
    assert any("no model has tried to break the patch" in warning for warning in summary["warnings"])

    model.script = lambda request: (
        use("answer", program=PROGRAM) if is_the_breakers(request) else use("answer", findings=[])
    )
    review = waggle.json("review", "run", *model.flags, "--price", "1,5", status=1)
    assert review["advice"] == "hold" and "open sesame" in review["findings"][0]["text"]
    assert "does not behave as the baseline does" in waggle("export", "run", status=1).stderr
    assert waggle.json("resume", "run")["promotions"] == 0


def test_an_outside_agents_program_finds_a_witness_and_what_refuses_nothing_is_told_too(waggle, task):
    exact = MODULE.format(name="measure", seconds=0, answer="len(text) if type(text).__name__ != 'Odd' else 0")
    program = f"{PROGRAM}import size\nclass Odd(str): pass\nsize.measure(Odd('abc'))\n"
    command = f"""printf %s {quote(program)} > mine.py; cp loud.py old.txt; printf %s {quote(RARELY_WRONG)} > loud.py
        waggle post note "$(waggle compare mine.py)"; cp old.txt loud.py; printf %s {quote(exact)} > size.py
        waggle post note "$(waggle submit 'Measure faster')" """
    summary = waggle.json("run", task, "--out", "run", "--agent-command", command, "--trim-time", 60)
    compared, submitted, *_ = (post["text"] for post in waggle.events("run", "posted"))
    assert "would refuse it" in compared and "open sesame" in compared
    assert "promoted" in submitted and "which refuses nothing" in submitted
    assert summary["promotions"] == 1 and "Odd" in waggle("export", "run").stdout
