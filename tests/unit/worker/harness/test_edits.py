"""An edit gives exactly the intended bytes, or changes nothing."""

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from worker.harness.hashline import LineEdit, Stale, anchor, apply_edits
from worker.runtime.workspace import ToolError, lines_of
from worker.tools.editing import Replacement, replace_all

BOM = b"\xef\xbb\xbf"
old_lines = st.lists(
    st.sampled_from([b"}", b"", b"\tx = 1", b"\xff\xfe", b"a\x0cb", b"caf\xc3\xa9", b"y\rz"]), min_size=1, max_size=12
)
new_lines = st.lists(st.sampled_from(["new", "\tnew", "ü", " "]), max_size=3)


@st.composite
def files(draw):
    """The lines, and a function that joins any lines in this file's style."""
    bom, newline, final = (
        draw(st.sampled_from([b"", BOM])),
        draw(st.sampled_from([b"\n", b"\r\n"])),
        draw(st.booleans()),
    )
    lines = [b"first", *draw(old_lines), b"last"]
    return lines, lambda lines: bom + newline.join(lines) + (newline if final and lines else b"")


def pointing(content, first, last=None, **fields):
    lines = lines_of(content)
    return LineEdit(start=anchor(lines, first), end=anchor(lines, first if last is None else last), **fields)


@given(files(), st.data())
def test_anchored_edits_give_exactly_the_intended_bytes(file, data):
    lines, join = file
    content, expected, edits, index = join(lines), [], [], 0
    while index < len(lines):
        end = data.draw(st.integers(index + 1, len(lines)))
        where, new = data.draw(st.sampled_from(["replace", "after", None])), data.draw(new_lines)
        if where:
            edits.append(pointing(content, index, end - 1, text="\n".join(new), where=where))
        expected += (lines[index:end] if where != "replace" else []) + [line.encode() for line in new if where]
        index = end
    assert apply_edits(content, data.draw(st.permutations(edits)), {}).content == join(expected)


@given(files(), st.data())
def test_an_edit_of_lines_that_have_changed_or_moved_is_refused(file, data):
    lines, join = file
    first = data.draw(st.integers(0, len(lines) - 1))
    last = data.draw(st.integers(first, len(lines) - 1))
    place = data.draw(st.integers(0, last))
    changed = [*lines[:place], b"changed", *lines[place + data.draw(st.booleans()) :]]
    near = slice(max(first - 1, 0), last + 2)
    assume(changed[near] != lines[near])
    with pytest.raises(Stale):
        apply_edits(
            join(changed), [pointing(join(lines), first, last, text="new")], dict(enumerate(lines_of(join(lines))))
        )


@given(files(), st.data())
def test_a_string_edit_gives_exactly_the_intended_bytes(file, data):
    lines, join = file
    place = data.draw(st.integers(1, len(lines) - 1))
    before, after = ([*lines[:place], *middle, *lines[place:]] for middle in ([b"one", b"two"], [b"2", b"", b"3"]))
    assert replace_all(join(before), [Replacement(old="one\ntwo", new="2\n\n3")]) == join(after)


@pytest.mark.parametrize(
    ("olds", "cause"),
    [(["b", "x"], "not in the file"), (["aa"], "more than once"), ([""], "not in the file"), (["ab", "bc"], "overlap")],
)
def test_a_doubtful_string_edit_is_refused_and_never_guessed(olds, cause):
    with pytest.raises(ToolError, match=cause):
        replace_all(b"aaabc", [Replacement(old=old, new="!") for old in olds])


def test_anchors_in_new_text_overlaps_and_bare_numbers_are_refused():
    content = b"a\nb\nc\n"
    for edits, cause in [
        ([pointing(content, 0, text="fine\n2:abcd|pasted")], "has anchors in it"),
        ([pointing(content, 0, 1, text=""), pointing(content, 1, 2, text="")], "overlap"),
        ([LineEdit(start="2", text="")], "are anchors"),
        ([pointing(content, 2, 0, text="")], "comes before"),
    ]:
        with pytest.raises(ToolError, match=cause):
            apply_edits(content, edits, {})


def test_mixed_line_ends_survive_outside_the_edit():
    content = b"a\r\nb\nc\r\nd\r\n"
    assert (
        apply_edits(content, [pointing(content, 2, text="x", where="before")], {}).content == b"a\r\nb\nx\r\nc\r\nd\r\n"
    )
