"""The ways to run a pair: both sides once, on one case."""

import secrets
from collections.abc import Awaitable, Callable

from verifier.comparison.side import Side
from verifier.execution.cases import Case
from verifier.scoring.score import Score

RunPair = Callable[[Side, Side, Case], Awaitable[tuple[Score, Score]]]
"""Returns the sides' scores, in their order. It must favour neither: the test takes them to be interchangeable."""


async def in_turns(one: Side, other: Side, case: Case) -> tuple[Score, Score]:
    """Run one after the other, in an order drawn by a fair coin."""
    if secrets.randbits(1):
        return await one.run(case), await other.run(case)
    second = await other.run(case)
    return await one.run(case), second
