"""Measures how well the comparison of behaviour tells wrong speed-ups from right ones.

    python -m benchmarks.behaviour FOLDER [PATTERN]

FOLDER has `clones/NAME` for each project, `env` (a virtual environment with what their tests need), and a file
`trials/ID.json` for each change, with the keys of `Trial`. No model is asked. The tests are only recorded: a trial is
taken to pass them.
"""

import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import median
from typing import Literal

import anyio
import msgspec

from evidence_board.events import Behaviour
from evidence_board.results.behaviour import show_behaviour, show_witness
from tasks.fs.folders import Files, read_folder
from tasks.sandbox.registry import find_sandbox
from tasks.spec.load import MAX_FOLDER_SIZE, Task
from tasks.spec.task_toml import Judge, Metric, Run, Spec
from verifier.behaviour.calls.recording import own_modules, record
from verifier.behaviour.compare import compare_behaviour
from verifier.behaviour.version import Version
from verifier.execution.job_context import JobContext, open_task
from verifier.scoring.score import built_baseline


class Trial(msgspec.Struct):
    clone: str
    base: str
    check: str
    label: Literal["wrong", "right", "changed"]
    """`changed` is a real commit that changed behaviour."""
    source: str
    """Trials are counted by their label and this."""
    head: str = ""
    patch: str = ""
    """In place of a `head`, a file beside the trial's."""
    files: dict[str, str] = {}
    """What the project generates and git lacks, such as a version file."""


def files_of(folder: Path, trial: Trial, revision: str, patch: str = "") -> Files:
    with tempfile.TemporaryDirectory() as place:
        archive = subprocess.check_output(["git", "archive", revision], cwd=folder / "clones" / trial.clone)
        subprocess.run(["tar", "-xf-"], input=archive, cwd=place, check=True)
        subprocess.run(["find", ".", "-type", "l", "-delete"], cwd=place, check=True)
        if patch:
            subprocess.run(["git", "apply", folder / "trials" / patch], cwd=place, check=True)
        generated = {name: (text.encode(), False) for name, text in trial.files.items()}
        return {**read_folder(Path(place), MAX_FOLDER_SIZE), **generated}


def task_of(folder: Path, trial: Trial, files: Files, editable: list[str]) -> Task:
    tops = " ".join(sorted({name.partition("/")[0] for name in editable}))
    build = f"python -m compileall -qq {tops} || true"
    run = Run(command="true", check=trial.check, setup=build, python=str(folder / "env/bin/python"))
    metric = Metric(name="seconds", goal="minimize", source="wall_time")
    spec = Spec(
        name="trial", description="-", editable=tuple(editable), metric=metric, run=run, judge=Judge(same_output=True)
    )
    return Task(spec, files, {})


async def version_of(context: JobContext) -> Version:
    return Version(context, await built_baseline(context), context.prepared.task.workspace)


async def main(folder: Path, pattern: str) -> None:
    sandbox, groups = await find_sandbox("auto"), defaultdict[tuple[str, ...], dict[str, Trial]](dict)
    for path in sorted(folder.glob(f"trials/{pattern}.json")):
        trial = msgspec.json.decode(path.read_bytes(), type=Trial)
        groups[trial.clone, trial.base, trial.check][path.stem] = trial
    results = defaultdict[tuple[str, str], list[tuple[Behaviour, float]]](list)
    for trials in groups.values():
        first = next(iter(trials.values()))
        base = files_of(folder, first, first.base)
        heads = {name: files_of(folder, each, each.head or each.base, each.patch) for name, each in trials.items()}
        edited = [name for name in own_modules(base) if any(head.get(name) != base[name] for head in heads.values())]
        async with open_task(task_of(folder, first, base, edited), b"", sandbox) as context:
            old, began = await version_of(context), time.monotonic()
            recording = await context.prepared.once("recording", partial(record, old, edited))
            print(f"{first.clone}: recorded {len(recording.calls):,} calls in {time.monotonic() - began:.1f} s")
            for name, trial in trials.items():
                context.prepared.witnesses.clear()  # Each trial must find its own.
                editable = [each for each in edited if each in heads[name]]
                async with open_task(task_of(folder, trial, heads[name], editable), b"", sandbox) as other:
                    new, began = await version_of(other), time.monotonic()
                    found = await compare_behaviour(old, new)
                    results[trial.label, trial.source].append((found, seconds := time.monotonic() - began))
                answer = "refused" if found.refusals else "noted" if found.witnesses else "passed"
                print(f"{name} ({trial.label}): {answer} in {seconds:.1f} s; {show_behaviour(found)} {found.why_none}")
                for witness in found.witnesses:
                    lines = [f"{witness.name} {witness.excuse}", *show_witness(witness).splitlines()]
                    print(*(f"    {line}" for line in lines), sep="\n", flush=True)
    print("\n| Label | Source | Trials | Refused | Only noted | Not checked | Median seconds |\n" + "|---" * 7 + "|")
    for (label, source), some in sorted(results.items()):
        refused = sum(bool(found.refusals) for found, _ in some)
        noted = sum(bool(found.witnesses) for found, _ in some) - refused
        unchecked = sum(not (found.calls or found.witnesses) for found, _ in some)
        usual = median(seconds for _, seconds in some)
        print(f"| {label} | {source} | {len(some)} | {refused} | {noted} | {unchecked} | {usual:.1f} |")


if __name__ == "__main__":
    anyio.run(main, Path(sys.argv[1]).resolve(), sys.argv[2] if sys.argv[2:] else "*")
