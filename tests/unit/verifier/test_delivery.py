"""What may be left out of a champion's patch: whole submissions, and what cannot change behaviour."""

import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from verifier.delivery.ideas import Idea, may_go, merged
from verifier.delivery.layout import without_layout

BASE = """\
import math


def area(r):
    total = 0
    for _ in range(9):
        total = math.pi * r * r
    return total


def name(x):
    return 'a' + x


def last(items):
    return list(items)[-1]
"""


def files(text, path="a.py", **others):
    return {path: (text.encode(), False)} | {f"{name}.py": (each.encode(), False) for name, each in others.items()}


def tidied(baseline, champion, path="a.py"):
    return without_layout(files(baseline, path), files(champion, path))[path][0].decode()


LINES = st.sampled_from(["a\n", "a \n", "b\r\n", "  b\n", "\n", "c", "'x'\n", '"x"\n', "if a:\n", "(a,)\n", "(a)\n"])
TEXTS = st.lists(LINES, max_size=9).map("".join)


@given(TEXTS, TEXTS)
def test_tidying_never_changes_the_syntax_tree_nor_a_file_that_has_none(old, new):
    try:
        tree = ast.dump(ast.parse(new))
    except SyntaxError:
        assert tidied(old, new) == new
    else:
        assert ast.dump(ast.parse(tidied(old, new))) == tree


def test_a_real_edit_is_parted_from_the_reformatting_around_it():
    real = BASE.replace("range(9)", "range(1)")
    assert tidied(BASE, real.replace("'a' + x", '"a"+x').replace("total = 0", "total=0")) == real


@pytest.mark.parametrize(
    ("old", "new", "path"),
    [
        ("x = (1)\n", "x = (1,)\n", "a.py"),
        ("x = 'a b'\n", "x = 'ab'\n", "a.py"),
        ("x = (a + b) * c\n", "x = a + b * c\n", "a.py"),
        ("if a:\n    b()\nc()\n", "if a:\n    b()\n    c()\n", "a.py"),
        ("#define F (x)\n", "#define F(x)\n", "a.c"),
        ("a:\n  b: 1\nc: 2\n", "a:\n  b: 1\n  c: 2\n", "a.yaml"),
    ],
)
def test_what_looks_like_layout_but_changes_the_meaning_is_kept(old, new, path):
    assert tidied(old, new, path) == new


def test_a_new_knob_comment_is_left_out_and_its_value_stays():
    assert tidied("N = 4\n", "N = 8  # tune: 1..64\n") == "N = 8\n"


FIRST = BASE.replace("range(9)", "range(1)")
OTHER = BASE.replace("list(items)[-1]", "items[-1]")


def test_submissions_made_side_by_side_add_up_and_either_may_go():
    ideas = [Idea("one", files(BASE), files(FIRST)), Idea("two", files(BASE), files(OTHER))]
    assert merged(files(BASE), ideas) == files(FIRST.replace("list(items)[-1]", "items[-1]"))
    assert [may_go(each, ideas) for each in ideas] == [True, True] and not may_go(ideas[0], ideas[:1])


def test_an_edit_that_two_submissions_share_stays_with_the_one_that_is_kept():
    one, two = (files(text.replace("import math", "import bisect, math")) for text in (FIRST, OTHER))
    ideas = [Idea("one", files(BASE), one), Idea("two", files(BASE), two)]
    assert merged(files(BASE), ideas[1:]) == two


def test_a_submission_stays_if_a_kept_one_was_built_on_it_even_in_another_file():
    ideas = [Idea("one", files(BASE), files(FIRST)), Idea("two", files(FIRST), files(FIRST, b="B = 1\n"))]
    assert [may_go(each, ideas) for each in ideas] == [False, True]


def test_a_later_edit_of_the_same_file_may_be_a_fix_and_stays():
    fixed = FIRST.replace("    return total", "    return abs(total)")
    ideas = [Idea("one", files(BASE), files(FIRST)), Idea("fix", files(FIRST), files(fixed))]
    assert not may_go(ideas[1], ideas)


def test_submissions_that_conflict_do_not_add_up():
    ideas = [Idea(str(n), files(BASE), files(BASE.replace("range(9)", f"range({n})"))) for n in (1, 2)]
    assert merged(files(BASE), ideas) is None
