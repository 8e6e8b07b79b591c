import time

import pytest

from evidence_board.events import Tokens
from worker.llm.pacing import Pacer

USED = Tokens(input=500, cache_read=9000, cache_write=400, output=100)


def openai(kind, limit, remaining, reset):
    values = {"limit": limit, "remaining": remaining, "reset": reset}
    return {f"x-ratelimit-{name}-{kind}": str(value) for name, value in values.items()}


def anthropic(kind, limit, remaining):
    values = {"limit": limit, "remaining": remaining, "reset": "2030-01-01T12:01:00Z"}
    return {f"anthropic-ratelimit-{kind}-{name}": str(value) for name, value in values.items()} | {
        "date": "Tue, 01 Jan 2030 12:00:00 GMT"
    }


@pytest.mark.parametrize(
    ("headers", "gap"),
    [
        (openai("requests", 15, 0, "1m0s"), 4),
        (openai("requests", 15, 14, "4s"), 0),
        (openai("requests", 600, 100, "50s") | openai("tokens", 30_000, 5000, "49.5s500ms"), 20),
        (anthropic("input-tokens", 27_000, 0), 2),
        (anthropic("output-tokens", 6000, 0), 1),
        (openai("requests", -1, -1, "0"), 0),
        (openai("requests", 10, 0, "soon"), 0),
        ({}, 0),
    ],
)
def test_a_limit_that_runs_low_sets_the_pace_at_which_it_refills(headers, gap):
    pacer = Pacer()
    pacer.read_headers(headers, USED)
    assert pacer.gap == pytest.approx(gap)


def test_a_burst_of_refusals_counts_once_and_a_lifted_limit_is_forgotten():
    pacer, began = Pacer(), time.monotonic()
    for _ in range(15):
        pacer.passed(began)
    for _ in range(20):
        pacer.refused(began, retry_after=60)
    assert pacer.gap == 4
    for _ in range(60):
        pacer.passed(began)
    assert pacer.gap == 0
