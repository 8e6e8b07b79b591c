"""`then: submit` leaves to a verdict whatever an evaluation has not ruled out."""

from types import SimpleNamespace

import pytest

from evidence_board import events as ev
from worker.harness.action_fusion import may_gain


@pytest.mark.parametrize(
    ("low", "high", "is_submitted"),
    [(-0.48, 0.22, True), (0, 0.008, True), (-0.019, 0.004, False), (-0.3, -0.1, False)],
)
def test_on_a_noisy_clock(low, high, is_submitted):
    gain = ev.Gain(value=(low + high) / 2, low=low, high=high)
    result = ev.Evaluated(snapshot="new", sandbox="none", outcome="valid", score=1, gain=gain)
    state = SimpleNamespace(evaluations={"new": result}, baseline=SimpleNamespace(margin=0.01))
    assert may_gain(state, "new", "old") == is_submitted
