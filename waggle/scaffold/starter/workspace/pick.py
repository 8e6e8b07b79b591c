"""Reads items.json, a list of values and weights. Writes chosen.json, a list of indexes."""

import json
import os
from pathlib import Path

POWER = 0.0  # tune: 0.0..2.0

items = json.loads(Path(os.environ["WAGGLE_INPUT"], "items.json").read_text())
room, chosen = 1000, []
for index in sorted(range(len(items)), key=lambda i: -items[i]["value"] / items[i]["weight"] ** POWER):
    if items[index]["weight"] <= room:
        room -= items[index]["weight"]
        chosen.append(index)
Path(os.environ["WAGGLE_OUTPUT"], "chosen.json").write_text(json.dumps(chosen))
