"""A commit names every submission whose edits it holds, and no other, whatever their summaries and outcomes say."""

import pytest

from evidence_board import events as ev
from evidence_board.results.account import Account
from evidence_board.results.summary import summarize
from evidence_board.state.merge_queue import Change
from tests.support.story import Story
from tests.unit.waggle.test_branch import SPEC
from verifier.delivery.edits import edits_between, share_of
from verifier.delivery.sources import waiting_in_the_champion
from waggle.export.commits import commits_of

BASE = """\
import copy


class Table:
    def __init__(self, rows):
        self.rows = copy.deepcopy(rows)

    def last(self):
        return list(self.rows)[-1]


def total(n):
    result = sum(i for i in range(n))
    return result
"""
EDITS = {
    "c": ("copy.deepcopy(rows)", "rows"),
    "l": ("list(self.rows)[-1]", "self.rows[-1]"),
    "r": ("sum(i for i in range(n))", "sum(range(n))"),
    "f": ("sum(i for i in range(n))", "n * (n - 1) // 2"),
    "i": ("import copy", "import copy\nimport math"),
}


def files_of(snapshot):
    """A snapshot's name has a letter for each of its edits."""
    text = BASE
    for letter in snapshot.removeprefix("base"):
        text = text.replace(*EDITS[letter])
    return {"a.py": (text.encode(), False)}


def run_with(*submissions):
    """Each is an agent, a snapshot, its ancestors and its outcome. Its summary is the snapshot's name."""
    story = Story()
    queue = story.state.queue
    for number, (agent, snapshot, earlier, outcome) in enumerate(submissions):
        event = ev.Submitted(author=agent, snapshot=snapshot, parent="base", summary=f"Do {snapshot}")
        change = Change(f"c{number}", snapshot, (*earlier.split(), "base"), [event], number, outcome=outcome)
        queue.changes[change.id] = queue.by_snapshot[snapshot] = change
        if outcome == "unjudged":
            queue.waiting[change.id] = change
    (winner,) = queue.promoted()
    story.state.former_champions.append(story.state.champion)
    story.state.champion = type(story.state.champion)(winner.snapshot, 1, changes=(winner.id,))
    return story.state


def commit_of(*submissions):
    state = run_with(*submissions)
    step = ev.Step(snapshot=state.champion.snapshot, changes=state.champion.changes)
    return commits_of(state, SPEC, (step,), None, files_of)[0]


@pytest.mark.parametrize("outcome", ["not_better", "invalid", "unjudged", "conflict", "error"])
@pytest.mark.parametrize(("agent", "ancestors"), [("a", "c"), ("a", ""), ("b", "c"), ("b", "")])
def test_an_earlier_submission_is_named_whoever_made_it_and_however_it_got_in(outcome, agent, ancestors):
    commit = commit_of((agent, "c", "", outcome), ("a", "cf", ancestors, "promoted"))
    assert sorted(each.title for each in commit.submissions) == ["Do c", "Do cf"]
    assert commit.subject.endswith(", and 1 more change") and "- Do c" in commit.message(Account())


@pytest.mark.parametrize(
    "other",
    [("a", "c", "", "not_better"), ("a", "ic", "", "invalid"), ("b", "r", "", "unjudged"), ("b", "lc", "", "unjudged")],
)
def test_a_submission_that_was_taken_back_or_only_shares_some_lines_is_not_named(other):
    commit = commit_of(other, ("a", "ilf", other[1] if other[0] == "a" else "", "promoted"))
    assert commit.subject == "Do ilf" and [each.remark for each in commit.submissions] == [""]


def test_a_submission_of_which_a_part_has_stayed_is_named_as_that():
    commit = commit_of(("a", "cl", "", "not_better"), ("a", "cf", "cl", "promoted"))
    assert "- Do cl (in part, or since changed)\n\n- Do cf\n" in commit.message(Account())


def test_the_same_edits_under_another_summary_are_named_but_are_no_further_change():
    commit = commit_of(("b", "fc", "", "unjudged"), ("a", "cf", "", "promoted"))
    assert commit.subject == "Do cf" and "- Do fc (the same edits as one above, and no others)" in commit.message(
        Account()
    )


def test_an_edit_that_no_summary_mentions_is_told_from_the_code():
    assert commit_of(("a", "cf", "", "promoted")).places == [
        "a.py: Table.__init__ (no longer uses deepcopy); total (no longer uses range, sum)"
    ]


@pytest.mark.anyio
async def test_only_what_the_champion_lacks_stays_unjudged():
    async def fetch(snapshot):
        return files_of(snapshot)

    waiting = ("a", "c", ""), ("a", "cr", "c"), ("b", "f", ""), ("b", "fl", "f"), ("c", "r", "")
    state = run_with(*((*each, "unjudged") for each in waiting), ("a", "cf", "cr c", "promoted"))
    assert await waiting_in_the_champion(state, fetch) == ("c0", "c1", "c2")


def test_what_the_seal_finds_in_the_champion_is_not_reported_as_unjudged():
    story = Story(grace=0)
    story.promote("g1-a1", "b")
    story.submit("g2-a1", "c", parent="b")
    story.add(ev.Stopping(reason="target"))
    story.settle()
    assert summarize(story.state).outcomes["unjudged"] == 1
    story.answer(story.jobs("sealed")[0], ev.Sealed(snapshot="b", sandbox="none", held=(*story.state.queue.waiting,)))
    story.settle()
    assert story.outcome("c") == "redundant" and "unjudged" not in str(summarize(story.state).warnings)


IN_C = "int f(int x)\n{\n  return 1;\n}\nint g;\n"
IN_GO = "func (t *T) Get(k int) int {\n\treturn 1\n}\n"


def file(text, path="a.py", is_executable=False):
    return {path: (text.encode(), is_executable)}


@pytest.mark.parametrize(
    ("old", "new", "names"),
    [
        (file(IN_C, "a.c"), file(IN_C.replace("1", "2"), "a.c"), ["f"]),
        (file(IN_GO, "a.go"), file(IN_GO.replace("1", "2"), "a.go"), ["Get"]),
        (file("def f():\n  for x in y:\n    a\n    b\n"), file("def f():\n  for x in y:\n    a\n  b\n"), ["f"]),
        (file("def f(:\n"), file("def f(:\n 1\n"), ["f"]),
        (file("a\0"), file("b\0"), [""]),
        (file("a\n"), file("a\n\n"), [""]),
        (file("a\n"), file("a\n", is_executable=True), ["its mode"]),
        ({}, file(""), [""]),
        (file("x = 1\n"), {}, [""]),
    ],
)
def test_every_kind_of_edit_has_a_place_and_is_found_again(old, new, names):
    edits = edits_between(old, new)
    assert [place.name for place in edits] == names
    assert (share_of(edits, edits), share_of(edits, edits_between(new, old))) == ("all", "none")


def test_an_edit_is_found_after_the_formatter_has_wrapped_it():
    old, written, wrapped = map(file, ["a = 1\n", "a = 1\nb=f('x',y)\n", 'a = 1\nb = f(\n    "x",\n    y,\n)\n'])
    assert share_of(edits_between(old, written), edits_between(old, wrapped)) == "all"
