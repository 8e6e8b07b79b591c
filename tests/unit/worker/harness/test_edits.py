"""An edit gives exactly the intended bytes, or changes nothing."""

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from worker.harness.hashline import LineEdit, Stale, apply_edits
from worker.runtime.anchors import FileAnchors, anchor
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
    assert apply_edits(content, data.draw(st.permutations(edits)), FileAnchors()).content == join(expected)


@given(files(), st.data())
def test_an_edit_of_lines_that_have_changed_or_moved_is_refused(file, data):
    lines, join = file
    first = data.draw(st.integers(0, len(lines) - 1))
    last = data.draw(st.integers(first, len(lines) - 1))
    place = data.draw(st.integers(0, last))
    changed = [*lines[:place], b"changed", *lines[place + data.draw(st.booleans()) :]]
    near = slice(max(first - 1, 0), last + 2)
    assume(changed[near] != lines[near])
    anchors, names = read(join(lines))
    with pytest.raises(Stale):
        apply_edits(join(changed), [LineEdit(start=names[first], end=names[last], text="new")], anchors)


def read(content, anchors=None):
    anchors = anchors or FileAnchors()
    anchors.look_at(lines := lines_of(content))
    return anchors, [anchors.show(index) for index in range(len(lines))]


def edited(content, anchors, **fields):
    result = apply_edits(content, [LineEdit(**fields)], anchors)
    anchors.follow(lines_of(result.content), result.splices)
    return result.content


@given(files(), st.data())
def test_every_anchor_ever_shown_names_its_own_line_through_the_agents_edits(file, data):
    lines, join = file
    content = join(lines)
    anchors, names = read(content)
    rows = [(line, [name]) for line, name in zip(lines, names, strict=True)]
    for _ in range(data.draw(st.integers(1, 6))):
        if data.draw(st.booleans()):
            for (_, known), name in zip(rows, read(content, anchors)[1], strict=True):
                known.append(name)
        named = [index for index, (_, known) in enumerate(rows[:-1]) if known]
        assume(named)
        index, where = data.draw(st.sampled_from(named)), data.draw(st.sampled_from(["replace", "before"]))
        new = data.draw(st.lists(st.sampled_from([b"}", b"\tx = 1"]), max_size=3))
        text = "".join(f"{line.decode()}\n" for line in new)
        content = edited(content, anchors, start=data.draw(st.sampled_from(rows[index][1])), text=text, where=where)
        rows[index : index + (where == "replace")] = [(line, []) for line in new]
        assert content == join([line for line, _ in rows])


def test_an_anchor_follows_a_line_that_was_retyped_but_not_one_that_was_replaced():
    anchors, (a, b, c) = read(content := b"a\nb\nc\n")
    content = edited(content, anchors, start=a, end=b, text="new\nnew\na\nB")
    assert edited(content, anchors, start=a, end=c, text="z") == b"new\nnew\nz\n"
    with pytest.raises(Stale):
        edited(b"new\nnew\nz\n", anchors, start=b, text="x")


def test_a_moved_anchor_is_refused_once_something_else_has_changed_the_file():
    anchors, (a, _, c) = read(content := b"a\nb\nc\n")
    content = edited(content, anchors, start=a, text="new", where="before")
    with pytest.raises(Stale):
        edited(content.replace(b"c", b"C"), anchors, start=c, text="x")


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
            apply_edits(content, edits, FileAnchors())


def test_mixed_line_ends_survive_outside_the_edit():
    content = b"a\r\nb\nc\r\nd\r\n"
    assert (
        apply_edits(content, [pointing(content, 2, text="x", where="before")], FileAnchors()).content
        == b"a\r\nb\nx\r\nc\r\nd\r\n"
    )


def test_a_moved_anchor_never_falls_back_on_a_twin_that_took_its_place():
    anchors, names = read(content := b"a\nb\nc\nd\n" * 3)
    content = edited(content, anchors, start=names[0], text="a\nb\nc\nd", where="before")
    with pytest.raises(Stale):
        edited(content + b"more\n", anchors, start=names[6], text="x")


def test_a_long_stretch_is_replaced_from_its_two_ends():
    content = b"end\r\nstart\r\nmiddle\r\nend\r\nend\r\n"
    assert replace_all(content, [Replacement(old="start", through="end\n", new="new\n")]) == b"end\r\nnew\r\nend\r\n"
    with pytest.raises(ToolError, match="does not come after"):
        replace_all(content, [Replacement(old="middle", through="start", new="")])
