"""What counts as the same output, and that a result is read as data whatever it holds."""

import collections
import io
import os
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tasks.drivers.waggle_calls import plain, plain_reader
from tasks.same_output.compare import Tolerance, in_files
from tasks.same_output.spoil import SPOILERS

NEAR = Tolerance(relative=1e-9)
ATOMS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary()
VALUES = st.recursive(
    ATOMS | st.complex_numbers(allow_nan=False) | st.sets(ATOMS) | st.frozensets(ATOMS) | st.binary().map(bytearray),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(ATOMS, inner),
    max_leaves=12,
)


def written(value):
    return b"".join(plain.write(value))


def saved(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@given(VALUES)
def test_plain_data_comes_back_as_it_was(value):
    back = plain_reader.read(written(value))
    assert back == value and type(back) is type(value)


@pytest.mark.parametrize(
    "value", [[0.5] * 5000, list(range(-70000, 70000, 7)), "é" * 70000, 7**5000, dict.fromkeys(range(3000))], ids=type
)
def test_so_does_much_of_it(value):
    assert plain_reader.read(written(value)) == value


GRID = np.arange(60000.0).reshape(200, 300)


@pytest.mark.parametrize(
    "array",
    [
        GRID,
        GRID.T,
        GRID[::2, 1],
        np.array(3),
        np.zeros((0, 2)),
        np.array(["a", "bc"]),
        np.array([1], "M8[D]"),
        GRID > 5,
    ],
)
def test_so_does_an_array_of_any_layout(array):
    back = plain_reader.read(written({"in": array}))["in"]
    assert back.dtype == array.dtype and np.array_equal(back, array)


def test_a_subclass_is_written_as_its_built_in_type():
    value = [collections.Counter("aab"), collections.namedtuple("Point", "x y")(1, 2), np.float32(0.5), np.int8(3)]
    assert repr(plain_reader.read(written(value))) == "[{'a': 2, 'b': 1}, (1, 2), 0.5, 3]"


@pytest.mark.parametrize("value", [iter([1]), range(3), object(), len, np.array([None]), np.ma.array([1])], ids=type)
def test_nothing_else_is_written(value):
    with pytest.raises(plain.NotPlain):
        written([value])


def test_a_pickle_that_would_run_code_is_refused(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "decoy"),)

    writer = pickle.Pickler(file := io.BytesIO(), 5)
    writer.fast = True
    writer.dump(Payload())
    assert "not plain data" in in_files(file.getvalue(), written(None), NEAR) and not (tmp_path / "decoy").exists()
    pickle.loads(file.getvalue())
    assert (tmp_path / "decoy").exists()


@given(st.data())
def test_a_damaged_result_gets_an_answer_and_no_crash(data):
    right = written({"a": [1.5, 2, "x", (None, {3})], "b": np.arange(3.0)})
    place = data.draw(st.integers(0, len(right)))
    damaged = right[:place] + data.draw(st.binary(max_size=3)) + right[place + data.draw(st.integers(0, 3)) :]
    assert isinstance(in_files(damaged, right, NEAR), str | None)


@pytest.mark.parametrize(
    ("ours", "theirs", "is_same"),
    [
        ("sum 0.30000000000000004\n", "sum 0.3\n", True),
        ('{"x": [1.0000000001e5, -2.5]}', '{"x": [100000.0, -2.5]}', True),
        ("3.0000000001ms", "3ms", False),
        ("3.0000000001ms", "3.0ms", True),
        ("2.9999999999", "3", True),
        ("-0", "0", True),
        ("x  -0.000|", "x   0.000|", True),
        ("  x", " x", False),
        ("sum 0.3001", "sum 0.3", False),
        ("sum 0.3", "total 0.3", False),
        ("nan", "0.3", False),
        ("1e999", "1e998", False),
        ("0.0", "1e-30", False),
        ("count 123456789012345678", "count 123456789012345679", False),
        ("hash a1e0000000000001", "hash a1e0000000000001f", False),
        ("version 1.10.0", "version 1.1.0", False),
        ("1.0 2.0", "1.0", False),
        ("1.0\n", "1.0\n2.0\n", False),
    ],
)
def test_numbers_in_text_may_differ_by_the_tolerance_and_nothing_else_may(ours, theirs, is_same):
    assert (in_files(ours.encode(), theirs.encode(), NEAR) is None) == is_same


def test_an_absolute_tolerance_covers_numbers_near_zero():
    assert in_files(b"1e-17", b"0", Tolerance(absolute=1e-12)) is None


def test_lines_that_vary_are_left_out_and_the_rest_keep_their_numbers():
    rule = Tolerance(ignored_lines=("^took", "ms$"))
    assert in_files(b"took 1\nsum 2\n5 ms\r\n", b"took 3\nsum 2\n", rule) is None
    assert in_files(b"took 1\nsum 3\n", b"sum 2\n", rule).startswith("line 2 has 'sum 3")


@pytest.mark.parametrize("write", [saved, written])
def test_arrays_may_differ_by_the_tolerance(write):
    right = np.array([[1.0, np.nan], [np.inf, 4.0]])
    assert in_files(write(right * (1 + 1e-12)), write(right), NEAR) is None
    assert "[0, 0] is 1.001 instead of 1.0" in in_files(write(right * 1.001), write(right), NEAR)
    assert "float32" in in_files(write(right.astype("f4")), write(right), NEAR)
    assert in_files(write(np.full((2, 2), np.nan)), write(right), NEAR)
    assert in_files(write(np.array([10**12 + 1])), write(np.array([10**12])), NEAR)


def test_a_difference_in_a_result_is_named_by_its_place():
    right = written({"result": {"rows": [1, 2.0]}})
    assert in_files(written({"result": {"rows": [1, 2.5]}}), right, NEAR) == "result['rows'][1] is 2.5 instead of 2.0"
    assert "tuple instead of list" in in_files(written({"result": {"rows": (1, 2.0)}}), right, NEAR)
    assert "another order" in in_files(written({"b": 2, "a": 1}), written({"a": 1, "b": 2}), NEAR)
    assert in_files(written({0, 8}), written({8, 0}), Tolerance()) is None


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
@pytest.mark.parametrize("right", [b"1.5\n2.5\n", saved(np.ones(4)), written({"result": [1.5, 2.5]})])
def test_every_format_can_be_spoilt(spoil, right):
    found = in_files(spoil(right), right, NEAR)
    assert found and "cannot be compared" not in found
