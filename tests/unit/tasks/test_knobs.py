"""Finding knobs in source files, and turning them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tasks.errors import TaskError
from tasks.fs.knobs import Range, find_knobs, set_knobs


def files(text):
    return {"file": (text.encode(errors="surrogateescape"), True)}


@pytest.mark.parametrize(
    ("line", "name", "value", "domain", "new", "result"),
    [
        ("TILE = 8  # tune: 4..256 log", "TILE", 8, Range(4, 256, True, True), 16, "TILE = 16  #"),
        ("double rate = 0.5; // tune: 0.0..1.0", "rate", 0.5, Range(0, 1, False, False), 0.25, "rate = 0.25; //"),
        ("float r2 = 0.5f; /* tune: 0.0..1.0 */", "r2", 0.5, Range(0, 1, False, False), 1.0, "r2 = 1.0f; /*"),
        ('OPT = "-O1"  # tune: "-O1" | "-O2"', "OPT", '"-O1"', ('"-O1"', '"-O2"'), '"-O2"', 'OPT = "-O2"  #'),
        ("#define N 8 // tune: 4 | 8 | 16", "N", "8", ("4", "8", "16"), "16", "#define N 16 //"),
        ("fast: bool = False  # Tune: True|False", "fast", "False", ("True", "False"), "True", "bool = True  #"),
        ("f(a=3, shift=-2)  # tune: -5..5", "shift", -2, Range(-5, 5, True, False), 4, "f(a=3, shift=4)"),
        ("x = y-2 -- tune: 1..5", "x", 2, Range(1, 5, True, False), 4, "x = y-4 --"),
        ("const N: u32 = 1_000; // tune: 10..10_000", "N", 1000, Range(10, 10000, True, False), 20, "u32 = 20; //"),
        ('"rate": 1e-3,  # tune: 1e-5..1e-1 log', "rate", 0.001, Range(1e-5, 0.1, False, True), 2e-5, '"rate": 2e-05,'),
    ],
)
def test_the_last_literal_before_the_comment_is_the_knob(line, name, value, domain, new, result):
    (knob,) = find_knobs(files(line))
    assert (knob.name, knob.value, knob.domain) == (name, value, domain)
    assert result in set_knobs(files(line), [knob], {name: new})["file"][0].decode()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("X = 1  # tune: 9..2", "is empty"),
        ("X = 1  # tune: 0..9 log", "above zero"),
        ("X = 10  # tune: 1..9", "outside its range"),
        ("X = 0.5  # tune: 0..1", "whole numbers"),
        ("X = Y  # tune: 1..9", "no decimal number"),
        ("X = 0x10  # tune: 1..99", "no decimal number"),
        ("X = 3  # tune: 1 | 2", "not among"),
        ("X = 1  # tune: 1, 2", "cannot be read"),
    ],
)
def test_a_bad_knob_is_named_by_its_line(line, cause):
    with pytest.raises(TaskError, match=f"workspace/file, line 2: .*{cause}"):
        find_knobs(files(f"\n{line}\n"))


@given(st.integers(-99, 99), st.floats(1e-9, 1e9), st.sampled_from(["\n", "\r\n"]))
def test_turning_knobs_changes_no_other_byte(whole, real, newline):
    def text(a, b):
        return f"\ufeffN = {a}  # tune: -99..99{newline}\t\udcff{newline}N = {b} # tune: 1e-9..1e9"

    before = files(text(0, 1.0))
    knobs = find_knobs(before)
    after = set_knobs(before, knobs, {knobs[0].name: whole, knobs[1].name: real})
    assert after == files(text(whole, real))
    assert [knob.value for knob in find_knobs(after)] == [whole, real]
