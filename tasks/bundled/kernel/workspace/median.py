"""The workload, a 3 x 3 median filter: runs a program on a random image, and compares it with the reference."""

import random
from itertools import product
from typing import NamedTuple

from machine import MEMORY_WORDS, Bundle, Invalid, Machine, Profile


class Layout(NamedTuple):
    height: int  # of the result; the source has two more rows
    width: int  # of the result; the source has two more columns
    source: int
    target: int


def run_filter(program: list[Bundle], layout: Layout, rng: random.Random) -> Profile:
    before = [rng.getrandbits(32) for _ in range(MEMORY_WORDS)]
    after = before.copy()
    profile = Machine(after).run(program)
    stride = layout.width + 2
    for y, x in product(range(layout.height), range(layout.width)):
        corner = layout.source + y * stride + x
        expected = sorted(before[corner + dy * stride + dx] for dy in range(3) for dx in range(3))[4]
        found = after[layout.target + y * layout.width + x]
        if found != expected:
            raise Invalid(f"the result at row {y}, column {x} is {found}, and should be {expected}")
    return profile
