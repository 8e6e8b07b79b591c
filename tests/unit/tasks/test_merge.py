"""The three-way merge of snapshots."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tasks.fs.merge import Conflict, merge


def files(**contents):
    return {name.replace("__", "/"): (text.encode("latin-1"), False) for name, text in contents.items()}


@given(st.lists(st.sampled_from(["same", "ours", "theirs", "alike", "both"]), min_size=1, max_size=12))
def test_each_sides_lines_are_taken_also_next_to_each_other_and_a_line_that_both_changed_conflicts(changes):
    def text(**versions):
        return files(f="".join(f"{n} {versions.get(change, 'old')}\r\n" for n, change in enumerate(changes)))

    result = merge(
        text(), text(ours="ours", alike="new", both="ours"), text(theirs="theirs", alike="new", both="theirs")
    )
    assert bool(result.conflicts) == ("both" in changes)
    if not result.conflicts:
        assert result.files == text(ours="ours", theirs="theirs", alike="new")


texts = st.lists(st.sampled_from(["a\n", "b\n", "c\r\n", "\n", "d", "\xff\n"]), max_size=8).map("".join)


@given(texts, texts, texts)
def test_it_does_not_matter_which_side_is_ours_unless_there_is_a_conflict(base, one, other):
    forth, back = (merge(files(f=base), files(f=a), files(f=b)) for a, b in ((one, other), (other, one)))
    assert bool(forth.conflicts) == bool(back.conflicts)
    assert forth.conflicts or forth.files == back.files
    assert merge(files(f=base), files(f=base), files(f=one)) == (files(f=one), [])


def test_a_conflict_leaves_our_side_in_its_place_and_their_other_changes_around_it():
    base = files(f="1\n2\n3\n4\n5\n", g="old")
    result = merge(base, files(f="0\n1\nours\n3\n4\n5\n", g="old"), files(f="1\ntheirs\n3\n4\nfive\n", g="new"))
    assert result == (files(f="0\n1\nours\n3\n4\nfive\n", g="new"), [Conflict("f", 3, b"ours\n", b"theirs\n")])


def test_new_and_deleted_files_inserted_lines_and_the_executable_bit_are_taken():
    base, ours = files(a="1\n2\n3\n", gone="x"), {"a": (b"0\n1\n2\n3\n", True), "gone": (b"x", False)}
    result = merge(base, ours, files(a="1\n3\n4\n", new="y"))
    assert result == ({"a": (b"0\n1\n3\n4\n", True), "new": (b"y", False)}, [])


@pytest.mark.parametrize(
    ("base", "ours", "theirs"),
    [
        (files(f="1\n2\n"), files(f="1\nours\n2\n"), files(f="1\ntheirs\n2\n")),
        (files(f="1\n2\n"), files(f="1\nours\n2\n"), files(f="1\ntwo\n")),
        (files(f="1\n2\n3\n"), files(f="1\n3\n"), files(f="1\ntwo\n3\n")),
        (files(f="1\n"), {}, files(f="2\n")),
        (files(f="1\n"), files(f="2\n"), {}),
        ({}, files(f="1\n"), files(f="2\n")),
        (files(f="\0\n1\n2\n"), files(f="\0\none\n2\n"), files(f="\0\n1\n2\n3\n")),
        ({}, files(f="1\n"), files(f__inner="2\n")),
        ({}, files(f__inner="1\n"), files(f="2\n")),
    ],
)
def test_what_would_take_a_guess_is_a_conflict(base, ours, theirs):
    result = merge(base, ours, theirs)
    assert result.conflicts and result.files == ours
