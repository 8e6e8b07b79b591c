"""Adapts a pytest-benchmark suite. Our clock times the function that each test hands to its `benchmark` fixture."""

import json
import math
import re
import shlex
from dataclasses import replace

from tasks.fs.folders import Files
from tasks.sandbox.base import Sandbox
from waggle.scaffold.draft import Draft, changed
from waggle.scaffold.sources import some_of
from waggle.scaffold.suites.base import Suite, with_benchmarks
from waggle.scaffold.trial import running, trial

_TAKES_THE_FIXTURE = re.compile(rb"def test\w*\((?:[^()]*,)?\s*benchmark\s*[,:)]")
_OUR_FLAGS = "-q -p waggle_calls.pytest_plugin -p no:cacheprovider --benchmark-disable --assert=plain"
"""Otherwise pytest would rewrite and compile the tests and every plugin in each run, since no run's files are kept."""
_SHORTEST, _REPEATED_FOR = 0.001, 0.02
"""A function that takes less than the first of these is repeated for about the second."""


class PytestBenchmark(Suite):
    name = "pytest-benchmark"

    def takes(self, words: list[str]) -> bool:
        return any(word.rpartition("/")[2] == "pytest" for word in words[:3])

    def find(self, workspace: Files) -> str | None:
        files = [
            name for name, (text, _) in workspace.items() if name.endswith(".py") and _TAKES_THE_FIXTURE.search(text)
        ]
        return shlex.join(["pytest", *files]) if files else None

    def adapt(self, draft: Draft, words: list[str], sandbox: Sandbox) -> Draft:
        start = next(place for place, word in enumerate(words) if word.endswith("pytest")) + 1
        theirs = [word for word in words[start:] if word not in ("--benchmark-only", "--benchmark-enable")]
        pytest = f"python -m pytest {_OUR_FLAGS} {shlex.join(theirs)}".rstrip()
        # A result can be compared only if it is the same in a second run.
        printed = trial(running(draft, f"unset WAGGLE_BENCHMARK; {pytest} && {pytest}"), sandbox).printed
        first, second = [json.loads(line) for line in printed.splitlines() if line.startswith("{")][-2:]
        commands, weak = {}, []
        for name in (name for name in first if name in second):
            seconds, flags = min(first[name]["seconds"], second[name]["seconds"]), ""
            if seconds < _SHORTEST and not first[name]["has_setup"]:
                weak.append(name)
                flags += f" --waggle-repeats {math.ceil(_REPEATED_FOR / seconds)}"
            if not first[name]["result"] or first[name]["result"] != second[name]["result"]:
                flags += " --waggle-uncompared"
            commands[name] = f"exec {pytest}{flags}"
        if weak:
            draft = replace(draft, judge=changed(draft.judge, trust="weak")).noting(
                "Trust is weak, because these are too short to time once, so their own process repeats them: "
                f"{some_of(weak)}."
            )
        return replace(with_benchmarks(draft, commands), metric=changed(draft.metric, source="call_time"))
