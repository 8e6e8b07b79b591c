"""Finds the changed lines of Python that neither `check` nor a case runs. A patch is only as safe as what ran it."""

import json
from contextlib import suppress
from functools import partial

from pydantic import TypeAdapter, ValidationError

from evidence_board import events as ev
from evidence_board import snapshots
from tasks.fs.diff import changed_lines
from tasks.fs.folders import Files
from tasks.profilers.base import HOOKS
from verifier.analysis.watched_run import run_watched
from verifier.execution.cases import SPLITS, Case
from verifier.execution.job_context import JobContext
from verifier.faults import Invalid, clip
from verifier.scoring.score import kept_build

Lines = dict[str, set[int]]
_NOTE = TypeAdapter[dict[str, set[int]] | tuple[str, int]](dict[str, set[int]] | tuple[str, int])
_SLOWDOWN = 10


async def cover(context: JobContext, snapshot: Files, against: Files, every_case: bool) -> ev.Covered:
    """Run the dev cases, `check`, and with `every_case` the others, but only for as long as a changed line is left."""
    prepared, run = context.prepared, context.prepared.spec.run
    new, old = (snapshots.pack(files)[0] for files in (snapshot, against))
    result = partial(ev.Covered, sandbox=prepared.sandbox.name, every_case=every_case, snapshot=new, against=old)
    if not (left := changed_lines(against, snapshot)):
        return result()
    try:
        built = await kept_build(context, snapshot)
    except Invalid as problem:
        return result(reason=clip(problem))
    steps: list[Case | None] = [*context.cases("dev"), *([None] if run.check else [])]
    if every_case and prepared.spec.holds_out_cases:
        steps += [case for split in SPLITS[1:] for case in context.cases(split)]
    changed = None
    for case in steps:
        command = f'export WAGGLE_HOOK=lines PYTHONPATH="{HOOKS}:$PYTHONPATH"\n{run.command if case else run.check}'
        timeout = _SLOWDOWN * run.timeout if case else run.build_timeout
        wanted = {"wanted.json": json.dumps({name: sorted(lines) for name, lines in left.items()})}
        ran = await run_watched(context, built, case, command, {}, timeout, given=wanted)
        runnable, reached = _read(ran.files.get("lines", ""))
        if runnable is not None and changed is None:
            left = {name: runnable.get(name, lines) for name, lines in left.items()}
            changed = sum(map(len, left.values()))
        left = {name: rest for name, lines in left.items() if (rest := lines - reached.get(name, set()))}
        if not left:
            break
        if ran.problem:
            return result(reason=f"under a tracer, {'a case' if case else '`check`'} {ran.problem}")
        if runnable is None and case is None and "PYTHONPATH" in (run.check or ""):
            return result(reason="`check` sets PYTHONPATH, which hides it from the tracer; add :$PYTHONPATH there")
    if changed is None:
        return result(reason="no command started a Python that could be traced")
    return result(changed=changed, missed={name: tuple(sorted(lines))[:1000] for name, lines in left.items()})


def _read(log: str) -> tuple[Lines | None, Lines]:
    """Return the wanted lines that hold code, unless no Python was traced, and those that were run."""
    runnable, reached = None, Lines()
    for line in log.splitlines():
        with suppress(ValidationError):
            if isinstance(note := _NOTE.validate_json(line), dict):
                runnable = note
            else:
                reached.setdefault(note[0], set()).add(note[1])
    return runnable, reached
