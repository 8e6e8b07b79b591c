"""Writes one case: the image's shape and its place in memory. The pixels are drawn later, by the judge alone."""

import hashlib
import json
import os
import random
from pathlib import Path


def main() -> None:
    # Hashed, so that the addresses say nothing about the pixels, which come from the same seed.
    rng = random.Random(hashlib.sha256(f"layout {os.environ['WAGGLE_SEED']}".encode()).digest())
    layout = {"height": 16, "width": 64, "source": rng.randrange(256, 1536), "target": rng.randrange(4096, 5632)}
    Path(os.environ["WAGGLE_INPUT"], "layout.json").write_text(json.dumps(layout))


if __name__ == "__main__":
    main()
