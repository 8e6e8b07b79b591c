"""Measures the merge queue's error rate and power: `python -m benchmarks.batches [RUNS]` (about 10 minutes).

It records timings as `benchmarks.promotion` does. Simulated verifiers resample them, and answer the coordinator's real
rules with the real statistics. So batches are chosen by lucky screenings, split, and tried again, as in a run.
"""

import random
import sys
from collections.abc import Iterator, Sequence
from statistics import fmean

import anyio
from msgspec.structs import replace

from benchmarks.promotion import MARGIN, RECORDED, decided, draw_pair, in_blocks
from benchmarks.timings import LOOPS, machine, record, timed_task
from coordinator.rules.decide import decide
from coordinator.rules.placement import Presence
from evidence_board import events as ev
from evidence_board.fold.dispatch import apply, begin
from verifier.rules.rank import Rank
from verifier.rules.rule import Elapsed


class SimulatedRun:
    """Runs the coordinator's rules against simulated verifiers.

    A snapshot's name lists its changes, each of which saves the same share of the baseline's time.
    """

    def __init__(self, clock: Iterator[float], rng: random.Random, saving: float) -> None:
        self._clock, self._rng, self._saving = clock, rng, saving
        task = ev.FrozenTask(
            name="t", metric="s", goal="minimize", spec="", workspace="", baseline="", judge="", secret=""
        )
        plan = ev.Plan(directions=("",), group_size=1, seed=0, time=10**9, model=ev.Model("scripted"))
        self.state = begin(ev.Opened(id="opened", run="run", task=task, plan=plan))
        self.drain()

    def submit(self, changes: Sequence[int]) -> None:
        for change in changes:
            self._add(ev.Submitted(snapshot=str(change), parent="", summary=""), "g1-a1")
        self.drain()

    def drain(self) -> None:
        """Apply the coordinator's decisions and answer its jobs, until nothing is left to do."""
        state = self.state
        while True:
            unmerged = [batch.opened for batch in state.queue.batches.values() if batch.snapshot is None]
            events: Sequence[ev.Event] = decide(
                state, 0, Presence(frozenset({"host"}), verifiers=frozenset({"verifier"}))
            )
            events = events or list(map(_merged, unmerged)) or list(map(self._answer, list(state.jobs.values())[:1]))
            if not events:
                return
            for event in events:
                self._add(event, "")

    def _add(self, event: ev.Event, author: str) -> None:
        seq = len(self.state.seen) + 1
        apply(self.state, replace(event, seq=seq, id=event.id or str(seq), author=author))

    def _time(self, snapshot: str | None) -> float:
        return 1 - self._saving * len((snapshot or "").split())

    def _answer(self, job: ev.JobOrdered) -> ev.Result:
        share = self._time(job.snapshot) / self._time(job.against)
        result: ev.Result
        if job.kind == "baseline":
            result = ev.Baselined(snapshot="", sandbox="", score=1, noisy=True, margin=MARGIN)
        elif job.kind == "screening":
            result = self._screen(job, share)
        else:
            result = self._verify(job, share)
        return replace(result, id=f"result:{job.id}", job=job.id)

    def _screen(self, job: ev.JobOrdered, share: float) -> ev.Screened:
        """Simulate a screening with the fewest runs, as for a command that takes seconds."""
        rule = Rank("minimize")
        rule.add(draw_pair(self._clock, share, self._rng))
        while not rule.has_enough(Elapsed(wall=10.0 * len(rule.pairs), busy=10.0 * len(rule.pairs))):
            rule.add(draw_pair(self._clock, share, self._rng))
        assert rule.outcome
        against, runs = job.against or "", len(rule.pairs)
        return ev.Screened(
            snapshot=job.snapshot, against=against, sandbox="", outcome=rule.outcome, gain=rule.gain, runs=runs
        )

    def _verify(self, job: ev.JobOrdered, share: float) -> ev.Verified:
        rule, against = decided(self._clock, share, job.trial, self._rng), job.against or ""
        assert rule.outcome
        return ev.Verified(
            snapshot=job.snapshot, against=against, sandbox="", outcome=rule.outcome, gain=rule.gain, score=1
        )


def _merged(batch: ev.BatchOpened) -> ev.BatchMerged:
    held = set(batch.onto.split())
    for part in batch.parts:
        held = (held - set(part.base.split())) | set(part.snapshot.split())
    changes = tuple(part.change for part in batch.parts)
    return ev.BatchMerged(batch=batch.id, snapshot=" ".join(sorted(held)), changes=changes)


def simulate(timings: Sequence[float], runs: int) -> None:
    rng = random.Random(0)
    clock = in_blocks(timings, rng)
    false, verdicts = 0, 0
    for _ in range(runs):
        run = SimulatedRun(clock, rng, saving=0)
        for start in range(0, 100, 20):
            run.submit(range(start, start + 20))
        if run.state.promotions:
            false += 1
        verdicts += run.state.trials
    print(f"  100 unchanged submissions, 20 at a time: a false promotion in {false} of {runs} runs", end="")
    print(f", of {verdicts / runs:.0f} verdicts each")
    for name, arrivals in (
        ("alone", [[1]]),
        ("ten at once", [range(10)]),
        ("ten, one by one", [[n] for n in range(10)]),
    ):
        kept = []
        for _ in range(runs // 5):
            run = SimulatedRun(clock, rng, saving=0.02)
            for changes in arrivals:
                run.submit(changes)
            kept.append(len(run.state.champion.snapshot.split()))
        print(f"  gains of 2%, {name}: {fmean(kept):.2f} in the champion, on average", flush=True)


async def main(runs: int) -> None:
    for busy in (False, True):
        with machine(busy):
            async with timed_task() as context:
                timings = await record(context, LOOPS, RECORDED // 2)
        print("busy" if busy else "quiet")
        simulate(timings, runs)


if __name__ == "__main__":
    anyio.run(main, int(sys.argv[1]) if sys.argv[1:] else 300)
