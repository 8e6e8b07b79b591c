"""Writes one case: two square matrices of random integers, small enough that no sum overflows 32 bits."""

import hashlib
import os
import random
from array import array
from pathlib import Path

N = 512
LARGEST = 1000


def main() -> None:
    # Hashed, because this many draws give away the generator's seed, and the judge's check must stay unpredictable.
    rng = random.Random(hashlib.sha256(f"matrices {os.environ['WAGGLE_SEED']}".encode()).digest())
    for name in ("a.bin", "b.bin"):
        matrix = array("i", rng.choices(range(-LARGEST, LARGEST + 1), k=N * N))
        Path(os.environ["WAGGLE_INPUT"], name).write_bytes(matrix.tobytes())


if __name__ == "__main__":
    main()
