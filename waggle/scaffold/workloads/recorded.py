"""Takes a function's inputs from the calls that the project's own tests make."""

import pickle
import random
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from tasks.profilers.base import HOOKS
from tasks.sandbox.base import Sandbox
from waggle.errors import BadInput
from waggle.scaffold.calls import FEWEST_CALLS, with_file
from waggle.scaffold.draft import Draft
from waggle.scaffold.trial import running, trial
from waggle.scaffold.workloads import frozen

_SPLITS = 3
_BATCHES = FEWEST_CALLS + 1
"""Batches in each split: one to warm up, and those that are timed."""
_OR_ELSE = "give --model PROVIDER:NAME to have larger inputs written, or your own --make-input"
_WORKLOAD = '''"""Makes a batch of the calls that were recorded from the project's tests."""

from pickle import loads

from waggle_calls.names import find

function = find({call!r})


def run(batch):
    return [function(*arguments, **keywords) for arguments, keywords in map(loads, batch)]
'''


@dataclass(frozen=True)
class Recorded:
    """The function `call`, on batches of the calls that the tests make. No call is in two batches."""

    root: Path
    call: str

    def added_to(self, draft: Draft, sandbox: Sandbox) -> Draft:
        draft, call = with_file(draft, self.root, "--call", self.call)
        calls = _record(draft, call, sandbox)
        random.Random(0).shuffle(calls)
        # Each call stays the bytes that the tests' process wrote. Only a process in the sandbox ever loads them.
        batches = [pickle.dumps(list(batch), 5) for batch in frozen.in_chunks(calls, _SPLITS * _BATCHES)]
        draft = frozen.timing_calls(draft, _WORKLOAD.format(call=call))
        draft = frozen.with_cases(draft, frozen.in_chunks(batches, _SPLITS))
        seen = trial(draft, sandbox)
        frozen.require_a_fit_length(seen.score - seen.driver, _OR_ELSE)
        origin = f"{len(calls):,} calls of `{call}`, recorded from the project's tests, which agents can read"
        return replace(
            draft.noting(f"The inputs are {origin}."),
            description=f"Make `{call}` faster, on calls like those of the project's tests. It must return what it "
            "does now, and the code must stay correct for every input, and fit to merge.",
            workload=origin,
        )


def _record(draft: Draft, call: str, sandbox: Sandbox) -> list[bytes]:
    if not (check := draft.run.check):
        raise BadInput(f"there are no tests to record the calls of {call} from; name them with --check, or {_OR_ELSE}.")
    hook = f'export WAGGLE_HOOK=recorder WAGGLE_RECORDED={shlex.quote(call)} PYTHONPATH="{HOOKS}:$PYTHONPATH"'
    calls = trial(running(draft, f"{hook}\n({check}\n) >/dev/null 2>&1 || true"), sandbox).written
    if len(calls) < _SPLITS * _BATCHES:
        raise BadInput(
            f"the tests make {len(calls)} different calls of {call} whose arguments can be stored and whose result is "
            f"plain data, and a task needs {_SPLITS * _BATCHES}; {_OR_ELSE}."
        )
    return list(calls)
