"""Measures whether twenty agents' gains add up: `python -m benchmarks.merge_queue [RUNS] [gains|mixed...]`.

A program has ten slow stages. With `gains`, two scripted agents speed up each stage, in different words, all at the
same moment. With `mixed`, there are 10 gains, 5 that conflict with them, 5 wrong changes and 5 slower ones.
"""

import json
import random
import re
import sys
import time
from pathlib import Path

from benchmarks import trivial
from evidence_board.audit.folder_audit import audit
from evidence_board.disk.run_folder import RunFolder
from evidence_board.results.summary import summarize
from tasks.fs.folders import scratch, write_files

SPEC = """name = "stages"
description = "Print the same, sooner."
editable = "stages/*.py"
[metric]
name = "seconds"
goal = "minimize"
source = "wall_time"
[run]
command = "python main.py"
[judge]
same_output = true
"""
STAGES, EXTRAS = [f"stage{n}" for n in range(10)], [f"extra{n}" for n in range(5)]
LOOP = (
    "def run(limit):\n    total = 0\n    for number in range(limit):\n        total += number * 3\n    return total\n"
)
FORMULA = "def run(limit):\n    return 3 * limit * (limit - 1) // 2  # gain\n"
OTHER_FORMULA = "def run(limit):\n    return (limit * limit - limit) * 3 // 2  # gain\n"
WRONG = "def run(limit):\n    return limit  # bad\n"
SLOWER = "UNUSED = sum(number * number for number in range(500_000))  # bad\n"
CHANGES = {
    "gains": [(stage, text) for text in (FORMULA, OTHER_FORMULA) for stage in STAGES],
    "mixed": [
        *((stage, FORMULA) for stage in STAGES),
        *((stage, OTHER_FORMULA) for stage in STAGES[:5]),
        *((stage, WRONG) for stage in STAGES[5:]),
        *((extra, SLOWER) for extra in EXTRAS),
    ],
}


def make_task(folder: Path) -> Path:
    main = f"from stages import {', '.join(STAGES + EXTRAS)}\n" + "".join(f"print({s}.run(700_000))\n" for s in STAGES)
    modules = dict.fromkeys(STAGES, LOOP) | dict.fromkeys(["__init__", *EXTRAS], "")
    files = {"task.toml": SPEC, "workspace/main.py": main} | {f"workspace/stages/{n}.py": t for n, t in modules.items()}
    write_files(folder, {name: (text.encode(), False) for name, text in files.items()})
    return folder


def script_for(changes: list[tuple[str, str]]) -> trivial.Script:
    turns: dict[bytes, list[trivial.Message]] = {}

    def script(body: bytes) -> trivial.Message:
        agent = re.findall(rb"You are (g\d+-a\d+)", body)[0]
        if agent not in turns:
            module, text = changes.pop()
            write = trivial.call("write", path=f"stages/{module}.py", content=text)
            turns[agent] = [write, trivial.call("submit", summary=f"changed {module}")]
        return turns[agent].pop(0) if turns[agent] else {"content": "That was my only idea."}

    return script


def measure(folder: Path, kind: str, seed: int) -> str:
    changes = random.Random(seed).sample(CHANGES[kind], len(CHANGES[kind]))
    swarm = "--groups", 5, "--group-size", len(changes) // 5, "--time", "2m"
    task = make_task(folder / "task")
    run = RunFolder(folder / "run")
    began = time.monotonic()
    with (
        trivial.scripted_model(script_for(changes)) as url,
        trivial.running(task, run.path, *swarm, *trivial.model_flags(url)),
    ):
        pass
    seconds, state = time.monotonic() - began, audit(run).state
    summary, best = summarize(state), "".join(file.read_text() for file in run.best.glob("stages/*.py"))
    assert state.baseline and state.baseline.outlook
    outcomes = json.dumps({name: count for name, count in summary.outcomes.items() if count})
    return (
        f"{kind} {seed}: {best.count('# gain')} of 10 gains and {best.count('# bad')} bad changes in the champion, "
        f"in {seconds:.0f} s, with a baseline of {state.baseline.outlook.seconds['command']:.2f} s; "
        f"{state.trials} verdicts; {summary.confirmation}; {outcomes}"
    )


def main(runs: str = "5", *kinds: str) -> None:
    for seed in range(1, int(runs) + 1):
        for kind in kinds or CHANGES:
            with scratch() as folder:
                print(measure(folder, kind, seed), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
