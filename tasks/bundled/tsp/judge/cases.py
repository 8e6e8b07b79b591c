"""Writes one instance: cities spread evenly at random over a square, and a lower bound on any tour of them."""

import json
import math
import os
import random
from pathlib import Path

from held_karp import lower_bound

CITIES = 200
SIDE = 1_000_000


def main() -> None:
    rng = random.Random(int(os.environ["WAGGLE_SEED"]))
    cities = [divmod(point, SIDE) for point in rng.sample(range(SIDE * SIDE), CITIES)]
    # Kept with the instance, so that it is computed once for a case and not once for every tour.
    bound = lower_bound([[round(math.dist(a, b)) for b in cities] for a in cities])
    Path(os.environ["WAGGLE_INPUT"], "instance.json").write_text(json.dumps({"cities": cities, "lower_bound": bound}))


if __name__ == "__main__":
    main()
