"""The ways to run a pair: both sides once, on one case, with the same luck as far as that can be given."""

import os
import secrets
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from evidence_board.concurrency import map_concurrently
from tasks.fs.folders import scratch
from tasks.sandbox.launcher.messages import GONE, Slices
from verifier.comparison.side import Side
from verifier.execution.cases import Case
from verifier.execution.commands import InAPair
from verifier.faults import CannotSlice, Invalid, MachinePaused
from verifier.scoring.score import Score


class Slicing(NamedTuple):
    """The fields of `Slices` that are the same for both sides, and that are not left to chance."""

    core: int
    is_pinned: bool
    alone: bool
    seconds: float
    calls: int
    memory: int


async def in_turns(one: Side, other: Side, case: Case) -> tuple[Score, Score]:
    """Run one after the other, each alone on the machine, in an order drawn by a fair coin."""
    shared = InAPair(_hash_seed())
    if secrets.randbits(1):
        return await one.run(case, shared), await other.run(case, shared)
    second = await other.run(case, shared)
    return await one.run(case, shared), second


async def in_slices(sides: Sequence[Side], case: Case, slicing: Slicing) -> list[Score | Invalid | CannotSlice]:
    """Run two sides in alternating slices, or one with no partner. Return how each has fared, in their order."""
    try:
        return await _in_slices(sides, case, slicing)
    except MachinePaused:
        return await _in_slices(sides, case, slicing)


async def _in_slices(sides: Sequence[Side], case: Case, slicing: Slicing) -> list[Score | Invalid | CannotSlice]:
    places = list(range(len(sides)))
    if secrets.randbits(1):
        places.reverse()
    order, seed = secrets.randbits(64), _hash_seed()
    with scratch(sides[0].context.prepared.folder) as folder, ExitStack() as held:
        fifos, ends = [str(folder / "first"), str(folder / "second")], []
        for fifo in fifos:
            os.mkfifo(fifo)
            ends.append(held.enter_context(open(fifo, "r+b", buffering=0)))
        if len(sides) == 1:
            ends[0].write(GONE)

        async def run(place: int) -> Score | Invalid | CannotSlice:
            try:
                return await sides[places[place]].run(
                    case, InAPair(seed, Slices(fifos, place, order, **slicing._asdict()))
                )
            except (Invalid, CannotSlice) as problem:
                return problem
            finally:
                ends[1 - place].write(GONE)  # Its launcher has not said so, if it never got that far.

        results = await map_concurrently(run, range(len(sides)), len(sides))
    return [results[place] for place in places]


def _hash_seed() -> int:
    return 1 + secrets.randbelow(2**32 - 1)
