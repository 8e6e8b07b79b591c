"""Adapts a Google Benchmark program. It runs one benchmark, for a fixed number of iterations."""

import os
import re

from tasks.fs.folders import Files
from tasks.sandbox.base import Sandbox
from tasks.spec.task_toml import Plan
from waggle.scaffold.draft import Draft
from waggle.scaffold.suites import base
from waggle.scaffold.suites.base import Benchmark, Surveyed
from waggle.scaffold.suites.words import Words

_OURS = '--benchmark_repetitions=1 --benchmark_out_format=json --benchmark_out="$WAGGLE_OUTPUT/report.json"'
"""Of two equal flags, the later holds."""
_TOO_OLD = "{ echo 'This needs Google Benchmark 1.8 or later, and a --build that makes the program.'; exit 1; }"
_INCLUDES_IT = re.compile(rb'#\s*include\s*[<"]benchmark/benchmark\.h')


class GoogleBenchmark(base.Suite):
    name = "Google Benchmark"

    def takes(self, words: list[str], files: Files) -> bool:
        is_built = "/" in words[0] and os.path.normpath(words[0]) not in files and "python" not in words[0]
        has_its_flags = any(word.startswith("--benchmark_") for word in words)
        return has_its_flags or (is_built and any(_INCLUDES_IT.search(text) for text, _ in files.values()))

    def survey(self, draft: Draft, command: Words, sandbox: Sandbox) -> Surveyed:
        program = " ".join([*command.words, _OURS])
        probe = f"{{ {program} --benchmark_min_time=1x >/dev/null || {_TOO_OLD}; }}"
        briefly = f"{command.before}{probe} && {program} --benchmark_min_time={base.BRIEFLY}s"
        times = base.report_in(base.run_once(draft, briefly, sandbox), "google_benchmark").times
        benchmarks = {name: Benchmark(each.seconds, _plan(name, each.seconds)) for name, each in times.items()}
        one = '--benchmark_filter="$WAGGLE_SELECT" --benchmark_min_time="$WAGGLE_ITERATIONS"x'
        run = f"{command.before}exec {program} {one}"
        return Surveyed(base.timed_by_its_report(draft, run, "google_benchmark"), benchmarks)


def _plan(name: str, seconds: float) -> Plan:
    """A benchmark's own settings, which show in its name, override the flags."""
    fixed = re.search(r"/iterations:(\d+)", name)
    iterations = int(fixed[1]) if fixed else 0 if "/min_time:" in name else base.iterations_for(seconds)
    return Plan(iterations=iterations, compared=False, env={"WAGGLE_SELECT": base.exactly(name)})
