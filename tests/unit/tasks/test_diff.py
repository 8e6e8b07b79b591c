"""The patience diff."""

from hypothesis import given
from hypothesis import strategies as st

from tasks.fs.diff import LineMatcher, matching_lines, unified_diff

texts = st.lists(st.sampled_from("abcdefg"), max_size=14)


@given(texts, texts)
def test_the_opcodes_turn_the_old_lines_into_the_new_ones(old, new):
    opcodes = LineMatcher(old, new).get_opcodes()
    pieces = [old[start:end] if kind == "equal" else new[first:last] for kind, start, end, first, last in opcodes]
    assert [line for piece in pieces for line in piece] == new
    assert [line for _, start, end, _, _ in opcodes for line in old[start:end]] == old


def test_lines_that_are_everywhere_do_not_pair_unrelated_blocks():
    old, new = ["f {", "}", "", "", "g {", "}", "", ""], ["g {", "}", "", "", "h {", "}", "", ""]
    assert list(matching_lines(old, new)) == [(4, 0), (5, 1), (6, 2), (7, 3)]


def test_repeated_lines_match_at_both_ends_of_a_change():
    assert LineMatcher([*"xxxyxx"], [*"xxxzzxx"]).get_opcodes()[1:] == [("replace", 3, 4, 3, 5), ("equal", 4, 6, 5, 7)]


def test_a_file_that_gives_up_its_anchors_one_by_one_is_read_only_a_few_times():
    class Line(str):
        def __hash__(self):
            looks.append(None)
            return super().__hash__()

    looks, old = [], [Line(number + step) for number in range(1000) for step in (1, 0)]
    assert list(matching_lines(old, [each for line in old for each in (line, Line("new"))]))
    assert len(looks) < 200 * len(old)


def test_a_unified_diff_has_a_hunk_for_each_change_with_three_lines_around_it():
    old = [*"abcdefghij"]
    assert "|".join(unified_diff(old, ["A", *old[1:], "k"], "old", "new")) == (
        "--- old|+++ new|@@ -1,4 +1,4 @@|-a|+A| b| c| d|@@ -8,3 +8,4 @@| h| i| j|+k"
    )
    assert not list(unified_diff(old, old, "old", "new"))
