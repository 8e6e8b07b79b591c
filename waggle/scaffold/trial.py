"""Tries a draft before the task is written, to learn what only a run can tell."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import anyio

from tasks.sandbox.base import Sandbox
from tasks.spec.task_toml import Judge
from verifier.api import ERRORS, Invalid, Taken, Tryout, hint, profile_baseline, try_out
from waggle.errors import BadInput
from waggle.scaffold.draft import SECONDS, Draft, changed

_TIMEOUT = 600.0
"""A trial is how the task's own time limit is found, so it gets far longer than any run should take."""


class TrialFailed(BadInput):
    def __init__(self, why: str) -> None:
        super().__init__(f"no task was written: {why}")
        self.why = why


def trial(draft: Draft, sandbox: Sandbox, timeout: float = _TIMEOUT) -> Tryout:
    with explaining_failure():
        return anyio.run(try_out, replace(draft, run=changed(draft.run, timeout=timeout)).task, sandbox)


def running(draft: Draft, command: str) -> Draft:
    """Return a draft whose trial runs this command once in the built workspace, the way that a benchmark is run."""
    once = Judge(same_output=True, benchmarks=("all",))
    return replace(draft, metric=SECONDS, run=changed(draft.run, command=command), judge=once)


def profile_of(draft: Draft, sandbox: Sandbox) -> Taken:
    """Return the baseline's profile, or raise `NoProfile`."""
    with explaining_failure():
        return draft.profile or anyio.run(profile_baseline, draft.task, draft.secret, sandbox)


@contextmanager
def explaining_failure() -> Iterator[None]:
    try:
        yield
    except (Invalid, *ERRORS) as problem:
        raise TrialFailed(f"{problem}{hint(str(problem))}") from None
