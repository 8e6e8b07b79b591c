"""Finds a call that keeps more memory with each new input in the new version, and none in the old."""

import re
from collections.abc import Collection, Iterator, Sequence

import msgspec

from evidence_board.events import Witness
from verifier.behaviour.calls.literals import literals_in
from verifier.behaviour.calls.recording import Call
from verifier.behaviour.calls.running import Answer, Job, run_job
from verifier.behaviour.calls.script import Line, Script
from verifier.behaviour.calls.witnesses import Replay, as_text, modules_in
from verifier.behaviour.version import Version

_FEWEST_CALLS = 3000
"""Python's own caches, such as that of patterns, are full long before this."""
_TIMES_THE_BOUND = 4
"""After so many times its size, a cache that is emptied when full holds at most a quarter of what it has seen."""
_SECONDS = 3.0
SLOWEST_CALL = 0.005
"""Of a call that takes more seconds, too few could be made."""
MOST_PROBES = 16
_WORD = "str(i).translate(str.maketrans('0123456789', 'abcdefghij'))"
_MAY_BE_BOUNDED = "the memory may stop growing later, at a size that could not be reached in time"


def probes_of(calls: Sequence[Call], bound: int) -> list[Script]:
    """Return scripts that each make one of the calls many times, with one of its literals never the same."""
    wanted = max(_FEWEST_CALLS, _TIMES_THE_BOUND * bound)
    ranked = [(rank, at, body) for at, call in enumerate(calls) for rank, body in enumerate(_bodies(call))]
    return [
        (Line(f"def call(i):\n{body}"), Line(f"_kept(call, {wanted}, {_SECONDS})", calls[at].function, "memory"))
        for _, at, body in sorted(ranked)[:MOST_PROBES]
    ]


async def growth(old: Version, new: Version, probes: Sequence[Script], modules: Collection[str]) -> Witness | None:
    if not probes:
        return None
    job = Job([[probe] for probe in probes], modules, seconds=_SECONDS / 2, limit=2 * _SECONDS)
    after = (await run_job(new, job)).to
    growing = {probe: kept for at, probe in enumerate(probes) if (kept := _kept(after.get((at, 0)))) and kept[1]}
    if not growing:
        return None
    before = (await run_job(old, job._replace(batches=[[probe] for probe in growing]))).to
    steady = [probe for at, probe in enumerate(growing) if (kept := _kept(before.get((at, 0)))) and not kept[1]]
    if not steady:
        return None
    probe = max(steady, key=lambda each: growing[each][0])
    (calls, rate), used = growing[probe], modules_in(probe, modules)
    shown = [probe[0].code, "tracemalloc.start()", f"for i in range({calls}):\n    call(i)"]
    shown.append("print(tracemalloc.get_traced_memory()[0] // 1000, 'kB kept')")
    return Witness(
        kind="memory",
        name=f"{probe[1].subject}/memory",
        text=as_text(tuple(map(Line, shown)), (*used, "tracemalloc"), prints=False),
        old="keeps no more memory with each call",
        new=f"keeps {rate:g} more objects in memory with each call, still after {calls:,} calls",
        excuse="" if calls >= int(probe[1].code.split(", ")[1]) else _MAY_BE_BOUNDED,
        replay=msgspec.json.encode(Replay(probe, used)).decode(),
    )


def _kept(answer: Answer | None) -> tuple[int, float] | None:
    try:
        calls, rate = answer.nodes[-1].items if answer else ()
        return int(calls.text), float(rate.text)
    except ValueError:
        return None


def _bodies(call: Call) -> Iterator[str]:
    lines = [step.line for step in call.steps[:-1]]
    lines.append(call.steps[-1].code)
    for at, line in reversed(list(enumerate(lines))):
        for literal in literals_in(line)[:6]:
            for source in _never_the_same(literal.value):
                varied = [*lines[:at], line[: literal.start] + source + line[literal.end :], *lines[at + 1 :]]
                yield "\n".join(f"    {each}" for each in varied)


def _never_the_same(value: object) -> Iterator[str]:
    if type(value) in (int, float) and value == value:
        yield f"{value} + i"
    elif isinstance(value, bytes):
        yield f"{value!a} + b'%d' % i"
    elif isinstance(value, str):
        for pattern, source in ((r"[0-9]+", "str(i)"), (r"[A-Za-z]+", _WORD)):
            if found := re.search(pattern, value):
                yield f"{value[: found.end()]!a} + {source} + {value[found.end() :]!a}".removesuffix(" + ''")
