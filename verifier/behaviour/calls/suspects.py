"""Turns a difference that a batch has shown into a witness, or into nothing.

It must show in a fresh process. The old version must answer without an accident, and the same under other seeds.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain
from typing import NamedTuple

from evidence_board.concurrency import map_concurrently
from verifier.behaviour.calls import shrinking
from verifier.behaviour.calls.answers import Difference, Judge, Node
from verifier.behaviour.calls.running import Job, run_job
from verifier.behaviour.calls.script import BINDING, Script
from verifier.behaviour.version import Version

_LIMIT = 2.0
"""A script's seconds. The old version answered it in a small part of that, so a new one that needs more is endless."""
_SECONDS = 6.0
_SECONDS_TO_SHRINK = 1.0
_MOST_ROUNDS = 5
_OTHER_SEEDS = 4
"""Two items of a set keep their order under so many more seeds, after the first two, once in 32 times."""
_TIMES = 4
"""For luck that no seed fixes. A coin of any weight gives 20 like old answers and 4 other new ones once in 50,000."""

Nodes = Sequence[Node]


class Found(NamedTuple):
    """A script whose last line shows a difference."""

    script: Script
    difference: Difference
    last: Node
    """The old version's whole answer to the last line."""

    @property
    def name(self) -> str:
        line, old, new = self.script[-1], self.difference.old, self.difference.new
        before, after = (node.text if node.type == "raises" else node.type for node in (old, new))
        fails = "raises" in (old.type, new.type) or new.type in ("endless", "crashes")
        if any(each.is_an_edit for each in self.script):
            return f"{line.subject}/shared"
        return f"{line.subject}/{f'{before}-{after}' if fails and line.how == 'result' else line.how}"

    @property
    def excuse(self) -> str:
        return self.script[-1].excuse


class Examiner:
    def __init__(self, old: Version, new: Version, modules: Collection[str], judge: Judge) -> None:
        self.old, self.new, self.modules, self.judge = old, new, modules, judge
        self.unsteady: Counter[str] = Counter()
        """How often the old version has disagreed with itself, by the function."""

    async def examine(
        self,
        scripts: Sequence[Script],
        seconds: float = _SECONDS,
        seeds: Sequence[int] = (0, 1),
        limit: float = _LIMIT,
        times: int = 1,
    ) -> list[Found | None]:
        """Run each script alone, so many times under each seed. The new version gets only the first seed.

        A script with an edit is also run without it, and that one counts if it shows a difference by itself.
        """
        unedited = [tuple(line for line in script if not line.is_an_edit) for script in scripts]
        if not (each_once := list(dict.fromkeys(chain.from_iterable(zip(scripts, unedited, strict=True))))):
            return []
        job = Job([[script] for script in each_once for _ in range(times)], self.modules, seconds, limit, seeds[0])
        jobs = [(self.new, job), *((self.old, job._replace(seed=seed)) for seed in seeds)]
        runs = await map_concurrently(lambda each: run_job(*each), jobs, 3)
        places = {script: [(at * times + turn, 0) for turn in range(times)] for at, script in enumerate(each_once)}
        answers = {
            script: [run.to[place].nodes for run in runs for place in own]
            for script, own in places.items()
            if all(place in run.to for run in runs for place in own)
        }

        def found(script: Script, bare: Script) -> Found | None:
            if script not in answers or bare not in answers:
                return None
            edited, plain = answers[script], answers[bare]
            if (itself := self._found(bare, plain[:times], plain[times:])) or script == bare:
                return itself
            is_noticed = any(self.judge.differences(edited[times][-1:], plain[times][-1:]))
            return (
                None
                if is_noticed or len(plain[times]) != len(bare)
                else self._found(script, edited[:times], edited[times:])
            )

        return list(map(found, scripts, unedited))

    def _found(self, script: Script, new: Sequence[Nodes], old: Sequence[Nodes]) -> Found | None:
        judge, last, first = self.judge, len(script) - 1, old[0]
        if len(first) != len(script) or any(map(judge.is_an_accident, first)):
            return None
        if any(len(other) != len(first) or any(judge.differences(first[-1:], other[-1:])) for other in old[1:]):
            self.unsteady[script[-1].subject] += 1
            return None
        found = [next((each for each in judge.differences(first, nodes) if each.line == last), None) for nodes in new]
        return Found(script, found[0], first[-1]) if found[0] and all(found) else None

    async def steady(self, found: Sequence[Found]) -> list[Found | None]:
        """Try each under more seeds. Among many suspects, some agree with themselves twice by luck."""
        return await self.examine([each.script for each in found], seeds=(0, *range(2, 2 + _OTHER_SEEDS)), times=_TIMES)

    async def smallest(self, found: Sequence[Found]) -> list[Found]:
        """Shrinking would seek out a difference that only luck makes, so its result must be steady too."""
        return [
            small or whole for small, whole in zip(await self.steady(await self._shrunk(found)), found, strict=True)
        ]

    async def _shrunk(self, found: Sequence[Found]) -> list[Found]:
        """Shrink several at once, since each round costs the start of three processes."""
        best, active = list(found), list(range(len(found)))
        for _ in range(_MOST_ROUNDS):
            cuts = {at: shrinking.cuts_of(best[at].script) for at in active}
            singles = await self._keeping(best, {at: [[cut] for cut in cuts[at]] for at in active})
            good = {at: shrinking.apart([some[0] for some, _ in kept]) for at, kept in singles.items() if kept}
            together = await self._keeping(best, {at: _beginnings(some) for at, some in good.items()})
            for at in (active := list(good)):
                best[at] = min((each for _, each in (*singles[at], *together[at])), key=_size)
        return best

    async def _keeping(
        self, found: Sequence[Found], tries: dict[int, list[list[shrinking.Cut]]]
    ) -> dict[int, list[tuple[list[shrinking.Cut], Found]]]:
        """Return the tries that keep the difference what it was."""
        ranked = sorted((rank, at, cuts) for at, some in tries.items() for rank, cuts in enumerate(some))
        scripts = [shrinking.tidied(shrinking.without(found[at].script, cuts)) for _, at, cuts in ranked]
        kept: dict[int, list[tuple[list[shrinking.Cut], Found]]] = {at: [] for at in tries}
        results = await self.examine(scripts, _SECONDS_TO_SHRINK, limit=_LIMIT / 8)
        for (_, at, cuts), result in zip(ranked, results, strict=True):
            if result and result.name == found[at].name:
                kept[at].append((cuts, result))
        return kept


def up_to(script: Script, old: Sequence[Node], difference: Difference, judge: Judge) -> Script:
    """Return the script without its accidents, and with a last line that asks for the very part that differs."""
    before = [
        line for line, node in zip(script[: difference.line], old, strict=False) if not judge.is_an_accident(node)
    ]
    last = script[difference.line]
    code = binding[2] if (binding := BINDING.fullmatch(last.code)) else last.code
    if difference.path != "{}" and not re.fullmatch(r"\w+", code):
        before.append(last._replace(code=f"_w999_ = {code}"))
        code = "_w999_"
    return (*before, last._replace(code=difference.path.replace("{}", code), is_an_edit=False))


def _beginnings(cuts: list[shrinking.Cut]) -> list[list[shrinking.Cut]]:
    counts = {len(cuts), *(len(cuts) * eighths // 8 for eighths in range(1, 8)), 2, 3}
    return [cuts[:count] for count in sorted(counts, reverse=True) if 1 < count <= len(cuts)]


def _size(found: Found) -> int:
    return sum(len(line.code) for line in found.script)
