"""Holds the times that a candidate's own process reports against Waggle's clock."""

from statistics import fmean

from evidence_board.results.account import UNTIMED
from verifier.comparison.loop import Comparison
from verifier.statistics import Pair, gain, is_clearly_below, means

_MUST_SHOW = 0.5
"""This share of a reported saving must show on our clock, which also counts the set-up and its noise."""


def unshown_saving(runs: Comparison) -> str:
    """Return the reason, if a gain rests on a report that the whole run does not bear out."""
    if not (claimed := _pairs(runs, "on_its_clock")) or runs.theirs[0].seconds is not None:
        return ""
    whole = _pairs(runs, "on_our_clock")
    (new, old), usual, shown = means(claimed), fmean(each.reference for each in whole), gain(whole, "minimize")
    saving = (1 - new / old) * min(old, usual)
    if not shown or ((shown.low or 0) > 0 and shown.value * usual >= _MUST_SHOW * saving):
        return ""
    return (
        f"the benchmark reports a saving of {saving / usual:.1%} of its whole run, in which Waggle's clock finds "
        f"{shown.value:.1%} ± {shown.margin_of_error:.1%}; the work may have moved into the set-up, or be small "
        "beside it, or the benchmark may run for a fixed time"
    )


def unreported_loss(runs: Comparison, share: float) -> str:
    """Return the reason, if the whole run has clearly become slower by more than the share."""
    whole = _pairs(runs, "on_our_clock")
    shown = gain(whole, "minimize") if whole else None
    if not shown or shown.high is None or shown.high > -share:
        return ""
    return f"the benchmark reports no such loss, but its whole run takes {-shown.value:.1%} longer by Waggle's clock"


def beside_the_clock(runs: Comparison, share: float) -> str:
    """Return the reason, if less memory has cost more than the share in time that the clock leaves out."""
    for metric, name in UNTIMED.items():
        if is_clearly_below(gain(pairs, "minimize") if (pairs := _pairs(runs, metric)) else None, -share):
            return f"the time for {name} has risen by more than the limit of {100 * share:g}%"
    return unreported_loss(runs, share)


def _pairs(runs: Comparison, metric: str) -> list[Pair]:
    if not (runs.timing and metric in runs.theirs[0].metrics):
        return []
    return [Pair(new[metric], old[metric]) for new, old in zip(*runs.metrics, strict=True)]
