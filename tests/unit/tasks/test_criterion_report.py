"""A suite's own report is believed only as far as the verifier's clock bears it out."""

import json

import pytest

from tasks.drivers.waggle_calls.criterion_report import judge
from tests.support.toy import write


def report(folder, times, iterations):
    return write(folder, {"sum/new/sample.json": json.dumps({"times": times, "iters": iterations})})


def test_the_score_is_the_time_of_an_iteration_and_the_share_shows_an_understated_one(tmp_path):
    assert judge(report(tmp_path, [1e8, 3e8], [10, 30]), 0.8) == {"score": 0.01, "metrics": {"reported_share": 0.5}}


@pytest.mark.parametrize(("times", "iterations"), [([2e9], [1]), ([0], [1]), ([1e8], [0]), (["a"], [1]), (None, None)])
def test_an_impossible_report_is_invalid(tmp_path, times, iterations):
    assert "invalid" in judge(report(tmp_path, times, iterations), 1.0)


def test_no_report_is_invalid(tmp_path):
    assert "invalid" in judge(tmp_path, 1.0)
