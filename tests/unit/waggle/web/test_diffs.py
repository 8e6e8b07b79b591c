"""The rows that show how one snapshot differs from another."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evidence_board.disk.run_folder import Objects
from waggle.web.diffs import MOST_ROWS, diff

lines = st.lists(st.sampled_from(["a", "b", "c", "d", ""]), max_size=40)


@pytest.fixture
def compare(tmp_path):
    objects = Objects(tmp_path)

    def compare(*versions):
        files = [{k: v if isinstance(v, tuple) else (v.encode(), False) for k, v in each.items()} for each in versions]
        return diff(objects, *map(objects.put_files, files))

    return compare


@given(lines, lines, lines, lines)
def test_the_rows_turn_the_old_file_into_the_new(compare, head, old, new, tail):
    old, new = head + old + tail, head + new + tail
    changed = compare(*({"f": "".join(f"{line}\n" for line in each)} for each in (old, new)))
    rows = [row for file in changed for row in file.rows]
    removed = {number for sign, number, _, _ in rows if sign == "-"}
    patched = [line for number, line in enumerate(old, start=1) if number not in removed]
    for sign, before, after, text in rows:
        if sign == "+":
            patched.insert(after - 1, text)
        assert before is None or old[before - 1] == text
        assert after is None or new[after - 1] == text
    assert patched == new


def test_new_deleted_binary_and_executable_files_are_named_so(compare):
    old, new = {"gone": "x", "run": "x", "same": "x"}, {"data": "\0", "run": (b"x", True), "same": "x"}
    assert [(path, note) for path, note, _ in compare(old, new)] == [
        ("data", "new, binary"),
        ("gone", "deleted"),
        ("run", "executable"),
    ]


def test_a_character_that_could_disguise_code_is_spelt_out(compare):
    assert compare({}, {"f": "a\u202eb"})[0].rows == [("+", None, 1, "a\\u202eb")]


def test_a_huge_change_is_cut_off_and_says_so(compare):
    (file,) = compare({"f": "a\nb\n" * 50_000}, {"f": "b\na\n" * 50_000})
    assert len(file.rows) == MOST_ROWS and "cut off" in file.note
