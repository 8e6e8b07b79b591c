"""How often the check against stored answers is wrong, and how many pairs it adds, on a simulated clock.

python -m benchmarks.carry_over    (about 5 minutes)
"""

import random
from collections.abc import Iterator
from statistics import fmean

from benchmarks.promotion import decided, draw_pair
from verifier.rules.half_carries_over import HalfCarriesOver, Proved
from verifier.rules.rule import Elapsed

VERDICTS = 500
GAINS_AND_NOISE = [(0.9, 0.05), (0.5, 0.05), (0.5, 0.25), (0.1, 0.02), (0.1, 0.05), (0.05, 0.05)]
"""The noise is the standard deviation of a run's logarithm."""


def clock_with(noise: float, rng: random.Random) -> Iterator[float]:
    while True:
        yield rng.lognormvariate(0, noise)


def checked(proved: Proved, clock: Iterator[float], gain: float, rng: random.Random) -> HalfCarriesOver:
    rule = HalfCarriesOver([proved])
    while not (rule.pairs and rule.has_enough(Elapsed(0, 0))):
        rule.add(draw_pair(clock, 1 - gain, rng))
    return rule


def main() -> None:
    rng = random.Random(0)
    print("gain  noise  wins  their pairs  pairs added  honest: refused  cannot tell  stored answer passes")
    for gain, noise in GAINS_AND_NOISE:
        clock = clock_with(noise, rng)
        verdicts = (decided(clock, 1 - gain, 1, rng) for _ in range(VERDICTS))
        wins = [Proved(each.pairs) for each in verdicts if each.outcome == "better"]
        honest, stored = ([checked(each, clock, carried, rng) for each in wins] for carried in (gain, 0))
        before, added = (fmean(len(each.pairs) for each in rules) for rules in (wins, honest))
        refused, unclear = (sum(each.outcome == outcome for each in honest) for outcome in ("does_not", "cannot_tell"))
        passed = sum(each.outcome == "carries_over" for each in stored)
        print(
            f"{gain:4.0%} {noise:6.0%} {len(wins):5} {before:12.1f} {added:12.1f} {refused:16} {unclear:12} {passed:21}"
        )


if __name__ == "__main__":
    main()
