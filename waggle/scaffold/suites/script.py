"""Adapts any program that prints its own timings. It is one case, since a run gives all of them."""

from dataclasses import dataclass, replace
from statistics import geometric_mean

from tasks.fs.folders import Files
from tasks.sandbox.base import Sandbox
from tasks.spec.task_toml import Plan
from waggle.errors import BadInput
from waggle.scaffold.draft import Draft, changed
from waggle.scaffold.sources import some_of
from waggle.scaffold.suites import base
from waggle.scaffold.suites.base import Benchmark, Surveyed
from waggle.scaffold.suites.words import Words

_TIMES = r"--times REGEX, as in --times '(?P<name>\w+) +(?P<time>[\d.]+)'"
_ROOM = 5
"""A run's time limit is at least this many times what it takes now."""


@dataclass(frozen=True)
class Script(base.Suite):
    name = "the script"
    pattern: str | None = None

    def takes(self, words: list[str], files: Files) -> bool:
        return True

    def survey(self, draft: Draft, command: Words, sandbox: Sandbox) -> Surveyed:
        draft = base.timed_by_its_report(draft, command.written, kind := self.pattern or "printed")
        twice = f'for run in 1 2; do ({command.written}\n) >"$WAGGLE_OUTPUT/$run" || exit; done'
        printed = base.run_once(draft, twice, sandbox)
        texts = [printed.files[run].decode(errors="replace") for run in "12"]
        first, second = (base.report_in(printed._replace(text=text), kind) for text in texts)
        if not first.times:
            raise BadInput(
                f"--suite {command.written} runs no tool that Waggle knows, and prints no time to standard output, "
                f'such as "parse: 12.5 ms". Say how to find its times with {_TIMES}, or time it whole with --command.'
            )
        if varying := sorted(first.times.keys() ^ second.times.keys()):
            raise BadInput(
                f"the names of its times differ from run to run: {some_of(varying)}. Pick them with {_TIMES}."
            )
        timeout = max(draft.run.timeout, round(_ROOM * printed.seconds / 2))
        seconds = geometric_mean(each.seconds for each in first.times.values())
        benchmarks = {command.written: Benchmark(seconds, Plan(compared=first.rest == second.rest))}
        return Surveyed(replace(draft, run=changed(draft.run, timeout=timeout)), benchmarks)
