"""Runs generate.py's program on a random image, and prints what each bundle cost: python simulate.py"""

import json
import random
import sys

from generate import generate
from machine import Invalid, parse_program
from median import Layout, run_filter


def main() -> None:
    layout = Layout(height=16, width=64, source=1001, target=5003)
    bundles = json.loads(json.dumps(generate(layout)))
    try:
        profile = run_filter(parse_program(bundles), layout, random.Random(0))
    except Invalid as reason:
        sys.exit(f"invalid: {reason}")
    print("bundle issues stalls")
    for place, bundle in enumerate(bundles):
        text = " | ".join(" ".join(map(str, instruction)) for instruction in bundle)
        print(f"{place:6} {profile.issues[place]:6} {profile.stalls[place]:6}  {text}")
    print(f"{profile.cycles} cycles, of which {sum(profile.stalls)} are stalls")


if __name__ == "__main__":
    main()
