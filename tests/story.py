"""A run told event by event, with no server: the test plays the hosts and verifiers, and the real rules answer."""

from msgspec.structs import replace

from coordinator.placement import Presence
from coordinator.rules import decide
from evidence_board import events as ev
from evidence_board.fold import apply, begin, counts
from evidence_board.invariants import Invariants


class Story:
    def __init__(self, groups=2, group_size=2, **plan):
        task = ev.FrozenTask(
            name="t", metric="m", goal="maximize", spec="", workspace="", baseline="base", judge="", secret=""
        )
        plan = ev.Plan(
            **{"directions": ("a direction",) * groups, "group_size": group_size, "seed": 0, "time": 1000, **plan}
        )
        self.now = 0.0
        self.presence = Presence(frozenset({"host"}), verifiers=True, listened=True)
        self.log = [ev.Opened(seq=1, id="opened", run="run", task=task, plan=plan)]
        self.state = begin(self.log[0])
        self.invariants = Invariants()
        self.invariants.check(self.log[0])
        self.settle()
        self.answer(self.job("base"), ev.Baselined(snapshot="base", sandbox="none", score=0, dev_score=0))
        self.settle()

    def add(self, event, author="coordinator"):
        """Like the log's readers, it passes over an id that it has seen."""
        if isinstance(event, ev.FromSeat) and not event.placement and author in self.state.agents:
            event = replace(event, placement=self.state.agents[author].placement)
        event = replace(
            event,
            id=event.id or f"e{len(self.log)}",
            seq=len(self.log) + 1,
            time=self.now,
            author=event.author or author,
        )
        if counts(self.state, event):
            self.invariants.check(event)
            self.log.append(event)
        apply(self.state, event)
        return event

    def decide(self):
        return decide(self.state, self.now, self.presence)

    def settle(self):
        """Let the coordinator do all that is outstanding."""
        done = []
        while events := self.decide():
            done += [self.add(event) for event in events]
        return done

    def job(self, snapshot):
        return next(job for job in reversed(self.state.jobs.values()) if job.snapshot == snapshot)

    def answer(self, job, result):
        return self.add(replace(result, id=f"result:{job.id}", job=job.id), "verifier")

    def evaluate(self, agent, snapshot, score):
        self.add(ev.EvaluationRequested(snapshot=snapshot, parent="base"), agent)
        self.settle()
        outcome = "invalid" if score is None else "valid"
        self.answer(self.job(snapshot), ev.Evaluated(snapshot=snapshot, sandbox="none", outcome=outcome, score=score))

    def submit(self, agent, snapshot):
        self.add(ev.Submitted(snapshot=snapshot, parent="base", summary="a summary"), agent)
        return self.settle()

    def verify(self, job, outcome, score=1.0, reference=0.0, **more):
        result = ev.Verified(
            snapshot=job.snapshot,
            against=job.against,
            sandbox="none",
            outcome=outcome,
            score=score,
            reference=reference,
            **more,
        )
        return self.answer(job, result)

    def promote(self, agent, snapshot, score=1.0):
        self.submit(agent, snapshot)
        self.verify(self.job(snapshot), "better", score)
        return self.settle()


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]
