"""Compares two arms by their differences on the same tasks and seeds. Pure."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from scipy import stats

ERROR_RATE = 0.02
"""Of each of the two claims about a pair of arms, on gain and on cost. Together, under 5%."""
_RESAMPLES = 9999


class Difference(Struct, frozen=True, kw_only=True):
    """Part of what `--json` prints. Keys may be added, but never changed."""

    mean: float
    low: float | None
    high: float | None
    """The ends of the 95% bootstrap interval, from 3 pairs on."""
    above: int
    below: int
    sign_test_p: float
    permutation_p: float

    @property
    def sign(self) -> int:
        """0 if it cannot be told. With few runs the interval alone is too narrow, so an exact test must agree."""
        clear = self.low is not None and self.high is not None and (self.low > 0 or self.high < 0)
        return int(np.sign(self.mean)) if clear and self.permutation_p <= ERROR_RATE else 0


def compare_pairs(differences: Sequence[float], resamples: int = _RESAMPLES) -> Difference:
    values = np.array(differences, dtype=float)
    above, below = int((values > 0).sum()), int((values < 0).sum())
    low = high = None
    if len(values) >= 3:
        interval = stats.bootstrap((values,), np.mean, n_resamples=resamples, method="percentile", rng=0)
        low, high = map(float, interval.confidence_interval)
    flipped = 1.0
    if len(values) >= 2:
        test = stats.permutation_test((values,), np.mean, permutation_type="samples", n_resamples=resamples, rng=0)
        flipped = float(test.pvalue)
    return Difference(
        mean=float(values.mean()),
        low=low,
        high=high,
        above=above,
        below=below,
        sign_test_p=float(stats.binomtest(above, above + below).pvalue) if above + below else 1.0,
        permutation_p=flipped,
    )
