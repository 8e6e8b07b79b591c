"""Scores one case. It reads the candidate's output as data, and never runs its code."""

import json
import os
from pathlib import Path

items = dict(enumerate(json.loads(Path(os.environ["WAGGLE_INPUT"], "items.json").read_text())))
try:
    chosen = [items[index] for index in set(json.loads(Path(os.environ["WAGGLE_OUTPUT"], "chosen.json").read_text()))]
except (OSError, ValueError, TypeError, KeyError) as problem:
    print(json.dumps({"invalid": f"chosen.json is not a list of indexes: {problem!r}"}))
else:
    fits = sum(item["weight"] for item in chosen) <= 1000
    print(json.dumps({"score": sum(item["value"] for item in chosen)} if fits else {"invalid": "too heavy"}))
