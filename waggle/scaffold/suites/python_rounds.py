"""Plans the rounds of a Python suite from its survey. They are on Waggle's clock, as timed calls."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

import msgspec

from tasks.spec.task_toml import Plan
from waggle.errors import BadInput
from waggle.scaffold.draft import Draft, changed
from waggle.scaffold.sources import some_of
from waggle.scaffold.suites.base import Benchmark, Surveyed

_TIMED = 0.06
"""Seconds in a run. Less would be noisier, and save little beside the start of Python."""
_WITH_SET_UP = 0.3
"""Fewer rounds are run if they would take more seconds than this with their set-up."""
_WORTH_A_ROUND = 0.001
"""Where the counts are free, a shorter call is looped in one round."""
_WHY_LEFT_OUT = {"is_no_time": "they measure no time", "skipped": "pytest skips them in the sandbox"}


class _Line(msgspec.Struct, frozen=True):
    """What `waggle_suites.rounds.describe` writes. A count of 0 is left to the tool."""

    name: str
    seconds: float = 0.0
    mean: float | None = None
    a_round: float = 0.0
    most_rounds: int = 0
    iterations: int = 0
    result: str = ""
    never_runs: bool = False
    select: str = ""
    left_out: Literal["", "is_no_time", "cannot_be_run", "skipped"] = ""


def planned(draft: Draft, command: str, files: Mapping[str, bytes], its_filter: str) -> Surveyed:
    """The file `tool` is the tool's run. A result is compared if it is the same in `once`, a run of one call each."""
    lines, once = _lines(files.get("tool", b"")), {line.name: line.result for line in _lines(files.get("once", b""))}
    if lazy := [line.name for line in lines if line.never_runs]:
        raise BadInput(
            f"these benchmarks only make a coroutine or a generator, whose body never runs: {some_of(lazy)}. Have each "
            f"time a function that awaits it or uses it up, or leave them out with {its_filter} in --suite."
        )
    if others := [line.name for line in lines if line.left_out == "cannot_be_run"]:
        raise BadInput(
            f"these benchmarks time a process of their own: {some_of(others)}. Leave them out with {its_filter} in "
            "--suite, and time such code with --command."
        )
    for kind, why in _WHY_LEFT_OUT.items():
        if names := [line.name for line in lines if line.left_out == kind]:
            note = f"These are left out, because {why}: {some_of(names)}."
            draft = replace(draft.noting(note), left_out=(*draft.left_out, note))
    timed = (line for line in lines if not line.left_out)
    benchmarks = {line.name: Benchmark(line.seconds, _plan(line, once.get(line.name)), line.mean) for line in timed}
    metric = changed(draft.metric, source="call_time")
    return Surveyed(replace(draft, run=changed(draft.run, command=command), metric=metric), benchmarks)


def _lines(content: bytes) -> list[_Line]:
    try:
        return msgspec.json.Decoder(_Line).decode_lines(content)
    except msgspec.DecodeError as problem:
        raise BadInput(
            f"the suite has spoilt its report in $WAGGLE_OUTPUT ({problem}); let it write elsewhere."
        ) from None


def _plan(line: _Line, other_result: str | None) -> Plan:
    calls = math.ceil(_TIMED / max(line.seconds, 1e-9))
    iterations = line.iterations or (1 if line.seconds >= _WORTH_A_ROUND else calls)
    affordable = math.ceil(_WITH_SET_UP / line.a_round) if line.a_round else calls
    return Plan(
        rounds=min(math.ceil(calls / iterations), line.most_rounds or calls, affordable),
        iterations=iterations,
        compared=bool(line.result) and line.result == other_result,
        env={"WAGGLE_SELECT": line.select} if line.select else {},
    )
