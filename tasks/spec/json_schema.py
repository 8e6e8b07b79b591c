"""Builds the JSON Schema of task.toml, for editors. Like the reader, it accepts each way that people write a value."""

import json
from typing import Any

from tasks.spec.task_toml import Spec

_MEANINGS = {
    "Spec": {
        "format": "The version of this format.",
        "name": "The task's name.",
        "description": "What a model agent knows of the task.",
        "editable": "Globs under workspace/. Every other file always comes from the baseline.",
        "evolve_blocks": "In a file with EVOLVE-BLOCK markers, only the lines between them may change.",
        "patch_prefix": "Where the workspace lies in its repository.",
        "repository": "The GitHub repository whose issues and pull requests agents may read, as owner/name.",
        "commit": "The git commit that the workspace was copied from.",
        "prove": "The flags with which `waggle prove` measures the same, for the exported note.",
        "workload": "Where the inputs came from, for the exported note.",
        "directions": "Approaches for model agents, one to a group.",
        "metric": "What is to be improved.",
        "run": "Commands that run in the sandbox.",
        "judge": "Commands that are trusted, and run in judge/.",
        "since": "A loss that the run is to win back. It stops when it has.",
        "limits": 'Bounds on peak_memory or a metric of the judge, such as "<= 1.05x".',
    },
    "Metric": {
        "name": "The metric's name.",
        "goal": "Which way is better.",
        "source": "The judge's score, the verifier's clock, or a benchmark tool's report.",
        "report": "For reported_time: go, google_benchmark, criterion, printed, or a regular expression.",
        "noisy": "Turns the paired test on or off. Default: detected.",
        "min_gain": "A gain must exceed this share of the champion's score.",
        "max_loss": "No gain counts if any one case is clearly worse by more than this share.",
        "aggregate": "How the cases' scores are put together.",
        "peak_memory": "The score is the peak memory in MB, and the source's time is a limit.",
        "max_slowdown": "With peak_memory, a gain counts only if it is proved to cost at most this share of the time.",
    },
    "Run": {
        "command": "Runs once for each case. Only this one is timed.",
        "folder": "The folder of the workspace in which these commands start. Default: its top.",
        "shell": "The shell that runs these commands.",
        "status_is_output": "The baseline's command may print findings and exit with a status other than 0.",
        "timeout": 'Of command, such as "30s".',
        "memory": 'Of command, such as "2GB".',
        "setup": "Runs once, on the baseline.",
        "build": "Runs for each snapshot.",
        "check": "Runs for the baseline and each submission, and must exit 0.",
        "format": 'Formats the files "$@" of a delivery in place.',
        "lint": 'Checks the files "$@" of a delivery. The note gives its answer.',
        "profile": "Prints a profile of a dev case. Default: the language's profiler. false for none.",
        "build_timeout": "Of setup, build and check.",
        "python": "The interpreter that `python` means.",
        "readable": "More paths that the commands may read.",
        "env": "Variables to set.",
        "pass_env": "Variables to pass on from the machine.",
        "devices": "Devices that one job holds at a time.",
    },
    "Since": {
        "revision": "The git revision whose score is the aim.",
        "overall": "The score has grown by this share since then.",
        "lost": "The share to win back: the overall one or, if that is no loss, that of the commits that were found.",
    },
    "Plan": {
        "rounds": "Timed rounds in a run, given as $WAGGLE_ROUNDS.",
        "iterations": "Iterations in a round, given as $WAGGLE_ITERATIONS. 0 if the tool runs for a fixed time.",
        "compared": "Whether its result must be the baseline's.",
        "env": "More variables for its command.",
    },
    "Judge": {
        "command": "Scores one case.",
        "same_output": "Instead of command: valid if it prints and writes what the baseline does.",
        "tolerance": "With same_output, a number may differ by this share of the baseline's.",
        "absolute_tolerance": "With same_output, a number may differ by this much more.",
        "ignore_lines": "With same_output, lines that match these regular expressions are left out.",
        "accept": "Differences from the baseline that are meant: a witness's name, or a function's.",
        "benchmarks": "Instead of cases: the names of a suite's benchmarks, each given as $WAGGLE_BENCHMARK.",
        "plans": "How each benchmark is run, by its name.",
        "cases": "Writes one case into $WAGGLE_INPUT.",
        "confine_cases": "Run cases in the sandbox, with the Python and the paths of [run]. Otherwise it is trusted.",
        "count": "Cases in each split.",
        "inputs": "Instead of cases: a glob under judge/, dealt into three splits.",
        "fresh_data": "The command draws data of its own, which no candidate sees, so nothing else need be held out.",
        "python": "The interpreter of these commands.",
        "timeout": "Of these commands.",
        "trust": "weak if the score rests on what the candidate's own process reports.",
    },
}
_WITH_UNITS = ("timeout", "build_timeout", "memory", "max_slowdown")
_ALSO = {"goal": ["max", "maximise", "min", "minimise"]}


def as_text() -> str:
    schema = Spec.model_json_schema()
    for name, table in {"Spec": schema, **schema["$defs"]}.items():
        table["properties"] = {
            key: {"description": _MEANINGS[name][key], **_as_written(key, value)}
            for key, value in table["properties"].items()
        }
    whole = {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "title": "Waggle's task.toml"}
    return json.dumps(whole, indent=2) + "\n"


def _as_written(key: str, schema: dict[str, Any]) -> dict[str, Any]:
    if key == "profile":
        return {"type": ["string", "boolean"], "default": True}
    # TOML has no null.
    schema = {**schema.pop("anyOf", [{}])[0], **schema}
    schema = {name: value for name, value in schema.items() if name != "title" and value is not None}
    if choices := schema.pop("enum", None):
        words = ("".join(f"[{letter}{letter.upper()}]" for letter in word) for word in choices + _ALSO.get(key, []))
        return schema | {"anyOf": [{"enum": choices}, {"pattern": f"^(?:{'|'.join(words)})$"}]}
    if key == "env":
        return schema | {"additionalProperties": {"type": ["string", "number"]}}
    if key in _WITH_UNITS or schema.get("type") == "array":
        return schema | {"type": ["number" if key in _WITH_UNITS else "array", "string"]}
    return schema
