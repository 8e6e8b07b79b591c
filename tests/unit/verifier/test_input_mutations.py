"""The pure parts of varying input files: cutting, mutating, shrinking, printing, and telling accidents apart."""

import json
import subprocess
from itertools import islice
from random import Random

import anyio
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from evidence_board.events import Witness
from verifier.behaviour.inputs.answers import Input
from verifier.behaviour.inputs.cutting import cuts_of
from verifier.behaviour.inputs.literals import stacks_from
from verifier.behaviour.inputs.mutations import LARGEST, mutated, stacks_for
from verifier.behaviour.inputs.shrinking import shrink
from verifier.behaviour.inputs.witness import input_in, printing
from verifier.execution.accidents import is_an_accident
from verifier.execution.cases import Case

CASE = Case("dev", "0", 0)
TEXT = b"".join(b"line %d has words\n" % number for number in range(1000))


def one(content):
    return Input(CASE, {"file": content})


def cuts(content):
    return [cut.files["file"] for cut in cuts_of(one(content))]


def variants(content, count=14, rounds_numbers=False):
    stacks = islice(stacks_for(one(content), Random(0), rounds_numbers), count)
    return [mutated(one(content), stack, Random(0)).files["file"] for stack in stacks]


def test_a_cut_keeps_lines_json_a_count_and_a_closing_tag_whole():
    assert cuts(TEXT)[0] == b"".join(TEXT.splitlines(keepends=True)[:12])
    assert json.loads(cuts(json.dumps({"name": "a", "rows": [[*range(99)]] * 99}).encode())[0]) == {
        "name": "a",
        "rows": [[0, 1, 2]] * 3,
    }
    assert cuts(b"1000\n" + TEXT)[0].startswith(b"12\nline 0")
    item = b"  <item>\n    <name>a</name>\n  </item>\n".replace(b"  </item>", b"   </item>")
    head = b"<?xml?>\n<all>\n"
    assert any(cut == head + item * cut.count(b"<item>") + b"</all>\n" for cut in cuts(head + item * 999 + b"</all>\n"))
    assert b"size=10\n" in cuts(b"size=1000000\n")


@given(st.binary(max_size=40), st.integers(0, 2000))
@settings(max_examples=30)
def test_any_file_is_cut_small_and_can_be_varied(part, times):
    found = cuts(part * times)
    assert found and all(len(cut) <= 2**13 for cut in found)
    assert all(len(each) <= LARGEST for each in variants(found[0], 20))


def test_the_first_runs_hold_every_family():
    found = variants(cuts(TEXT)[0])
    for part in ("\t", "\r\n", "\ufeff", "\xdf", "\u0130", "\u2028", "\U0001f600", "\0", '"', "\\", "-1", str(2**63)):
        assert any(part.encode() in each for each in variants(cuts(TEXT)[0], 50)), part
    assert b"" in found and any(b"\xff" in each for each in found) and max(map(len, found)) > 2**16


def test_a_task_with_a_tolerance_gets_no_extremes():
    def has_an_extreme(rounds_numbers):
        return any(b"2147483647" in each for each in variants(b"1 2 3\n" * 12, 100, rounds_numbers))

    assert has_an_extreme(False) and not has_an_extreme(True)


def test_a_binary_file_keeps_its_numbers_whole():
    records = [number.to_bytes(8, "little") for number in range(32)]
    found = variants(b"".join(records), 40)
    assert {each[at : at + 8] for each in found for at in range(0, len(each), 8)} <= set(records)
    assert len(set(found)) > 5


def test_the_strings_and_sizes_in_a_change_become_inputs():
    old, new = {"a.c": (b'puts("same");\n', False)}, {"a.c": (b'puts("same");\nchar b[1 << 10] = "\\t#";\n', False)}
    found = [mutated(one(TEXT[:200]), stack, Random(0)).files["file"] for stack in stacks_from(old, new)]
    assert b"\t#" in found[0] and found[1].count(b"\n") > 1024 and len(found) == 2


def test_a_sign_that_only_the_unchanged_code_mentions_becomes_an_input():
    kept = b'if (starts("~~")) puts("struck");\n'
    (stack,) = stacks_from({"a.c": (kept, False)}, {"a.c": (b"skip();\n" + kept, False)})
    assert b"~~" in mutated(one(b"word"), stack, Random(0)).files["file"]


def test_shrinking_leaves_only_what_is_needed_and_keeps_to_its_steps():
    asked = []

    async def differs(smaller):
        asked.append(smaller)
        return "\xdf".encode() in smaller.files["file"]

    large = one(TEXT + "stra\xdfe\n".encode() + TEXT)
    assert anyio.run(shrink, large, differs, 100, False) == one("\xdf".encode())
    asked.clear()
    anyio.run(shrink, large, differs, 5, False)
    assert len(asked) == 5


def test_a_long_word_is_shrunk_to_the_length_that_matters():
    async def differs(smaller):
        return b"a" * 65537 in smaller.files["file"]

    assert anyio.run(shrink, one(b"x " + b"a" * 2**17 + b"\n"), differs, 128, False) == one(b"a" * 65537)


@given(st.lists(st.tuples(st.binary(max_size=6), st.sampled_from([1, 200])), max_size=4))
@example([(b"-'%s\\n$(x)\x007", 1)])
@example([(b"-", 200), (Random(0).randbytes(900), 1)])
@settings(max_examples=40)
def test_the_shell_prints_exactly_the_bytes(parts):
    content = b"".join(part * times for part, times in parts)
    for shell in ("sh", "bash"):
        assert subprocess.run([shell, "-c", printing(content)], capture_output=True).stdout == content


def test_a_long_line_is_printed_as_a_repeat():
    assert printing(b"a" * 4097 + b"\n") == "{ printf 'a%.0s' $(seq 4097); printf '\\n'; }"


@pytest.mark.parametrize("name, case, is_taken", [("a", "0", True), ("../a", "0", False), ("a", "other", False)])
def test_a_replay_must_name_an_open_case_and_files_inside_it(name, case, is_taken):
    replay = json.dumps({"case": case, "packed_files": {name: ""}, "has_the_rest": False})
    witness = Witness(kind="input", name="input/output", text="", old="", new="", replay=replay)
    assert (input_in(witness, [CASE]) is not None) == is_taken


REPORTS = {
    "a.py": 'Traceback (most recent call last):\n  File "/waggle/workspace/a.py", line 9, in <module>\n    f()\n'
    '  File "/waggle/workspace/a.py", line {}, in f\n    x\nValueError: no',
    "src/a.rs": "thread 'main' panicked at src/a.rs:{}:5:\nno",
    "a.go": "panic: no\n\ngoroutine 1 [running]:\nmain.f(...)\n\t/waggle/workspace/a.go:{}\nmain.main()\n\ta.go:9",
    "src/A.java": 'Exception in thread "main" java.lang.Error: no\n\tat A.f(A.java:{})\n\tat A.main(A.java:9)',
    "a.js": "/waggle/workspace/a.js:1\n^\n\nTypeError: no\n    at f (/waggle/workspace/a.js:{}:7)\n    at b.js:9:1",
}


@pytest.mark.parametrize("name", REPORTS)
def test_what_nothing_caught_is_an_accident_unless_the_project_raised_it(name):
    files = {name: (b"x = items[9]\nraise throw panic!(\n", False)}
    assert [is_an_accident(1, REPORTS[name].format(line), files) for line in (1, 2)] == [True, False]
    assert is_an_accident(1, REPORTS[name].format(2), {})


def test_a_crash_is_an_accident_even_in_a_pipeline_and_an_error_message_is_not():
    assert all(is_an_accident(*each, {}) for each in [(-11, ""), (134, ""), (0, "Segmentation fault (core dumped)")])
    assert not any(is_an_accident(status, "Error: line 3 is malformed", {}) for status in (0, 1, 2, 255))
