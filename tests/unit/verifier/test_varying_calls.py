"""The pure parts of comparing calls: spelling, varying and shrinking values, reading a change, and judging answers."""

import ast
import collections
import datetime
import decimal
import io
import json
from random import Random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tasks.drivers.waggle_behaviour.observation import observe
from tasks.drivers.waggle_behaviour.spelling import Speller, Unspellable
from tasks.same_output.compare import Tolerance
from tests.support.toy import snapshot
from verifier.behaviour.calls import shrinking
from verifier.behaviour.calls.answers import Judge, Node
from verifier.behaviour.calls.change import read_change
from verifier.behaviour.calls.edges import edges_of
from verifier.behaviour.calls.recording import Call, Step
from verifier.behaviour.calls.script import Line
from verifier.behaviour.calls.texts import Texts
from verifier.behaviour.calls.values import Values

quickly = settings(max_examples=150, derandomize=True, deadline=None)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=30) | st.binary(max_size=9)
KEYS = st.integers() | st.text(max_size=5)
PLAIN = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(KEYS, inner) | st.sets(KEYS),
    max_leaves=8,
)


def spell(value):
    speller = Speller(lambda *_: None, "/nowhere/", items=200, characters=20_000)
    return speller.spell(value), {name: __import__(name) for name in speller.modules}


def types_in(value):
    inside = (
        [*value, *value.values()] if isinstance(value, dict) else value if type(value) in (list, tuple, set) else ()
    )
    return {type(value)}.union(*map(types_in, inside))


def differences(old, new, tolerance=Tolerance()):  # noqa: B008
    before, after = ([msgspec.json.decode(json.dumps(observe(each)), type=Node)] for each in (old, new))
    return list(Judge(tolerance).differences(before, after))


@quickly
@given(PLAIN)
def test_a_spelled_value_is_made_again(value):
    assert not differences(value, eval(*spell(value)))


@pytest.mark.parametrize(
    "value",
    [
        datetime.datetime(2020, 2, 29, 1, tzinfo=datetime.UTC),
        decimal.Decimal("1.50"),
        collections.defaultdict(list, a=[1]),
        collections.deque([1, 2]),
        range(1, 9, 2),
        io.StringIO("a\nb"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_of_the_standard_library_is_made_again(value):
    assert not differences(value, eval(*spell(value)))


def test_a_lambda_is_spelled_with_what_it_uses_from_around_it_and_an_object_of_a_test_is_not():
    limit = 7
    assert eval(*spell(lambda number: number % limit))(10) == 3
    with pytest.raises((Unspellable, AttributeError)):
        spell(Random())


@quickly
@given(PLAIN, st.integers())
def test_a_varied_value_has_no_type_that_the_original_lacks(value, seed):
    random, source = Random(seed), spell(value)[0]
    values = Values(random, Texts(random, ["<!--"], ["an example"]), [64])
    for varied in (values.varied(values.varied(source)), values.cut_down(source)):
        assert type(eval(varied)) is type(value)
        assert types_in(eval(varied)) <= types_in(value)


@quickly
@given(PLAIN)
def test_every_cut_that_leaves_a_value_leaves_a_smaller_one_of_the_same_types(value):
    script = (Line(f"_w0_ = {spell(value)[0]}"),)
    for cut in shrinking.cuts_of(script):
        (line,) = shrinking.tidied(shrinking.without(script, [cut]))
        assert len(line.code) < len(script[0].code)
        try:
            smaller = eval(ast.unparse(ast.parse(line.code).body[0].value))
        except SyntaxError:  # Such as a number that now begins with a zero.
            continue
        assert types_in(smaller) <= types_in(value)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (1, 1.0),
        (1, True),
        ([1], (1,)),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
        (iter([1]), [1]),
        (iter([1]), iter([1, 2])),
    ],
)
def test_types_order_and_laziness_count(old, new):
    assert differences(old, new)


def test_the_kind_of_an_iterator_does_not_count_and_neither_does_rounding_within_the_tolerance():
    assert not differences(iter([1, 2]), (each for each in (1, 2)))
    assert differences([0.1 + 0.2], [0.3])
    assert not differences([0.1 + 0.2], [0.3], Tolerance(relative=1e-9))


def test_every_call_gets_a_trailing_newline_before_any_gets_another_edge():
    steps = [Step(0, "lib.f", "lib.f({0})", (source,), ("text",), ((),), ()) for source in ("'a'", "['1.5']")]
    codes = [call.steps[0].code for call in edges_of([Call((step,)) for step in steps])]
    assert codes[:2] == ["lib.f('a\\n')", "lib.f(['1.5\\n'])"]
    assert "lib.f(['1.5.0'])" in codes


def test_a_changed_constant_watches_the_functions_that_use_it():
    module = "LIMIT = {}\ndef over(n):\n    return n > LIMIT\ndef other():\n    return 1\n"
    change = read_change(*(snapshot({"lib.py": module.format(limit)}) for limit in (10, "2**8")))
    assert change.watched == {"lib.py": [2, 3]}
    assert {10, 256} <= set(change.numbers)


def test_only_a_public_name_can_be_gone():
    old = "import os\nfrom re import sub\nTABLE = {}\ndef shown(): pass\ndef _hidden(): pass\n"
    old += "class Box:\n    def open(self): pass\n"
    change = read_change(snapshot({"lib.py": old}), snapshot({"lib.py": "class Box: pass\n"}))
    assert sorted(each[1:] for each in change.gone) == [("lib", "TABLE"), ("lib", "shown"), ("lib.Box", "open")]
    with_all = read_change(snapshot({"lib.py": f"__all__ = ['shown']\n{old}"}), snapshot({"lib.py": ""}))
    assert [each[2] for each in with_all.gone] == ["shown"]
