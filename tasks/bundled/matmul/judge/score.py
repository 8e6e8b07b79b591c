"""Checks a matrix product by Freivalds' method, in exact integers. The score is the verifier's clock.

If C is A B, then x C is (x A) B for every row vector x. For a secret x of random 30-bit entries, a wrong C passes with
a probability of at most 2**-30. Each row of B and C is handled as one large integer, which makes the check quick.
"""

import json
import os
import random
from array import array
from collections.abc import Iterable
from operator import mul
from pathlib import Path

from cases import N

ROW_BYTES = 4 * N
SIGN_BITS = sum(2**31 << 32 * j for j in range(N))


class Invalid(Exception):
    """The candidate's output breaks a rule."""


def read_product(path: Path) -> bytes:
    try:
        if path.is_symlink() or not path.is_file():
            raise Invalid(f"{path.name} is missing from $WAGGLE_OUTPUT, or is not a regular file")
        if (size := path.stat().st_size) != N * ROW_BYTES:
            raise Invalid(f"{path.name} has {size} bytes; {N} x {N} int32 values take {N * ROW_BYTES}")
        return path.read_bytes()
    except OSError as error:
        raise Invalid(f"{path.name} cannot be read: {error}") from error


def packed_rows(matrix: bytes) -> list[int]:
    """Each row as the sum of row[j] * 2**(32 j). That is linear, and no two rows of int32 have the same sum."""
    unsigned = (int.from_bytes(matrix[i * ROW_BYTES : (i + 1) * ROW_BYTES], "little") for i in range(N))
    return [row - 2 * (row & SIGN_BITS) for row in unsigned]


def dot(left: Iterable[int], right: Iterable[int]) -> int:
    return sum(map(mul, left, right))


def check(a_bytes: bytes, b_bytes: bytes, c_bytes: bytes, rng: random.Random) -> None:
    a, b, c = array("i", a_bytes), array("i", b_bytes), array("i", c_bytes)
    b_rows, c_rows = packed_rows(b_bytes), packed_rows(c_bytes)
    x = [rng.getrandbits(30) for _ in range(N)]
    if dot(x, c_rows) == dot((dot(x, a[k::N]) for k in range(N)), b_rows):
        return
    i = next(i for i in range(N) if c_rows[i] != dot(a[i * N : (i + 1) * N], b_rows))
    expected = [dot(a[i * N : (i + 1) * N], b[j::N]) for j in range(N)]
    j = next(j for j in range(N) if c[i * N + j] != expected[j])
    raise Invalid(f"c[{i}][{j}] is {c[i * N + j]}, and should be {expected[j]}")


def main() -> None:
    a, b = (Path(os.environ["WAGGLE_INPUT"], name).read_bytes() for name in ("a.bin", "b.bin"))
    try:
        c = read_product(Path(os.environ["WAGGLE_OUTPUT"], "c.bin"))
        check(a, b, c, random.Random(int(os.environ["WAGGLE_SEED"])))
    except Invalid as reason:
        print(json.dumps({"invalid": str(reason)}))
        return
    print("{}")


if __name__ == "__main__":
    main()
