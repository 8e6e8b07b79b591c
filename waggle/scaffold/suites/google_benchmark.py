"""Adapts a Google Benchmark program. Our clock times it as it runs one benchmark a fixed number of times."""

import json
import shlex

from tasks.fs.folders import Files
from tasks.sandbox.base import Sandbox
from waggle.errors import BadInput
from waggle.scaffold.draft import Draft
from waggle.scaffold.suites import base
from waggle.scaffold.trial import running, trial


class GoogleBenchmark(base.Suite):
    name = "Google Benchmark"

    def takes(self, words: list[str]) -> bool:
        return "/" in words[0]

    def find(self, workspace: Files) -> str | None:
        return None  # Only the project's build knows what the program is called.

    def adapt(self, draft: Draft, words: list[str], sandbox: Sandbox) -> Draft:
        words = list(words)
        chosen = base.take_option(words, "--benchmark_filter") or "."
        program = shlex.join(words)
        every = f"{program} --benchmark_filter={shlex.quote(chosen)}"
        listing = (
            f"{{ {every} --benchmark_min_time=1x >/dev/null || {{ echo 'This needs Google Benchmark 1.8 or later, and "
            f"a --build that makes the program.'; exit 1; }}; }} && {every} --benchmark_min_time={base.SECONDS}s "
            f'--benchmark_out="$HOME/report" >/dev/null && cat "$HOME/report"'
        )
        try:
            runs = json.loads(trial(running(draft, listing), sandbox).printed or "{}").get("benchmarks", [])
        except ValueError:
            raise BadInput(f"{words[0]} wrote no report of Google Benchmark's; time it with --command.") from None
        commands = {}
        for run in (run for run in runs if run.get("run_type") == "iteration" and not run.get("error_occurred")):
            exactly = base.exactly(run["run_name"])
            count = f"--benchmark_min_time={max(run['iterations'] // run.get('threads', 1), 1)}x"
            commands[run["run_name"]] = f"exec {program} --benchmark_filter={shlex.quote(exactly)} {count}"
        return base.judged_by_its_report(
            base.with_benchmarks(draft, commands), base.if_it_prints("[0-9] [mnu]?s +[0-9]", "ERROR OCCURRED|SKIPPED")
        )
