"""Writes one case. Each has a seed of its own, which no candidate sees."""

import json
import os
import random
from pathlib import Path

rng = random.Random(int(os.environ["WAGGLE_SEED"]))
items = [{"value": rng.randint(1, 99), "weight": rng.randint(1, 99)} for _ in range(200)]
Path(os.environ["WAGGLE_INPUT"], "items.json").write_text(json.dumps(items))
