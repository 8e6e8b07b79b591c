"""Finds the functions whose time a commit has made grow, from a profile on each side of it."""

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from tasks.fs.kinds import is_the_product
from tasks.profilers.base import Stacks
from tasks.spec.load import Task
from verifier import api
from waggle.bisect.builds import Build
from waggle.bisect.search import Grown

_PROFILES = 3
"""So many give about 1,800 samples, which tell a function's share to about 1% of the whole."""
_BEYOND_LUCK, _IF_EDITED = 3.5, 2.0
"""In standard errors. Of many functions some grow by luck, but a commit edits only a few."""
_LEAST_OF_THE_LOSS = 0.1
_MOST_FUNCTIONS = 5

Function = tuple[str, str]
"""A path and a name."""


def edited_between(old: Build, new: Build) -> list[Function]:
    before, after = ({n: f for n, f in each.task.baseline.items() if is_the_product(n)} for each in (old, new))
    return [(place.path, place.name) for place in api.edits_between(before, after)]


async def profiled(old: Build, new: Build, benchmark: str, loss: float) -> tuple[Grown, ...]:
    """It is empty if there is no profile."""
    try:
        before, after = [await _own_samples(each, benchmark) for each in (old, new)]
    except (api.NoProfile, api.Invalid, *api.ERRORS):
        return ()
    return grown(before, after, loss, edited_between(old, new))


def grown(
    before: Counter[Function | None], after: Counter[Function | None], loss: float, edited: Collection[Function]
) -> tuple[Grown, ...]:
    """The profiles give only shares, and the paired runs the `loss`, since times from other minutes are not alike."""
    found, plain = [], {(path, _last_part(name)) for path, name in edited}
    for function in filter(None, after):
        (old, old_error), (new, new_error) = (_share(function, each) for each in (before, after))
        growth, error = new * (1 + loss) - old, math.hypot(new_error * (1 + loss), old_error)
        bar = _IF_EDITED if (function[0], _last_part(function[1])) in plain else _BEYOND_LUCK
        if growth > max(bar * error, _LEAST_OF_THE_LOSS * loss):
            found.append(Grown(function[1], function[0], round(growth, 4)))
    return tuple(sorted(found, key=lambda each: -each.share)[:_MOST_FUNCTIONS])


def _share(function: Function, samples: Counter[Function | None]) -> tuple[float, float]:
    total = max(samples.total(), 1)
    share = samples[function] / total
    return share, math.sqrt(max(share, 1 / total) * (1 - share) / total)


def _last_part(name: str) -> str:
    return name.replace("::", ".").rpartition(".")[2]


async def _own_samples(build: Build, benchmark: str) -> Counter[Function | None]:
    """Count each sample for the innermost function of the project's own code, or for None."""
    prepared, task = build.side.context.prepared, _with_only(build.task, benchmark)
    stacks: Stacks = (await api.profile_baseline(task, prepared.secret, prepared.sandbox, _PROFILES)).stacks
    samples, own = Counter[Function | None](), task.workspace.keys() - build.benchmark_files
    for stack, count in stacks.items():
        samples[next(((each.file, each.function) for each in reversed(stack) if each.file in own), None)] += count
    return samples


def _with_only(task: Task, benchmark: str) -> Task:
    if benchmark not in task.spec.judge.benchmarks:
        return task
    judge = task.spec.judge.model_copy(update={"benchmarks": (benchmark,)})
    return replace(task, spec=task.spec.model_copy(update={"judge": judge}))
