"""Runs a program that an agent or a reviewer has written, as it stands, on both versions.

It could read the source or the clock, so what it shows refuses nothing. Its recorded calls can, like a test's.
"""

import ast
import hashlib
from collections.abc import Sequence
from itertools import islice

from evidence_board.concurrency import map_concurrently
from evidence_board.events import Witness
from verifier.behaviour.calls.answers import Judge, tolerance_of
from verifier.behaviour.calls.running import Job, run_job
from verifier.behaviour.calls.script import Line, Script
from verifier.behaviour.calls.suspects import Examiner, up_to
from verifier.behaviour.calls.witnesses import write_witnesses
from verifier.behaviour.version import Version

_SECONDS = 3.0
_LIMIT = 2.0
_MOST_WITNESSES = 3
_EXCUSE = "it shows only in a program that a model wrote, which may use other types, threads or an edited global"


async def compare_programs(old: Version, new: Version, programs: Sequence[str]) -> list[Witness]:
    examiner = Examiner(old, new, (), Judge(tolerance_of(old)))
    scripts = [script for program in programs if (script := _as_a_script(program))]
    job = Job([[script] for script in scripts], (), _SECONDS, _LIMIT)
    before, after = await map_concurrently(lambda side: run_job(side, job), (old, new), 2)
    suspects = [
        up_to(scripts[at[0]], before.to[at].nodes, difference, examiner.judge)
        for at in sorted(before.to.keys() & after.to.keys())
        for difference in islice(examiner.judge.differences(before.to[at].nodes, after.to[at].nodes), 2)
    ]
    found = {each.name: each for each in reversed(await examiner.examine(suspects)) if each}
    steady = list(filter(None, await examiner.steady(list(found.values()))))
    return await write_witnesses(examiner, await examiner.smallest(steady[:_MOST_WITNESSES]))


def _as_a_script(program: str) -> Script:
    try:
        statements = ast.parse(program).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ()
    name = f"program-{hashlib.sha256(program.encode(errors='replace')).hexdigest()[:6]}"
    return tuple(Line(ast.unparse(each), name, "output", _EXCUSE) for each in statements)
