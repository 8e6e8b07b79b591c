"""Compares two arms by their differences on the same tasks and seeds. It does no I/O."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from scipy import stats

ERROR_RATE = 0.02
"""The error rate of each of the two claims about a pair of arms, gain and cost. Together they stay under 5%."""
_RESAMPLES = 9999


class Difference(Struct, frozen=True, kw_only=True):
    """The paired differences of two arms. `--json` prints it, so keys may be added, but never changed."""

    mean: float
    low: float | None
    high: float | None
    """`low` and `high` are the ends of the 95% bootstrap interval, which needs at least 3 pairs."""
    above: int
    below: int
    """`above` and `below` count the positive and the negative differences."""
    sign_test_p: float
    permutation_p: float

    @property
    def sign(self) -> int:
        """Return the sign of the difference, or 0 if it is unclear.

        With few runs the interval alone is too narrow, so an exact test must agree.
        """
        clear = self.low is not None and self.high is not None and (self.low > 0 or self.high < 0)
        return int(np.sign(self.mean)) if clear and self.permutation_p <= ERROR_RATE else 0


def compare_pairs(differences: Sequence[float], resamples: int = _RESAMPLES) -> Difference:
    values = np.array(differences, dtype=float)
    above, below = int((values > 0).sum()), int((values < 0).sum())
    low = high = None
    if len(values) >= 3:
        interval = stats.bootstrap((values,), np.mean, n_resamples=resamples, method="percentile", rng=0)
        low, high = map(float, interval.confidence_interval)
    permutation_p = 1.0
    if len(values) >= 2:
        test = stats.permutation_test((values,), np.mean, permutation_type="samples", n_resamples=resamples, rng=0)
        permutation_p = float(test.pvalue)
    return Difference(
        mean=float(values.mean()),
        low=low,
        high=high,
        above=above,
        below=below,
        sign_test_p=float(stats.binomtest(above, above + below).pvalue) if above + below else 1.0,
        permutation_p=permutation_p,
    )
