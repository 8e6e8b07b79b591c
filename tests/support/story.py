"""A run told event by event, with no server: the test plays the hosts and verifiers, and the real rules answer.

A snapshot is named after its edits: `a+b2` has one in the file `a` and one in the file `b`, which conflicts with `b1`.
"""

from msgspec.structs import replace

from coordinator.merge_batch import merge_batch, snapshots_needed
from coordinator.rules.decide import decide
from coordinator.rules.placement import Presence
from evidence_board import events as ev
from evidence_board.audit.invariants import Invariants
from evidence_board.fold.dispatch import apply, begin, has_effect


class Story:
    def __init__(self, groups=2, group_size=2, noisy=False, goal="maximize", **plan):
        task = ev.FrozenTask(
            name="t", metric="m", goal=goal, spec="", workspace="", baseline="base", judge="", secret=""
        )
        usual = {"directions": ("a direction",) * groups, "group_size": group_size, "seed": 0, "time": 1000}
        plan = ev.Plan(**{**usual, "model": ev.Model("m"), **plan})
        self.now = 0.0
        self.presence = Presence(frozenset({"host"}), verifiers=frozenset({"verifier"}), listened_long_enough=True)
        self.log = [ev.Opened(seq=1, id="opened", run="run", task=task, plan=plan)]
        self.state = begin(self.log[0])
        self.invariants = Invariants()
        self.invariants.check(self.log[0])
        self.settle()
        baseline = ev.Baselined(snapshot="base", sandbox="none", score=0, dev_score=0, noisy=noisy, seal_seconds=100)
        self.answer(self.job("base"), baseline)
        self.settle()

    def add(self, event, author="coordinator"):
        """Like the log's readers, it passes over an id that it has seen."""
        if isinstance(event, ev.FromPlacedAgent) and not event.placement and author in self.state.agents:
            event = replace(event, placement=self.state.agents[author].placement)
        event = replace(
            event,
            id=event.id or f"e{len(self.log)}",
            seq=len(self.log) + 1,
            time=self.now,
            author=event.author or author,
        )
        if has_effect(self.state, event):
            self.invariants.check(event)
            self.log.append(event)
        apply(self.state, event)
        return event

    def decide(self):
        """What the rules want, or else the next merge of the shell around them."""
        unmerged = [batch.opened for batch in self.state.queue.batches.values() if batch.snapshot is None]
        return decide(self.state, self.now, self.presence) or list(map(merged, unmerged[:1]))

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

    def submit(self, agent, snapshot, parent="base"):
        self.add(ev.Submitted(snapshot=snapshot, parent=parent, summary="a summary"), agent)
        return self.settle()

    def jobs(self, kind):
        return [job for job in self.state.jobs.values() if job.kind == kind]

    def screen(self, job, outcome="promising", gain=0.1, **more):
        gain = ev.Gain(value=gain) if isinstance(gain, int | float) else gain
        common = {"snapshot": job.snapshot, "against": job.against, "sandbox": "none"}
        return self.answer(job, ev.Screened(**common, outcome=outcome, gain=gain, **{"runs": 3, **more}))

    def outcome(self, snapshot):
        return self.state.queue.by_snapshot[snapshot].outcome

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
        self.submit(agent, snapshot, parent=self.state.champion.snapshot)
        for job in self.jobs("screening"):
            self.screen(job)
        self.settle()
        self.verify(self.job(snapshot), "better", score)
        return self.settle()


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]


def edits(snapshot):
    return set(snapshot.split("+")) - {"base"}


def merged(batch):
    files = {name: {edit[0]: (edit.encode(), False) for edit in edits(name)} for name in snapshots_needed(batch)}
    event, result = merge_batch(batch, files)
    return replace(event, snapshot="+".join(sorted(content.decode() for content, _ in result.values())) or "base")
