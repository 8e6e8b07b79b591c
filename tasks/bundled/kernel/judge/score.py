"""Runs the candidate's program on an image that it has never seen, and scores it in cycles."""

import json
import os
import random
from pathlib import Path

from machine import OPERATIONS, SLOTS, Bundle, Invalid, Profile, parse_program
from median import Layout, run_filter

MAX_BYTES = 1_000_000


def read_json(path: Path) -> object:
    try:
        if path.is_symlink() or not path.is_file():
            raise Invalid(f"{path.name} is missing from $WAGGLE_OUTPUT, or is not a regular file")
        if path.stat().st_size > MAX_BYTES:
            raise Invalid(f"{path.name} is larger than {MAX_BYTES} bytes")
        return json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError, RecursionError) as error:
        raise Invalid(f"{path.name} cannot be read as JSON: {error}") from error


def describe_slots(program: list[Bundle], profile: Profile) -> str:
    used = dict.fromkeys(SLOTS, 0)
    for bundle, issues in zip(program, profile.issues, strict=True):
        for instruction in bundle.instructions:
            used[OPERATIONS[instruction.name].unit] += issues
    return "slots in use: " + ", ".join(f"{unit} {used[unit] / SLOTS[unit] / profile.cycles:.0%}" for unit in SLOTS)


def main() -> None:
    layout = Layout(**json.loads(Path(os.environ["WAGGLE_INPUT"], "layout.json").read_text()))
    try:
        program = parse_program(read_json(Path(os.environ["WAGGLE_OUTPUT"], "program.json")))
        profile = run_filter(program, layout, random.Random(int(os.environ["WAGGLE_SEED"])))
    except Invalid as reason:
        print(json.dumps({"invalid": str(reason)}))
        return
    metrics = {"bundles": len(program), "stall_cycles": sum(profile.stalls)}
    print(json.dumps({"score": profile.cycles, "metrics": metrics, "feedback": describe_slots(program, profile)}))


if __name__ == "__main__":
    main()
