"""The rules and the fold under events that are late, reordered and repeated, and a coordinator that stops half-way."""

from dataclasses import replace as replace_fields

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from msgspec.structs import replace

from coordinator.rules.stopping import stop
from evidence_board import events as ev
from evidence_board.fold.dispatch import fold
from tests.support.story import Story, edits, only

WORTH = {"a": -1, "b1": 1, "b2": 3, "c": 2, "d": 2, "e": 3, "x": 5}
"""Of each edit. A snapshot with `x` is invalid, and so is one with both `d` and `e`."""
TOO_SMALL = 1
"""No verdict proves such a gain."""
agents = st.sampled_from(["g1-a1", "g1-a2", "g2-a1", "g2-a2"])
snapshots = st.sampled_from(["base", *WORTH])
places = st.integers(0, 50)


def worth(snapshot):
    return sum(WORTH[edit] for edit in edits(snapshot))


def is_invalid(snapshot):
    return "x" in edits(snapshot) or {"d", "e"} <= edits(snapshot)


class AnyOrder(RuleBasedStateMachine):
    """`Story` checks the log's invariants at every event."""

    def __init__(self):
        super().__init__()
        self.in_flight = []

    @initialize(
        noisy=st.booleans(), machines=st.integers(1, 3), model=st.sampled_from([ev.Model("m"), ev.Model("m"), None])
    )
    def begin(self, noisy, machines, model):
        self.story = Story(budget=1.0, max_evaluations=3, time=100, noisy=noisy, model=model)
        self.story.presence = replace_fields(self.story.presence, machines=machines)

    @rule(left=st.sampled_from([1, 500]))
    def report_progress(self, left):
        for job in self.story.jobs("verdict"):
            self.story.add(ev.JobStarted(job=job.id), "verifier")
            self.story.add(ev.Progressed(job=job.id, pairs=9, gain=None, pairs_left=left, seconds_left=1), "verifier")

    @rule(agent=agents, snapshot=snapshots)
    def submit(self, agent, snapshot):
        self.story.submit(agent, snapshot)

    @rule(agent=agents, snapshot=snapshots, usd=st.sampled_from([0.1, 0.4, 0.7]), kind=st.integers(0, 3))
    def ask(self, agent, snapshot, usd, kind):
        events = [
            ev.Submitted(snapshot=snapshot, parent="base", summary="s"),
            ev.EvaluationRequested(snapshot=snapshot, parent="base"),
            ev.GrantRequested(usd=usd),
            ev.Posted(kind="dead_end", text=snapshot),
        ]
        self.story.add(events[kind], agent)

    @rule(done=st.integers(1, 4))
    def coordinate_and_crash(self, done):
        for event in self.story.decide()[:done]:
            self.story.add(event)

    @rule(fails=st.sampled_from([False, False, True]))
    def work(self, fails):
        state = self.story.state
        self.in_flight += [result_of(job, fails) for job in state.jobs.values()]
        for request in (state.ledger.open | state.ledger.abandoned).values():
            settled = ev.GrantSettled(
                id=f"settled:{request.id}", request=request.id, model="m", tokens=ev.Tokens(1), usd=request.usd / 2
            )
            self.in_flight.append(settled)

    @precondition(lambda self: self.in_flight)
    @rule(chosen=st.lists(places, min_size=1, max_size=4))
    def deliver_in_any_order(self, chosen):
        for place in chosen:
            self.story.add(self.in_flight[place % len(self.in_flight)], "verifier")

    @rule(place=places)
    def repeat(self, place):
        before = fold(self.story.log)
        self.story.add(self.story.log[-1 - place % len(self.story.log)])
        assert self.story.state == before

    @rule(seconds=st.sampled_from([1, 3, 40]))
    def wait(self, seconds):
        self.story.now += seconds

    @rule(hosts=st.frozensets(st.sampled_from(["host", "other"]), min_size=1))
    def hosts_come_and_go(self, hosts):
        self.story.presence = replace_fields(self.story.presence, hosts=hosts)

    @rule(agent=agents)
    def restart(self, agent):
        self.story.add(ev.AgentStarted(), agent)

    @rule(stopped=st.booleans())
    def resume(self, stopped):
        """What the former coordinator had decided arrives late, and counts for nothing."""
        story, state = self.story, self.story.state
        if stopped:
            story.add(stop(state, "user"))
            story.settle()
        late = [replace(event, term=state.term) for event in story.decide()]
        story.add(ev.Resumed(term=state.term, plan=state.plan, seconds=min(state.time_used, 50)))
        length = len(story.log)
        for event in late:
            story.add(event)
        assert len(story.log) == length

    @invariant()
    def champions_only_get_better(self):
        worths = [0, *(worth(event.snapshot) for event in only(ev.Promoted, self.story.log))]
        assert worths == sorted(set(worths))
        assert worth(self.story.state.champion.snapshot) == worths[-1]
        assert not is_invalid(self.story.state.champion.snapshot)
        assert self.story.state.evaluated <= self.story.state.evaluations_ordered <= 3

    def teardown(self):
        """However it went, nothing is lost: every submission has an outcome, every gain is in, and the run can end."""
        if not (story := getattr(self, "story", None)):
            return
        self.drain()
        if not story.state.stopping:
            assert not story.state.queue.waiting
            self.assert_that_no_gain_is_lost()
        story.add(stop(story.state, "user"))
        story.now += 100
        self.drain()
        story.now += 100
        story.settle()
        outcomes = story.state.queue.outcomes()
        assert story.state.finished and outcomes.total() == story.state.submitted and not outcomes["queued"]
        assert story.state.sealed.snapshot == story.state.champion.snapshot
        assert fold(story.log) == story.state

    def assert_that_no_gain_is_lost(self):
        state, champion = self.story.state, self.story.state.champion.snapshot
        for snapshot, change in state.queue.by_snapshot.items():
            if change.outcome == "error" or is_invalid(snapshot) or worth(snapshot) <= TOO_SMALL:
                continue
            if state.plan.has_tuners:
                assert worth(champion) >= worth(snapshot) - TOO_SMALL
            else:
                rival = {"b1": "b2", "b2": "b1", "d": "e", "e": "d"}.get(snapshot)
                assert {snapshot, rival} & edits(champion)

    def drain(self):
        while self.story.settle() or self.story.state.jobs:
            for job in list(self.story.state.jobs.values()):
                self.story.add(result_of(job, fails=False), "verifier")


def result_of(job, fails):
    common, score = {"snapshot": job.snapshot, "sandbox": "none"}, worth(job.snapshot)
    failure = "error" if fails else "invalid" if is_invalid(job.snapshot) else None
    common |= {"failure": "rejected"} if failure == "invalid" else {}
    gain = ev.Gain(value=score - worth(job.against)) if job.against else None
    if job.kind == "evaluation":
        result = ev.Evaluated(**common, outcome=failure or "valid", score=None if failure else score)
    elif job.kind == "screening":
        outcome = failure or "promising"  # So that losses ride in batches too.
        result = ev.Screened(**common, against=job.against, outcome=outcome, gain=gain)
    elif job.kind == "verdict":
        outcome, scores = (
            failure or ("better" if gain.value > TOO_SMALL else "not_better"),
            {"score": score, "gain": gain},
        )
        result = ev.Verified(**common, **scores, against=job.against, outcome=outcome, reference=worth(job.against))
    else:
        result = ev.Sealed(**common)
    return replace(result, id=f"result:{job.id}", job=job.id)


TestAnyOrder = AnyOrder.TestCase
TestAnyOrder.settings = settings(max_examples=200, stateful_step_count=50)
