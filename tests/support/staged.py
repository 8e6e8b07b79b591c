"""A real run whose pace the test sets: two model agents, one of which climbs the hill when the test lets it."""

import threading

from tests.support.command import announced, eventually
from tests.support.scripted_model import use
from tests.support.toy import SCORE, at, make_task

HOSTILE = '<img src=x onerror="window.hacked=1"></script><script>window.hacked=1</script>[red]\x1b]0;hacked\x07\x1b[2J'
KEY = "sk-test-0123456789abcdefghij"
JUDGE_SECRET = "only-the-judge-knows-this"


class Staged:
    def __init__(self, waggle, model, *flags):
        self.waggle, self.model, self._gate = waggle, model, threading.Event()
        judge = f"# {JUDGE_SECRET}\n{SCORE}"
        task = make_task(waggle.cwd / "task", {"judge/score.sh": judge}, directions=["Go east.", HOSTILE])
        model.script = self._script
        swarm = ("--groups", 2, "--group-size", 1, "--price", "1,2", "--budget", 3, "--out", "run")
        self.process = waggle.start("run", task, *model.flags, *swarm, *flags, env={"OPENAI_API_KEY": KEY})
        self.url = announced(self.process, "Dashboard")
        eventually(lambda: waggle.events("run", "relayed"))

    def climb(self):
        self._gate.set()
        eventually(lambda: self.waggle.events("run", "promoted"))

    def finish(self):
        """Returns what `waggle stop` printed."""
        self._gate.set()
        summary = self.waggle.json("stop", "run")
        self.process.communicate(timeout=100)
        assert self.process.returncode == 0
        return summary

    def _script(self, request):
        steps = [
            use("post", kind="dead_end", text=HOSTILE),
            use("write", path="solve.sh", content=f"{at(7, 4)}# {HOSTILE}\n"),
            use("evaluate"),
            use("submit", summary="the top"),
        ]
        if request.agent != "g1-a1" or request.turn >= len(steps):
            return use("bash", command="sleep 1; echo resting")
        if request.turn == 1:
            self._gate.wait(200)
        return steps[request.turn]
