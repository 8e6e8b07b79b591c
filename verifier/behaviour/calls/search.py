"""Searches for a script of calls that the new version answers differently.

The recorded calls are made first, to see which of them reach the change. Those are then varied, in rounds. A variation
that takes a new path through the changed functions is varied in its turn.
"""

import hashlib
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, takewhile, zip_longest
from random import Random
from statistics import median
from typing import NamedTuple, TypeVar

from anyio import to_thread
from msgspec.structs import replace

from evidence_board.concurrency import map_concurrently
from evidence_board.events import Behaviour, Witness
from evidence_board.results.behaviour import is_named
from verifier.behaviour.calls import memory, sequences
from verifier.behaviour.calls.answers import Judge, Node, tolerance_of
from verifier.behaviour.calls.change import Change
from verifier.behaviour.calls.edges import edges_of
from verifier.behaviour.calls.recording import Call, Recording
from verifier.behaviour.calls.running import Answer, Job, run_job
from verifier.behaviour.calls.script import Line, Script
from verifier.behaviour.calls.suspects import Examiner, Found, up_to
from verifier.behaviour.calls.variations import Variations
from verifier.behaviour.calls.witnesses import write_witnesses
from verifier.behaviour.version import Version

_FOR_THE_RECORDED = 1.0
_ROUNDS = (0.6, 0.8, 1.4)
"""Each side's CPU seconds. With the starts of their processes they come to about 5 s. The last round is not traced."""
_LIMIT = 0.05
_LIMIT_OF_THE_RECORDED = 0.15
_TO_VARY_A_CHARACTER = 3e-6
"""The seconds that it takes us to parse and copy one."""
_IN_TIME = f" within {_LIMIT_OF_THE_RECORDED:g} s"
_BATCH = 400
"""A script may spoil its process for the rest of its batch."""
_MOST_A_ROUND = 5000
_MOST_FOR_A_CALL = 300
"""In a round. A project with a few calls has shown what it will long before the time is up."""
_MOST_FOR_A_PATH = 3
_MOST_SUSPECTS = 60
_MOST_OF_A_KIND = 5
_MOST_TO_KEEP = 12
_MOST_CULPRITS = 60
_MOST_WITNESSES = 4
_MOST_ACCEPTED = 12
_SHARE_OF_EDGES = 0.15
_MOST_WITH_EDGES = 60
_SHARE_OF_SEQUENCES = 0.3
_SHARE_OF_OTHER_TYPES = 0.08
_CONSTANT = "it is a constant, whose value a faster version may well hold in another form"
_ASSIGNMENT = re.compile(r"_w\d+_ = ")

T = TypeVar("T")
Try = tuple[Script, Call | None]
"""A script, with its call if it makes only one."""


class Seed(NamedTuple):
    """A call to vary."""

    call: Call
    result: Node
    seconds: float


class Search:
    def __init__(
        self, old: Version, new: Version, change: Change, recording: Recording, written: Sequence[Call]
    ) -> None:
        """`written` are further calls: those of agents' and reviewers' programs, and guessed ones."""
        self._old, self._new, self._change, self._recording, self._written = old, new, change, recording, written
        self._meant: set[str] = set()
        self._judge = Judge(tolerance_of(old), self._meant, old.context.prepared.spec.judge.accept)
        modules = {module for call in (*recording.calls, *written) for step in call.steps for module in step.modules}
        self._modules = {*modules, *sequences.MODULES, *(each[0] for each in (*change.gone, *change.constants))}
        self._examiner = Examiner(old, new, self._modules, self._judge)
        self._random = Random(
            hashlib.sha256(repr([new.files.get(name) for name in sorted(change.files)]).encode()).digest()
        )
        self._seeds = defaultdict[str, defaultdict[object, list[Seed]]](lambda: defaultdict(list))
        """By their function, and then by the lines that they reach."""
        self._tried: set[int] = set()
        self._calls = defaultdict[str, int](int)
        self._runnable: dict[str, set[int]] = {}
        self._reached: set[tuple[int, int]] = set()
        self._found: dict[tuple[str, str], Found] = {}
        self._slow: set[str] = set()
        self._seconds_a_script = 0.001
        self._is_varying = False

    async def run(self) -> Behaviour:
        await self._make_the_recorded_calls()
        seeds = self._all_seeds()
        variations = await to_thread.run_sync(
            Variations, self._random, self._recording, self._change, [seed.call for seed in seeds]
        )
        variations.slow, self._is_varying = self._slow, True
        edges = edges_of([seed.call for seed in self._smallest()])
        for number, seconds in enumerate(_ROUNDS if seeds else (), start=1):
            if self._has_refused():
                break
            count = min(_MOST_A_ROUND, _MOST_FOR_A_CALL * (len(seeds) + 2), round(seconds / self._seconds_a_script) + 1)
            some = await to_thread.run_sync(list, islice(edges, round(_SHARE_OF_EDGES * count)))
            tries = self._untried((sequences.by_itself(call, looks_at_objects=call.changes), call) for call in some)
            tries = list(_in_turns([tries, await to_thread.run_sync(self._vary, variations, count, seconds / 2)]))
            await self._round(tries, seconds, _LIMIT, is_traced=number < len(_ROUNDS) or bool(self._not_reached()))
        witnesses = await self._witnesses()
        if not self._has_refused():
            quick = [
                each.call for each in self._smallest() if each.seconds < memory.SLOWEST_CALL and not each.call.excuse
            ]
            probes = memory.probes_of(quick[: memory.MOST_PROBES], self._change.bound)
            witnesses += filter(None, [await memory.growth(self._old, self._new, probes, self._modules)])
        calls = {function: count for function, count in self._calls.items() if function in self._seeds}
        return Behaviour(
            calls=sum(calls.values()),
            functions=len(calls),
            witnesses=tuple(witnesses),
            not_reached=self._not_reached(),
            why_none="" if calls else "no recorded call reaches the changed code" + _IN_TIME * bool(self._slow),
        )

    async def _make_the_recorded_calls(self) -> None:
        change, recording = self._change, self._recording
        cutter = await to_thread.run_sync(Variations, self._random, recording, change, [])
        by_function = defaultdict[str, list[Call]](list)
        for call in self._random.sample(recording.calls, len(recording.calls)):
            by_function[call.function].append(call)
        near = [calls for name, calls in by_function.items() if recording.files.get(name) in change.files]
        far = [calls for name, calls in by_function.items() if recording.files.get(name) not in change.files]
        calls = [*self._written, *islice(_in_turns([_in_turns(near), _in_turns(far)]), _MOST_A_ROUND)]
        gone = [(Line(f"hasattr({owner}, {name!r})", f"{owner}.{name}", "gone"),) for _, owner, name in change.gone]
        constants = [(Line(name, name, "value", _CONSTANT),) for _, name in change.constants]
        tries: list[Try] = [(script, None) for script in (*gone, *constants)]
        tries += await to_thread.run_sync(lambda: [(sequences.by_itself(call), call) for call in calls])
        late = await self._round(tries, _FOR_THE_RECORDED, _LIMIT_OF_THE_RECORDED, is_traced=True)
        slow = [seed.call for seed in self._all_seeds() if seed.seconds > _LIMIT / 10]
        smaller = [cutter.cut_down(call) for call in (*late, *slow)[:100] for _ in range(3)]
        # The time may have run out before the other calls of a function that reaches the change.
        more = _in_turns([iter(calls) for name, calls in by_function.items() if name in self._seeds])
        if tries := self._untried(
            (sequences.by_itself(call), call) for call in chain(smaller, islice(more, _MOST_A_ROUND))
        ):
            await self._round(tries, _FOR_THE_RECORDED / 2, _LIMIT, is_traced=True)

    def _all_seeds(self) -> list[Seed]:
        return [seed for paths in self._seeds.values() for some in paths.values() for seed in some]

    def _smallest(self) -> list[Seed]:
        """Return a few quick calls that raise nothing, of different functions and on different paths."""

        def of(function: str) -> Iterator[Seed]:
            paths = ([seed for seed in some if seed.result.type != "raises"] for some in self._seeds[function].values())
            return _in_turns([sorted(some, key=lambda seed: seed.seconds) for some in paths])

        functions = sorted(self._seeds, key=self._weight, reverse=True)
        return list(islice(_in_turns(map(of, functions)), _MOST_WITH_EDGES))

    def _vary(self, variations: Variations, count: int, seconds: float) -> list[Try]:
        random, in_sequence = self._random, sequences.Sequences(self._random, self._recording, variations)
        weights = {name: self._weight(name) for name in self._seeds}
        paths = {name: list(self._seeds[name].values()) for name in weights}

        def one(function: str) -> Try:
            drawn = (random.choice(some) for some in random.choices(paths[function], k=2))
            seed = min(drawn, key=lambda each: each.seconds * random.random())
            if seed.seconds > _LIMIT / 20 and random.random() < 0.7:
                seed = seed._replace(call=variations.cut_down(seed.call))
            call, luck = variations.varied(seed.call), random.random()
            if luck < _SHARE_OF_SEQUENCES:
                return in_sequence.of(random.choice([seed.call, call]), seed.result), None
            if luck > 1 - _SHARE_OF_OTHER_TYPES and (
                other := variations.with_another_type(random.choice([seed.call, call]))
            ):
                return sequences.by_itself(other), None
            return sequences.by_itself(call, looks_at_objects=call.changes or random.random() < 0.3), call

        end = time.thread_time() + seconds
        functions = random.choices(list(weights), list(weights.values()), k=count)
        return self._untried(map(one, takewhile(lambda _: time.thread_time() < end, functions)))

    def _weight(self, function: str) -> float:
        """Prefer a function that is near the change, takes many paths through it, and is quick."""
        paths = self._seeds[function]
        seconds = min(seed.seconds for some in paths.values() for seed in some[:20])
        nearness = (4 if self._recording.files.get(function) in self._change.files else 1) * (1 if any(paths) else 0.1)
        return float(nearness * len(paths) ** 0.5 / max(seconds, 0.0005) ** 0.5)

    def _untried(self, tries: Iterable[Try]) -> list[Try]:
        return list({hash(each[0]): each for each in tries if hash(each[0]) not in self._tried}.values())

    async def _round(self, tries: list[Try], seconds: float, limit: float, is_traced: bool) -> list[Call]:
        """Run the scripts on both sides, and follow up their differences. Return the calls that took too long."""
        batches = [[script for script, _ in tries[at : at + _BATCH]] for at in range(0, len(tries), _BATCH)]
        job = Job(batches, self._modules, seconds, limit)
        sides = (self._old, None), (self._new, self._change if is_traced else None)
        old, new = await map_concurrently(lambda side: run_job(side[0], job, side[1]), sides, 2)
        self._runnable = self._runnable or new.runnable
        late, differing = list[Call](), list[tuple[int, Answer, Answer]]()
        for at, (script, call) in enumerate(tries):
            before, after = (side.to.get(divmod(at, _BATCH)) for side in (old, new))
            if not (before and after):
                continue
            self._tried.add(hash(script))
            self._reached |= after.reached
            if before.raw == '[["endless"]]':
                self._slow.add(script[-1].subject)
                late += filter(None, [call])
                continue
            self._take_in(script, call, before, after, is_traced)
            if before.raw != after.raw and (
                after.reached or not call or self._is_near(call) or '"raises"' in after.raw
            ):
                differing.append((at, before, after))
        if spent := [each.seconds for each in old.to.values()]:
            self._seconds_a_script = max(median(spent), 1e-5)
        await self._follow_up([script for script, _ in tries], differing)
        return late

    def _is_near(self, call: Call) -> bool:
        is_in_a_changed_file = self._recording.files.get(call.function) in self._change.files
        return self._change.is_diffuse or is_in_a_changed_file or call.function in self._seeds

    def _take_in(self, script: Script, call: Call | None, before: Answer, after: Answer, is_traced: bool) -> None:
        """Count the script's calls, and keep its call to vary if that takes a path that few have taken."""
        nodes = before.nodes if '"at"' in before.raw or (call and is_traced) else ()
        asked = [at for at, line in enumerate(script) if line.how == "result" and not _ASSIGNMENT.match(line.code)]
        if call and is_traced and asked[-1] < len(nodes):
            result = nodes[asked[-1]]
            if call.raised and result.text == call.raised:
                self._meant.add(result.place)
            if (after.reached or self._change.is_diffuse) and not self._judge.is_an_accident(result):
                some = self._seeds[call.function][after.reached]
                if len(some) < _MOST_FOR_A_PATH or not self._is_varying:
                    some.append(
                        Seed(replace(call, raised=""), result, before.seconds + _TO_VARY_A_CHARACTER * call.size)
                    )
        for at in asked:
            if not nodes or (at < len(nodes) and not self._judge.is_an_accident(nodes[at])):
                self._calls[script[at].subject] += 1

    async def _follow_up(self, scripts: list[Script], differing: list[tuple[int, Answer, Answer]]) -> None:
        suspects = await to_thread.run_sync(self._suspects, scripts, differing)
        found = await self._examiner.examine([script for _, script in suspects])
        await self._keep(found)
        # What shows only after other scripts has been left behind by one of them.
        lost = [each for each, result in zip(suspects, found, strict=True) if not (result or each[1][-1].excuse)]
        lost = [(at, script) for at, script in lost if not self._examiner.unsteady[script[-1].subject]]
        if lost and not self._has_refused():
            lost = list({script[-1].subject: (at, script) for at, script in lost}.values())[:3]
            pairs = [[(*other, *script) for other in _earlier(scripts, at)] for at, script in lost]
            await self._keep(await self._examiner.examine(list(islice(_in_turns(pairs), _MOST_CULPRITS)), seconds=0.5))

    def _suspects(self, scripts: list[Script], differing: list[tuple[int, Answer, Answer]]) -> list[tuple[int, Script]]:
        """Return the shortest few of each new kind of difference, each after the number of its script."""
        kinds = defaultdict[object, list[tuple[int, Script]]](list)
        for at, before, after in differing:
            script, old = scripts[at], before.nodes
            differences = [
                each for each in islice(self._judge.differences(old, after.nodes), 8) if each.line < len(script)
            ]
            # What differs on later lines most often follows from the first.
            first = min((each.line for each in differences if not script[each.line].excuse), default=len(script))
            for each in differences:
                if each.line <= first:
                    suspect = Found(up_to(script, old, each, self._judge), each, each.old)
                    if (suspect.name, suspect.excuse) not in self._found:
                        kinds[bool(suspect.excuse), suspect.name, re.sub(r"\d+", "", each.path)].append(
                            (at, suspect.script)
                        )
        shortest = [
            sorted(kinds[kind], key=lambda each: len(str(each[1])))[:_MOST_OF_A_KIND] for kind in sorted(kinds, key=str)
        ]
        return list(islice(_in_turns(shortest), _MOST_SUSPECTS))

    async def _keep(self, found: Iterable[Found | None]) -> None:
        new = [each for each in found if each and (each.name, each.excuse) not in self._found]
        for each in filter(None, await self._examiner.steady(new[:_MOST_TO_KEEP])):
            self._found.setdefault((each.name, each.excuse), each)

    def _is_accepted(self, found: Found) -> bool:
        witness = Witness(kind="calls", name=found.name, text="", old="", new="")
        return any(is_named(witness, name) for name in self._old.context.prepared.spec.judge.accept)

    def _has_refused(self) -> bool:
        return any(not (each.excuse or self._is_accepted(each)) for each in self._found.values())

    async def _witnesses(self) -> list[Witness]:
        sorts = defaultdict[tuple[bool, bool], list[Found]](list)
        refusing = {each.script[-1].subject for each in self._found.values() if not each.excuse}
        for each in sorted(self._found.values(), key=lambda each: len(str(each.script))):
            if not (each.excuse and each.script[-1].subject in refusing):
                sorts[bool(each.excuse), self._is_accepted(each)].append(each)
        chosen = [
            each for sort in sorted(sorts) for each in sorts[sort][: _MOST_ACCEPTED if sort[1] else _MOST_WITNESSES]
        ]
        return await write_witnesses(self._examiner, await self._examiner.smallest(chosen))

    def _not_reached(self) -> dict[str, tuple[int, ...]]:
        numbers = {name: number for number, name in enumerate(self._change.watched)}
        left = {
            name: tuple(sorted(line for line in lines if (numbers.get(name), line) not in self._reached))[:200]
            for name, lines in self._runnable.items()
            if name in numbers
        }
        return {name: lines for name, lines in left.items() if lines}


def _earlier(scripts: list[Script], at: int) -> list[Script]:
    """Return the scripts that ran before this one in its process. Those of the same function come first."""
    # Within its own script, such an edit is meant to show. No later one may rest on it.
    before = [
        tuple(line._replace(is_an_edit=line.is_an_edit or line.how == "edit") for line in script)
        for script in reversed(scripts[at - at % _BATCH : at])
    ]
    return sorted(before, key=lambda other: other[-1].subject != scripts[at][-1].subject)


def _in_turns(groups: Iterable[Iterable[T]]) -> Iterator[T]:
    return (each for row in zip_longest(*groups) for each in row if each is not None)
