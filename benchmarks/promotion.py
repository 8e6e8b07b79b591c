"""How often the promotion test is wrong, beside "keep it if it ran faster".

python -m benchmarks.promotion               records timings, and resamples them (about 5 minutes)
python -m benchmarks.promotion quiet busy    100 real verdicts on unchanged work for each word (about 5 minutes each)
"""

import random
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean, median, stdev

import anyio

from benchmarks.timings import LOOPS, machine, program, record, timed_task
from verifier import statistics
from verifier.jobs.verdict import verify
from verifier.rules.better_than import BetterThan
from verifier.rules.rule import MAX_PAIRS
from verifier.statistics import Pair

RECORDED = 1500
BLOCK = 50
RUNS = 1000
SUBMISSIONS = 100
GAINS = 2000
MARGIN = 0.01


def in_blocks(timings: Sequence[float], rng: random.Random) -> Iterator[float]:
    """Yield timings without end, in whole stretches of the recording, which keep its drifts and bursts."""
    while True:
        start = rng.randrange(len(timings) - BLOCK)
        yield from timings[start : start + BLOCK]


def draw_pair(clock: Iterator[float], share: float, rng: random.Random) -> Pair:
    """Draw a pair in which the candidate takes `share` of the time that the champion would have taken in its place."""
    first, second = next(clock), next(clock)
    return Pair(first * share, second) if rng.getrandbits(1) else Pair(second * share, first)


def decided(clock: Iterator[float], share: float, trial: int, rng: random.Random) -> BetterThan:
    rule = BetterThan("minimize", MARGIN, statistics.error_rate(trial))
    while not rule.outcome:
        rule.add(draw_pair(clock, share, rng))
    return rule


def verdict(clock: Iterator[float], share: float, trial: int, rng: random.Random) -> tuple[bool, int]:
    """Simulate a verdict. Return whether the candidate won, and how many pairs that took."""
    rule = decided(clock, share, trial, rng)
    return rule.outcome == "better", len(rule.pairs)


def pairs_by_sign_alone(clock: Iterator[float], share: float, trial: int, rng: random.Random) -> int:
    """Return how many pairs a test takes that bets only on who wins each pair, with the same error rate."""
    stakes = dict.fromkeys((0.25, 0.4, 0.7, 0.95), 1.0)
    count = 0
    while fmean(stakes.values()) < 1 / statistics.error_rate(trial) and count < MAX_PAIRS:
        pair, count = draw_pair(clock, share, rng), count + 1
        sign = 1 if pair.candidate < (1 - MARGIN) * pair.reference else -1
        stakes = {bet: stake * (1 + sign * bet) for bet, stake in stakes.items()}
    return count


def ran_faster(clock: Iterator[float], share: float, rng: random.Random) -> bool:
    pair = draw_pair(clock, share, rng)
    return pair.candidate < pair.reference


def resample(timings: Sequence[float]) -> None:
    rng = random.Random(0)
    clock, trials = in_blocks(timings, rng), range(1, SUBMISSIONS + 1)
    print(f"  median {median(timings) * 1000:.1f} ms, standard deviation {stdev(timings) / fmean(timings):.0%}")

    runs = [[verdict(clock, 1, trial, rng) for trial in trials] for _ in range(RUNS)]
    naive = sum(any(ran_faster(clock, 1, rng) for _ in trials) for _ in range(RUNS))
    print(
        f"  runs of {SUBMISSIONS} unchanged submissions with a false promotion: "
        f"{sum(any(won for won, _ in run) for run in runs)} of {RUNS} (ran faster: {naive}); "
        f"median {median(pairs for run in runs for _, pairs in run):.0f} pairs"
    )
    for name, share in (("10% less time", 0.9), ("twice as fast", 0.5)):
        # Each is the last submission of such a run, where the bar is highest.
        results = [verdict(clock, share, SUBMISSIONS, rng) for _ in range(GAINS)]
        lengths = sorted(pairs for _, pairs in results)
        print(
            f"  {name}: promoted {fmean(won for won, _ in results):.1%} "
            f"(ran faster: {fmean(ran_faster(clock, share, rng) for _ in results):.1%}); "
            f"median {median(lengths):.0f} pairs, {fmean(pairs <= 30 for pairs in lengths):.1%} within 30, "
            f"at most {lengths[-1]}; by the sign alone, median "
            f"{median(pairs_by_sign_alone(clock, share, SUBMISSIONS, rng) for _ in results):.0f}"
        )
    gains = [statistics.gain([draw_pair(clock, 0.9, rng) for _ in range(30)], "minimize") for _ in range(GAINS)]
    covered = fmean(gain is not None and (gain.low or 0) <= 0.1 <= (gain.high or 0) for gain in gains)
    print(f"  the 95% interval of 30 pairs holds the true gain {covered:.1%} of the time")


async def recorded() -> None:
    for busy in (False, True):
        with machine(busy):
            async with timed_task() as context:
                timings = await record(context, LOOPS, RECORDED)
        print("busy" if busy else "quiet")
        resample(timings)


async def live(loads: Sequence[str]) -> None:
    for load in loads:
        with machine(load == "busy"):
            async with timed_task() as context:
                trials = range(1, SUBMISSIONS + 1)
                results = [await verify(context, program(LOOPS, str(n)), program(LOOPS), n) for n in trials]
        print(
            f"{load}: {dict(Counter(result.outcome for result in results))}; "
            f"measured gain {fmean(result.gain.value for result in results if result.gain):.1%}; "
            f"median {median(result.runs for result in results):.0f} pairs, "
            f"at most {max(result.runs for result in results)}; "
            f"{dict(Counter(result.timing and result.timing.way for result in results))}",
            flush=True,
        )


if __name__ == "__main__":
    if set(sys.argv[1:]) - {"quiet", "busy"}:
        raise SystemExit(__doc__)
    if sys.argv[1:]:
        anyio.run(live, sys.argv[1:])
    else:
        anyio.run(recorded)
