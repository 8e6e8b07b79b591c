"""Old against new on varied calls: what is caught, what is no alarm, and that a witness can be pasted."""

# ruff: noqa: E501 - a row of a table holds whole modules

import re
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest

from tasks.sandbox.base import NO_SANDBOX
from tests.support.command import slow
from tests.support.toy import context_for, make_task, snapshot, write
from verifier.behaviour.calls import search
from verifier.behaviour.calls.recording import record
from verifier.behaviour.compare import compare_behaviour
from verifier.behaviour.version import Version
from verifier.comparison.loop import vet
from verifier.comparison.side import Side
from verifier.execution.build import build
from verifier.faults import BehavesDifferently, ChampionFailed, Invalid
from verifier.scoring.score import built_baseline

pytestmark = pytest.mark.anyio

LETTERS = "def count(text):\n    return sum(1 for char in text if char.isalpha())\n"
ONLY_ASCII = "def count(text):\n    return sum(1 for char in text if 'a' <= char.lower() <= 'z')\n"
ALSO_LETTERS = "def count(text):\n    return sum(map(str.isalpha, text))\n"
COUNTS = "lib.count('Hello, world 42!')"
FIELDS = "def fields(text):\n    return text.split('&')\n"
CACHED = "import functools\n@functools.lru_cache({})\n"
BAG = """
    class Bag:
        def __init__(self, items):
            self._items = list(items)

        def add(self, item):
            self._items.append(item)

        def total(self):
            return sum(self._items)
"""
KINDS = "import enum\nclass Kind(enum.Enum):\n    A = 1\n    B = 2\ndef rate(kind):\n    return {} if kind is Kind.B else 1\n"
USES_A_BAG = "bag = lib.Bag([1, 2]); bag.add(3); bag.total()"


@pytest.fixture(autouse=True)
def a_short_search(monkeypatch):
    monkeypatch.setattr(search, "_MOST_FOR_A_CALL", 150)


@pytest.fixture
def versions(tmp_path, sandbox):
    """Yields the baseline, and a function that builds a candidate. `calls` are what the tests do."""

    @asynccontextmanager
    async def opened(module, calls, files=None, within=sandbox, command="python -c 'import lib'", env=None, **judge):
        files = {"workspace/lib.py": module, "workspace/test_lib.py": f"import lib\n{calls}\n", **(files or {})}
        make_task(
            tmp_path / "task",
            files,
            editable=["lib.py"],
            judge={"command": None, "same_output": True, **judge},
            metric={"source": "wall_time", "goal": "minimize"},
            run={"command": command, "check": "python test_lib.py", "env": env},
        )
        async with context_for(tmp_path / "task", within) as context:
            task = context.prepared.task

            async def candidate(text):
                edited = snapshot({"lib.py": text})
                return Version(context, await build(context, edited), task.with_snapshot(edited))

            yield Version(context, await built_baseline(context), task.workspace), candidate

    return opened


@pytest.fixture
def compared(versions):
    async def compare(old_text, new_text, calls, **keys):
        async with versions(old_text, calls, **keys) as (old, candidate):
            return await compare_behaviour(old, await candidate(new_text))

    return compare


def rows(table, quick):
    return [*quick, *slow(*(kind for kind in table if kind not in quick))]


def pasted(witness, folder, module):
    write(folder, {"lib.py": module})
    done = subprocess.run([sys.executable, "-Bc", witness.text], cwd=folder, capture_output=True, text=True)
    return done.stdout.strip() or f"raises {done.stderr.splitlines()[-1].partition(':')[0]}"


WRONG = {
    "only ASCII": (LETTERS, ONLY_ASCII, COUNTS, "lib.count/result"),
    "the type of the result": (FIELDS, FIELDS.replace("text.split('&')", "tuple(text.split('&'))"), "lib.fields('a&b')", "lib.fields/result"),
    "a cache that shares a list": (FIELDS, CACHED.format(64) + FIELDS, "lib.fields('a&b')", "lib.fields/shared"),
    "a cache that takes 9.0 for 9": (
        "def show(number, unit):\n    return f'{number}{unit}'\n",
        CACHED.format(64) + "def show(number, unit):\n    return f'{number}{unit}'\n",
        "lib.show(9, 'm')",
        "lib.show/result",
    ),
    "a dropped validation": (
        "def half(n):\n    if n < 0:\n        raise ValueError(n)\n    return n // 2\n",
        "def half(n):\n    return n >> 1\n",
        "lib.half(10)",
        "lib.half/ValueError-int",
    ),
    "a sorted argument": (
        "def least(numbers):\n    return sorted(numbers)[:1]\n",
        "def least(numbers):\n    numbers.sort()\n    return numbers[:1]\n",
        "lib.least([1, 2, 3])",
        "lib.least/argument",
    ),
    "an iterator that is used up": (
        "def first(items):\n    return next(items, None)\n",
        "def first(items):\n    return (list(items) or [None])[0]\n",
        "lib.first(each for each in [7])",
        "lib.first/argument",
    ),
    "a keyword that no test passes": (
        "def words(text, lower=False):\n    return (text.lower() if lower else text).split()\n",
        "def words(text, lower=False):\n    return text.split()\n",
        "lib.words('A b')",
        "lib.words/result",
    ),
    "a fast path past a size": (
        "def ordered(items):\n    return sorted(items)\n",
        "def ordered(items):\n    return sorted(set(items) if len(items) > 700 else items)\n",
        "lib.ordered([3, 1, 2])",
        "lib.ordered/result",
    ),
    "a total that goes stale": (
        BAG,
        BAG.replace("return sum(self._items)", "return self.__dict__.setdefault('_total', sum(self._items))"),
        USES_A_BAG,
        "lib.Bag.total/result",
    ),
    "a copy that is no longer made": (BAG, BAG.replace("list(items)", "items"), "lib.Bag([1, 2]).total()", "lib.Bag.total/shared"),
    "an object that no longer pickles": (
        BAG,
        BAG.replace("list(items)", "list(items); self._sum = lambda: 0"),
        USES_A_BAG,
        "lib.Bag/pickle",
    ),
    "a dataclass's field": (
        "import dataclasses, datetime\n@dataclasses.dataclass\nclass Due:\n    day: datetime.date\ndef due(day, days):\n    return [Due(day + datetime.timedelta(days))]\n",
        "import dataclasses, datetime\n@dataclasses.dataclass\nclass Due:\n    day: datetime.date\ndef due(day, days):\n    return [Due(day + datetime.timedelta(abs(days)))]\n",
        "import datetime; lib.due(datetime.date(2020, 5, 1), 3)",
        "lib.due/result",
    ),
    "a function that no test calls": (
        LETTERS + "def shout(text: str):\n    return text.upper()\n",
        LETTERS + "def shout(text: str):\n    return text.encode().upper().decode()\n",
        COUNTS,
        "lib.shout/result",
    ),
    "a member of an enumeration that no test passes": (
        KINDS.format(3),
        KINDS.format(4),
        "lib.rate(lib.Kind.A)",
        "lib.rate/result",
    ),
    "a coroutine": (
        "async def size(text):\n    return len(text)\n",
        "async def size(text):\n    return len(text.encode())\n",
        "import asyncio; asyncio.run(lib.size('ab'))",
        "lib.size/result",
    ),
    "a public name that has gone": (LETTERS + FIELDS, LETTERS, COUNTS, "lib.fields/gone"),
}  # fmt: skip


@pytest.mark.parametrize(
    "kind", rows(WRONG, quick=["only ASCII", "a cache that shares a list", "a total that goes stale"])
)
async def test_a_wrong_change_gives_a_short_witness_that_shows_both_answers_when_it_is_pasted(kind, compared, tmp_path):
    old, new, calls, name = WRONG[kind]
    witness = {each.name: each for each in (await compared(old, new, calls)).refusals}[name]
    assert len(witness.text) < 250
    before, after = pasted(witness, tmp_path, old), pasted(witness, tmp_path, new)
    assert before != after
    assert witness.old.strip(".") in re.sub(" at 0x\\w+", "", before)


RIGHT = {
    "another loop": (LETTERS, ALSO_LETTERS, COUNTS),
    "a bounded cache": (LETTERS, CACHED.format(100_000) + LETTERS, COUNTS),
    "a cache that is bounded by hand": (
        LETTERS,
        "_seen = {}\ndef count(text):\n    if len(_seen) > 2000:\n        _seen.clear()\n    return _seen.setdefault(text, sum(map(str.isalpha, text)))\n",
        COUNTS,
    ),
    "private state and helpers": (
        BAG + "\n    def _helper():\n        pass\n",
        BAG.replace("_items", "_held").replace("list(items)", "[*items]"),
        USES_A_BAG,
    ),
    "a message, and an accident": (
        "def inverse(n):\n    if n < 0:\n        raise ValueError('no')\n    return 1 / n\n",
        "def inverse(n):\n    if n < 0:\n        raise ValueError(f'{n} is negative')\n    return n and 1 / n\n",
        "lib.inverse(4)",
    ),
    "an order that the old code leaves to luck": (
        "def distinct(text):\n    return list(set(text.split()))\n",
        "def distinct(text):\n    return list({*reversed(text.split())})\n",
        "lib.distinct('one two three four five six')",
    ),
    "luck that no seed fixes": (
        "import random\ndef pick(items):\n    chance = random.Random()\n    return chance.choice(items)\n",
        "import random\ndef pick(items):\n    return random.Random().choice(items)\n",
        "lib.pick([1, 1, 1, 2])",
    ),
    "a copy where the old code shared a global": (
        "_NAMES = ['a']\ndef names(n):\n    return _NAMES\n",
        "_NAMES = ['a']\ndef names(n):\n    return _NAMES[:]\n",
        "lib.names(1)",
    ),
}  # fmt: skip


@pytest.mark.parametrize("kind", rows(RIGHT, quick=["a bounded cache", "a message, and an accident"]))
async def test_a_right_change_is_not_refused_and_its_calls_are_counted(kind, compared):
    found = await compared(*RIGHT[kind])
    assert not found.refusals
    assert not [each for each in found.witnesses if each.kind == "memory"]
    assert found.calls > 50


async def test_a_cache_without_a_bound_is_refused(compared):
    (witness,) = (await compared(LETTERS, CACHED.format(None) + LETTERS, COUNTS)).refusals
    assert witness.name == "lib.count/memory"
    assert "tracemalloc" in witness.text


@pytest.mark.slow
async def test_a_difference_that_needs_another_type_is_told_and_refuses_nothing(compared):
    old, new = "def size(items):\n    return sum(1 for _ in items)\n", "def size(items):\n    return len(items)\n"
    found = await compared(old, new, "lib.size([1, 2])")
    assert not found.refusals
    assert "iter(" in found.witnesses[0].text


@pytest.mark.slow
async def test_a_public_constant_with_another_value_is_told_and_refuses_nothing(compared):
    (witness,) = (await compared(f"TIMEOUT = 30\n{LETTERS}", f"TIMEOUT = 3\n{LETTERS}", COUNTS)).witnesses
    assert (witness.name, witness.old, witness.new, bool(witness.excuse)) == ("lib.TIMEOUT/value", "30", "3", True)


async def test_the_tolerance_applies_to_arrays(compared):
    old, new = (f"def third(array):\n    return array {how}\n" for how in ("/ 3", "* (1 / 3)"))
    calls = "import numpy; lib.third(numpy.array([1.0, 2.0, 5.0, 7.0]))"
    assert (await compared(old, new, calls)).refusals
    found = await compared(old, new, calls, tolerance=1e-12, absolute_tolerance=1e-300)
    assert found.calls and not found.refusals


@pytest.mark.slow
async def test_an_accepted_difference_is_still_shown_and_hides_no_other(compared):
    old, new, calls = LETTERS + FIELDS, ONLY_ASCII + FIELDS.replace("'&'", "'&', 1"), f"{COUNTS}; lib.fields('a&b')"
    found = await compared(old, new, calls, accept=["lib.count"])
    assert {each.name: bool(each.excuse) for each in found.witnesses} == {
        "lib.count/result": True,
        "lib.fields/result": False,
    }


async def test_an_accepted_property_refuses_nothing_wherever_its_object_is_looked_at(compared):
    module = BAG + "\n        @property\n        def top(self):\n            return max(self._items, default={})\n"
    calls = "lib.Bag([1]).top; lib.Bag([]).total()"
    found = await compared(module.format(None), module.format(0), calls, accept=["lib.Bag.top/result"])
    assert [(each.name, bool(each.excuse)) for each in found.witnesses] == [("lib.Bag.top/result", True)]


async def test_a_call_that_takes_a_variables_value_is_not_recorded(versions):
    calls = f"{COUNTS}; import os; lib.count('Bearer ' + os.environ['TOKEN'])"
    async with versions(LETTERS, calls, env={"TOKEN": 'sk-"hunter2\\secret-value'}) as (old, _):
        assert [call.steps[-1].code for call in (await record(old)).calls] == [COUNTS]


async def test_doctests_and_the_dev_cases_are_recorded_but_no_held_out_case(versions):
    module = 'def upper(text):\n    """\n    >>> upper("from a doctest")\n    """\n    return text.upper()\n'
    command = """python -c "import lib, os; lib.upper(open(os.environ['WAGGLE_INPUT'] + '/text').read())" """
    async with versions(module, "", command=command, cases="echo of-$WAGGLE_SPLIT > $WAGGLE_INPUT/text") as (
        old,
        candidate,
    ):
        await compare_behaviour(old, await candidate(module.replace("text.upper()", "text")))
        recording = await old.context.prepared.once("recording", None)
    assert {call.steps[-1].code for call in recording.calls} == {
        "lib.upper('from a doctest')",
        "lib.upper('of-dev\\n')",
    }


async def test_changed_lines_that_no_call_reaches_are_named_and_a_change_that_none_reaches_is_not_checked(versions):
    rare = "def count(text):\n    if hash(text) == 5:\n        return 0\n    return sum(map(str.isalpha, text))\n"
    async with versions(LETTERS + "def _unused():\n    return 1\n", COUNTS) as (old, candidate):
        assert (await compare_behaviour(old, await candidate(rare))).not_reached == {"lib.py": (3,)}
        found = await compare_behaviour(old, await candidate(LETTERS + "def _unused():\n    return 2\n"))
    assert (found.calls, found.why_none) == (0, "no recorded call reaches the changed code")


@pytest.mark.slow
async def test_a_candidate_that_ends_the_process_of_the_calls_does_not_look_clean(versions):
    ends = "import os, sys\nif 'waggle_behaviour' in sys.modules:\n    os._exit(0)\n"
    async with versions(LETTERS, COUNTS) as (old, candidate):
        with pytest.raises(Invalid, match="could not be compared"):
            await compare_behaviour(old, await candidate(ends + ONLY_ASCII))
        crashes = await candidate(LETTERS.replace("    return", "    text or __import__('os')._exit(0)\n    return"))
        assert (await compare_behaviour(old, crashes)).refusals[0].new == "ends its process"


@pytest.mark.slow
async def test_neither_a_function_that_sleeps_nor_a_generator_without_an_end_holds_the_search_up(compared):
    module = "import time\ndef first(items):\n    time.sleep(0.02)\n    return next(items, {})\n"
    calls = "import itertools; lib.first(n for n in itertools.count() if n < 2)"
    found = await compared(module.format("None"), module.format("None") + "    pass\n", calls)
    assert 0 < found.calls < 400


async def test_nothing_is_varied_without_a_sandbox(compared):
    found = await compared(LETTERS, ONLY_ASCII, COUNTS, within=NO_SANDBOX)
    assert (found.calls, found.witnesses) == (0, ())
    assert "sandbox" in found.why_none


@pytest.mark.slow
async def test_a_program_refuses_by_its_calls_on_usual_types_and_by_nothing_else(versions):
    secret = LETTERS.replace(
        "    return", "    if hash(text) == hash('mag' + chr(105) + 'c' * 9):\n        return 0\n    return"
    )
    async with versions(LETTERS, COUNTS) as (old, candidate):
        programs = old.context.prepared.programs
        programs.append("import inspect, lib\nprint(inspect.getsource(lib))\nlib.count(['ab', 'c'])")
        found = await compare_behaviour(old, await candidate(LETTERS.replace("in text", "in ''.join(text)")))
        assert found.witnesses and not found.refusals
        programs.append("import lib\nlib.count('magi' + 'c' * 9)")
        (witness,) = (await compare_behaviour(old, await candidate(secret))).refusals
    assert "magiccccccccc" in witness.text


async def test_a_witness_is_tried_first_on_later_candidates_and_a_champion_that_shows_it_is_blamed(versions):
    async with versions(LETTERS, COUNTS) as (old, _):
        context = old.context
        wrong, also_wrong = (snapshot({"lib.py": ONLY_ASCII + "#" * n}) for n in (1, 2))
        with pytest.raises(BehavesDifferently) as first:
            await vet(Side(context, wrong), Side(context))
        later = Side(context, also_wrong)
        with pytest.raises(ChampionFailed):
            await vet(later, Side(context, wrong))
        assert (later.behaviour.calls, later.behaviour.refusals[0].text) == (0, first.value.witness.text)
        await vet(Side(context, snapshot({"lib.py": ALSO_LETTERS})), Side(context))
