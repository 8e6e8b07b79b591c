"""Makes a workload's inputs into a task's cases. They are plain files from then on."""

from collections.abc import Sequence
from dataclasses import replace

from tasks.fs.places import from_top
from tasks.units import show_duration, show_size
from waggle.scaffold import inputs
from waggle.scaffold.calls import SHORTEST_CALL
from waggle.scaffold.draft import SECONDS_A_CALL, Draft, changed
from waggle.scaffold.trial import TrialFailed

FILE = "waggle_workload.py"
"""The file of the workspace that holds the function that is timed. It is never editable."""
CASES = 6
MOST_BYTES = 100_000_000
_LONGEST_CALL = 5.0


def with_cases(draft: Draft, cases: Sequence[Sequence[bytes]]) -> Draft:
    if sum(len(data) for case in cases for data in case) > MOST_BYTES:
        raise TrialFailed(f"the inputs add up to more than {show_size(MOST_BYTES)}; make each smaller")
    files = {
        f"inputs/{number}/{place:03}": (data, False)
        for number, case in enumerate(cases)
        for place, data in enumerate(case)
    }
    return replace(draft, judge=changed(draft.judge, inputs=inputs.GLOB), judge_files=files)


def timing_calls(draft: Draft, source: str) -> Draft:
    """Return the draft with this workload in it, whose function `run` is timed."""
    return replace(
        draft,
        metric=SECONDS_A_CALL,
        run=changed(draft.run, command=f"python -m waggle_calls {FILE}:run"),
        workspace={**draft.workspace, from_top(draft.run.folder, FILE): (source.encode(), False)},
    )


def in_chunks(items: Sequence[bytes], chunks: int) -> list[Sequence[bytes]]:
    size = len(items) // chunks
    return [items[number * size : (number + 1) * size] for number in range(chunks)]


def require_a_fit_length(seconds: float, cure: str) -> None:
    if not SHORTEST_CALL <= seconds <= _LONGEST_CALL:
        limits = f"{show_duration(SHORTEST_CALL)} and {show_duration(_LONGEST_CALL)}"
        raise TrialFailed(f"a call takes {show_duration(max(seconds, 1e-6))}, and must take between {limits}; {cure}")
