"""Searches for an input file on which two versions of a command differ, and makes sure of it."""

import hashlib
from collections import deque
from itertools import cycle, islice
from random import Random
from typing import NamedTuple

from anyio import to_thread

from evidence_board.events import Behaviour, Witness
from verifier.behaviour.inputs import literals
from verifier.behaviour.inputs.answers import Answer, Around, How, Input, answer_of, difference
from verifier.behaviour.inputs.cutting import cuts_of, is_binary
from verifier.behaviour.inputs.mutations import Stack, mutated, stacks_for
from verifier.behaviour.inputs.shrinking import shrink
from verifier.behaviour.inputs.sources import edited_data, find_sources, open_cases
from verifier.behaviour.inputs.witness import input_in, witness_of
from verifier.behaviour.version import Version
from verifier.execution.cases import Case
from verifier.execution.run import input_of
from verifier.faults import Invalid, Unjudged
from verifier.scoring.score import baseline_output

_WORK = 2.0
"""The seconds of runs that one side spends on inputs that are the same for every candidate."""
_WORK_ON_LITERALS = 0.5
"""And on those that come from the change. Both sides must run these anew."""
_WORK_ON_SHRINKING = 4.0
_CHEAPEST = 1 / 32
"""A run counts as at least this many seconds, so that a quick command gets the same inputs on any machine."""
_FEWEST = 4
"""This many runs are made whatever they cost. They hold most of the mutations."""
_FEWEST_STEPS = 12
_MOST_CUTS = 10
_QUICK = 0.25
"""A run that takes no longer is mostly the start of a process, which no other cut would shorten."""
_SLOWEST = 5.0
"""A command that takes longer than this on a short input is left alone."""
_PATIENCE = 10
"""A run on a varied input may take this many times as long as on the plain one, and at least a second."""
_REPEATS = 8
"""The old version must repeat itself this often, before shrinking and again after it. One that prints two lines in a
random order passes once in some 30,000 tries."""
_NEW_REPEATS = 3
"""The new version must differ once more in this many runs. It may be the one that has become unsteady."""


class _Seed(NamedTuple):
    """A short input that the old version accepts."""

    given: Input
    answer: Answer

    @property
    def cost(self) -> float:
        return _cost(self.answer)

    @property
    def timeout(self) -> float:
        return max(_PATIENCE * self.answer.end.wall_time, 1.0)


class _Trial(NamedTuple):
    given: Input
    old: Answer
    seed: _Seed


class _Plan(NamedTuple):
    seeds: list[_Seed]
    trials: list[_Trial]
    why_none: str = ""


class _Difference(NamedTuple):
    how: How
    new: Answer


async def compare_inputs(old: Version, new: Version) -> Behaviour:
    """Compare the two on varied input files. The search ends at the first witness, unless the task accepts some."""
    prepared = old.context.prepared
    if not prepared.sandbox.confines:
        return Behaviour(why_none="without a sandbox, no input is varied")
    if old.context.measure.reads_a_report:
        return Behaviour(why_none="the inputs of a benchmark that times itself are not varied")
    cases, edited = open_cases(old, new), edited_data(old, new)
    pair = _Pair(old, new)
    plan = await _kept_plan(pair, cases, edited)
    if not plan.trials:
        return Behaviour(why_none=plan.why_none)
    stacks = await to_thread.run_sync(literals.stacks_from, old.files, new.files)
    texts = [seed for seed in plan.seeds if not _is_binary(seed.given)]
    of_literals = await _trials(pair, list(zip(cycle(texts), stacks, strict=False)), _WORK_ON_LITERALS, fewest=1)
    compared, witnesses = 0, dict[How, Witness]()
    for trial in [*plan.trials[:_FEWEST], *of_literals, *plan.trials[_FEWEST:]]:
        found = await pair.difference_on(trial)
        if not found:
            compared += 1
        elif found.how not in witnesses and (witness := await _witness(pair, trial, found)):
            compared, witnesses[found.how] = compared + 1, witness
        if (witnesses and not prepared.spec.judge.accept) or (compared >= _FEWEST and pair.is_overdue):
            break
    why_none = "" if compared else "the baseline does not give the same answer twice to a varied input"
    return Behaviour(inputs=compared, witnesses=tuple(witnesses.values()), why_none=why_none)


async def replay(old: Version, new: Version, witness: Witness) -> bool:
    """Return whether the two differ on the witness's input, in the way that it names."""
    prepared, cases = old.context.prepared, open_cases(old, new)
    given = input_in(witness, cases)
    if not (given and prepared.sandbox.confines) or edited_data(old, new) & given.files.keys():
        return False
    pair = _Pair(old, new)
    answer = await pair.of_old(given, _PATIENCE * _SLOWEST)
    trial = _Trial(given, answer, _Seed(given, answer))
    found = await pair.difference_on(trial) if answer.is_behaviour else None
    return found is not None and witness.name == f"input/{found.how}" and await pair.confirms(trial, found)


async def answers_depend_on_the_input(version: Version) -> bool:
    """Return whether varied inputs get different answers, so that they would show up a version with a fixed one."""
    if not version.context.prepared.sandbox.confines:
        return False
    pair = _Pair(version, version)
    plan = await _kept_plan(pair, open_cases(version, version), frozenset())
    for trial in plan.trials:
        is_another = not trial.old.failure and await difference(
            pair.old.context, trial.given.case, trial.seed.answer, trial.old
        )
        if is_another and await pair.repeats(trial, times=1):
            return True
    return False


class _Pair:
    """Runs the two versions, in contexts whose runs count for nothing else."""

    def __init__(self, old: Version, new: Version) -> None:
        self.old, self.new = (each._replace(context=each.context.aside()) for each in (old, new))
        self._seconds_of_new = 0.0

    @property
    def is_overdue(self) -> bool:
        """Return whether the new version, or comparing within a tolerance, takes far longer than was planned for."""
        return self._seconds_of_new / 4 + sum(self.old.context.seconds["judge"]) > _WORK

    async def of_old(self, given: Input, timeout: float, litter: int = 0) -> Answer:
        return await answer_of(self.old, given, await self._around(given), timeout, litter)

    async def difference_on(self, trial: _Trial, is_patient: bool = True) -> _Difference | None:
        """Run the new version. It may be slow to start, so it has failed only past the task's own time limit."""
        timeout = max(trial.seed.timeout, self.new.context.prepared.spec.run.timeout if is_patient else 0)
        new = await answer_of(self.new, trial.given, await self._around(trial.given), timeout)
        self._seconds_of_new += new.end.wall_time
        if new.end.limit == "timeout" and not is_patient:
            return None
        how = await difference(self.old.context, trial.given.case, trial.old, new)
        return _Difference(how, new) if how else None

    async def repeats(self, trial: _Trial, times: int) -> bool:
        """Return whether the old version gives its answer again, each time."""
        for litter in range(1, times + 1):
            again = await self.of_old(trial.given, trial.seed.timeout * _PATIENCE, litter)
            if not again.is_behaviour or await difference(self.old.context, trial.given.case, trial.old, again):
                return False
        return True

    async def confirms(self, trial: _Trial, found: _Difference) -> bool:
        if await self.repeats(trial, _REPEATS):
            for _ in range(_NEW_REPEATS):
                if (again := await self.difference_on(trial)) and again.how == found.how:
                    return True
        return False

    async def _around(self, given: Input) -> Around:
        """Which written files vary is known from the baseline's runs on the whole case, where a time in a log shows."""
        context = self.old.context
        rest = await input_of(context, given.case) if given.has_the_rest else None
        try:
            output = await baseline_output(context, given.case)
            return Around(rest, output.varying, may_report=bool(output.end.status))
        except Invalid as problem:
            raise Unjudged(f"the baseline fails on {given.case.split} case {given.case.name}: {problem}") from None


async def _kept_plan(pair: _Pair, cases: list[Case], edited: frozenset[str]) -> _Plan:
    return await pair.old.context.prepared.once(("varied inputs", *cases, edited), lambda: _plan(pair, cases, edited))


async def _plan(pair: _Pair, cases: list[Case], edited: frozenset[str]) -> _Plan:
    """Make the inputs that every candidate gets, with the old version's answers."""
    sources = await find_sources(pair.old, cases, edited)
    if not sources:
        return _Plan([], [], "no input file was found that can be varied")
    seeds = [seed for source in sources if (seed := await _seed_of(pair, source))]
    if not seeds:
        return _Plan([], [], f"no short part of the input is accepted within {_SLOWEST:.0f} s, with a steady answer")
    rules = pair.old.context.prepared.spec.judge
    rounds_numbers = bool(rules.tolerance or rules.absolute_tolerance)
    # The seeds take turns at one series, so that a slow command gets through as many families as with one seed.
    stacks = stacks_for(seeds[0].given, _random_for(seeds[0].given), rounds_numbers)
    alike = [seed for seed in seeds if _is_binary(seed.given) == _is_binary(seeds[0].given)]
    wanted = list(islice(zip(cycle(alike), stacks, strict=False), int(2 * _WORK / _CHEAPEST)))
    trials = await _trials(pair, wanted, _WORK, _FEWEST)
    return _Plan(seeds, trials, "the baseline crashes or hangs on every varied input")


async def _seed_of(pair: _Pair, source: Input) -> _Seed | None:
    """Return the first cut that is quick, or else the quickest."""
    seeds, spent = [], 0.0
    for given in await to_thread.run_sync(lambda: list(islice(cuts_of(source), _MOST_CUTS))):
        seed = _Seed(given, await pair.of_old(given, _SLOWEST))
        is_accepted = seed.answer.is_behaviour and not seed.answer.failure
        if is_accepted and await pair.repeats(_Trial(given, seed.answer, seed), times=1):
            seeds.append(seed)
        spent += seed.cost
        if (seeds and seeds[-1].cost <= _QUICK) or spent > 2 * _SLOWEST:
            break
    return min(seeds, key=lambda seed: seed.cost, default=None)


async def _trials(pair: _Pair, wanted: list[tuple[_Seed, Stack]], work: float, fewest: int) -> list[_Trial]:
    """Have the old version answer, until the work is done.

    One mutation that it refuses hides the others of its stack. So such a stack is split, and its halves get two
    runs in three.
    """
    fresh, halves = deque(wanted), deque[tuple[_Seed, Stack]]()
    trials, seen, spent = [], [seed.given for seed, _ in wanted], 0.0
    randoms = {id(seed): _random_for(seed.given) for seed, _ in wanted}
    runs = 0
    while (fresh or halves) and (spent < work or runs < fewest):
        seed, stack = (halves if halves and (not fresh or (runs >= fewest and runs % 3)) else fresh).popleft()
        if (given := mutated(seed.given, stack, randoms[id(seed)])) in seen:
            continue
        seen.append(given)
        answer = await pair.of_old(given, seed.timeout)
        # A run counts as its seed's unless it took far longer, so that noise does not change the number of runs. One
        # that was cut off is not made again for any candidate.
        runs, spent = runs + 1, spent + max(seed.cost, work / 8 if answer.end.limit else _cost(answer) / 2)
        if answer.is_behaviour:
            trials.append(_Trial(given, answer, seed))
        if (answer.failure or not answer.is_behaviour) and len(stack) > 1 and not answer.end.limit:
            halves += [(seed, stack[: len(stack) // 2]), (seed, stack[len(stack) // 2 :])]
    return trials


async def _witness(pair: _Pair, trial: _Trial, found: _Difference) -> Witness | None:
    """Make sure of the difference, shrink its input, and make sure again."""
    if not await pair.confirms(trial, found):
        return None
    smallest = trial, found

    async def still_differs(given: Input) -> bool:
        nonlocal smallest
        smaller = _Trial(given, await pair.of_old(given, trial.seed.timeout), trial.seed)
        # An input that the old version accepts must not turn into one that it refuses.
        if not smaller.old.is_behaviour or smaller.old.failure != trial.old.failure:
            return False
        again = await pair.difference_on(smaller, is_patient=False)
        if again is None or again.how != found.how:
            return False
        smallest = smaller, again
        return True

    if found.new.end.limit != "timeout":
        steps = max(int(_WORK_ON_SHRINKING / trial.seed.cost), _FEWEST_STEPS)
        await shrink(trial.given, still_differs, steps, _is_binary(trial.seed.given))
    if smallest[0] is trial or not await pair.confirms(*smallest):
        if not await pair.repeats(trial, _REPEATS):
            return None
        smallest = trial, found
    return witness_of(pair.old.context.prepared.task, smallest[0].given, found.how, smallest[0].old, smallest[1].new)


def _cost(answer: Answer) -> float:
    """Return the seconds that a run counts as. A busy machine adds only to wall time, and threads only to CPU time."""
    return max(min(answer.end.cpu_time, answer.end.wall_time), answer.end.wall_time / 4, _CHEAPEST)


def _is_binary(given: Input) -> bool:
    return all(map(is_binary, given.files.values()))


def _random_for(given: Input) -> Random:
    return Random(hashlib.sha256(b"".join(given.files.values())).digest())
