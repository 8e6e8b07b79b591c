"""The search of a history, on made-up commits with the real rules and seeded noise, and how its answer is shown."""

import math
import random
from collections import Counter

import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evidence_board.events import Gain
from tests.support.repository import git, repository
from verifier.api import Difference, Estimate, Pair
from verifier.rules.rule import Elapsed
from waggle.bisect import history
from waggle.bisect.bench import error_rate
from waggle.bisect.growth import grown
from waggle.bisect.history import Commit
from waggle.bisect.page import as_page
from waggle.bisect.result import Bisection, Followed, Level
from waggle.bisect.search import OutOfTime, Proved, Slowdown, search
from waggle.bisect.terminal import as_text
from waggle.errors import BadInput
from waggle.prove.question import ERROR_RATE

WITHIN = 0.02


def line_of(count, prefix="c"):
    return [Commit(f"{prefix}{number}", (), "2020-01-01", "") for number in range(count + 1)]


class Made:
    """`steps` gives the factor by which each of some commits changes the time."""

    def __init__(self, count, steps, broken=(), noise=0.0, seed=0, most=math.inf):
        self.line, self.broken, self.noise, self.most = line_of(count), {f"c{n}" for n in broken}, noise, most
        self.times = {f"c{n}": math.prod(k for at, k in steps.items() if at <= n) for n in range(count + 1)}
        self.random, self.tried, self.comparisons, self.proofs, self.branches = random.Random(seed), set(), 0, 0, {}

    async def runs(self, commit):
        self.tried.add(commit.hash)
        return commit.hash not in self.broken

    def _until_enough(self, rule, old, new):
        assert not {old.hash, new.hash} & self.broken
        self.comparisons += 1
        if self.comparisons > self.most:
            raise OutOfTime
        while not (rule.pairs and rule.has_enough(Elapsed(len(rule.pairs), 0))):
            rule.add(Pair(self.times[new.hash] * self.random.lognormvariate(0, self.noise), self.times[old.hash]))
        return rule

    async def estimate(self, old, new):
        return self._until_enough(Estimate(WITHIN), old, new).gain

    async def prove(self, old, new):
        self.proofs += 1
        rule = self._until_enough(Difference(WITHIN, error_rate(self.proofs), 200), old, new)
        return Proved(rule.outcome, rule.gain, len(rule.pairs))

    def branches_of(self, merge):
        return self.branches.get(merge.hash, [])

    def only_catches_up(self, commit, merge):
        return False

    def search(self):
        return anyio.run(search, self.line, self, WITHIN)


def named(found):
    return [[commit.hash for commit in each.commits] for each in found.slowdowns]


@settings(max_examples=40)
@given(st.integers(1, 300), st.data())
def test_without_noise_exactly_the_slower_commits_are_named_each_with_its_share(count, data):
    steps = data.draw(st.dictionaries(st.integers(1, count), st.floats(1.03, 3), max_size=5))
    found = Made(count, steps).search()
    assert named(found) == [[f"c{n}"] for n in sorted(steps)] and not found.doubts
    assert [1 - each.proved.gain.value for each in found.slowdowns] == pytest.approx([steps[n] for n in sorted(steps)])
    assert [each.start for each in found.stretches] == [0, *(each.end for each in found.stretches[:-1])]


def test_with_noise_small_steps_are_found_and_no_other_commit_is_named():
    steps = {31: 1.04, 32: 1.04, 150: 1.15}
    results = [named(Made(200, steps, noise=0.02, seed=seed).search()) for seed in range(30)]
    assert all(each in (["c31"], ["c32"], ["c150"]) for result in results for each in result)
    assert sum(len(result) == 3 for result in results) >= 28


def test_a_history_without_a_step_names_nobody_however_noisy():
    assert not any(Made(200, {}, noise=0.08, seed=seed).search().slowdowns for seed in range(30))


def test_the_proofs_of_any_search_share_the_error_rate():
    assert 0.99 * ERROR_RATE < sum(map(error_rate, range(1, 100_000))) < ERROR_RATE


def test_a_larger_gain_nearby_does_not_hide_a_loss():
    assert named(Made(240, {101: 1.05, 103: 0.6}).search()) == [["c101"]]


def test_commits_that_fail_are_stepped_over_and_share_the_blame_only_if_they_must():
    assert named(Made(100, {52: 1.2}, broken=[48, 49, 50, 53, 54]).search()) == [["c52"]]
    assert named(Made(100, {52: 1.2}, broken=[51, 52]).search()) == [["c51", "c52", "c53"]]


def test_a_long_stretch_that_fails_is_not_built_commit_by_commit():
    bench = Made(1000, {500: 1.2}, broken=range(300, 700))
    assert named(bench.search()) == [[f"c{n}" for n in range(300, 701)]] and len(bench.tried) < 100


def test_a_merge_is_followed_into_its_branch():
    bench = Made(20, {7: 1.3})
    bench.branches["c7"] = [branch := [bench.line[3], *line_of(5, "b")[1:]]]
    bench.times |= {commit.hash: 1.3 if number >= 4 else 1 for number, commit in enumerate(branch)}
    (merge,) = bench.search().slowdowns
    assert [each.commits[0].hash for each in (merge, *merge.narrowest)] == ["c7", "b4"]
    bench.times |= {"b4": 1.05, "b5": 1.05}
    assert [each.commits[0].hash for each in bench.search().slowdowns[0].narrowest] == ["c7", "b4"]


def test_a_loss_that_creeps_is_told_though_nobody_is_named():
    found = Made(240, dict.fromkeys(range(101, 121), 1.0015)).search()
    assert not found.slowdowns and [(each.old.hash, each.new.hash, each.why) for each in found.doubts] == [
        ("c100", "c120", "spread")
    ]


@pytest.mark.parametrize("most", [0, 3, 13, 16])
def test_when_the_time_runs_out_what_is_left_is_in_doubt(most):
    found = Made(200, {150: 1.15}, most=most).search()
    left = [range(int(each.old.hash[1:]) + 1, int(each.new.hash[1:]) + 1) for each in found.doubts]
    assert not found.slowdowns and any(150 in each for each in left)


def test_a_function_counts_as_grown_only_beyond_luck_or_if_it_was_edited():
    before = Counter({("a.py", "f"): 400, ("a.py", "C.g"): 400, None: 1200})
    after = Counter({("a.py", "f"): 440, ("a.py", "C.g"): 440, None: 1120})
    assert not grown(before, after, 0.04, [])
    assert [each.function for each in grown(before, after, 0.04, [("a.py", "g")])] == ["C.g"]
    (found,) = grown(before, Counter({("a.py", "f"): 1200, ("a.py", "C.g"): 200, None: 600}), 1.0, [])
    assert (found.function, found.share) == ("f", 1.0)


def test_a_subject_stays_text_in_the_page_and_the_picture_marks_its_commit():
    old, new = line_of(0)[0], Commit("c" * 40, (), "2020-01-01", "<script>alert(1)</script> $body \x1b[2J")
    proved = Proved("slower", Gain(value=-0.5, low=-0.6, high=-0.4), 12)
    followed = Followed(
        name="<b>",
        overall=proved.gain,
        proved=proved,
        slowdowns=(Slowdown(old, (new,), proved),),
        levels=(Level(0, old, 1), Level(1, new, 1.5)),
    )
    facts = {"commits": 1, "goal": "time", "within": WITHIN, "sandbox": "s", "machine": "m", "seconds": 1}
    result = Bisection(old="<i>", new="main", benchmarks=(followed,), **facts)
    page, text = as_page(result), as_text(result).split("\n")
    assert "&lt;script&gt;" in page and not any(each in page for each in ("<script", "<i>", "<h2><b>", "\x1b"))
    top = next(line for line in text if "1.50×" in line)
    assert top.index("█") == next(line for line in text if line.strip() == "1").index("1")


def test_a_range_is_read_along_its_first_parents_and_a_merge_gives_its_branch(tmp_path):
    root = repository(tmp_path, {"a": ""})
    steps = "switch -c side", "commit -m b1", "switch main", "commit -m m1", "switch side", "merge main -m back"
    for step in (*steps, "commit -m b2", "switch main", "merge --no-ff side -m merge"):
        git(root, *step.split(), *(["--allow-empty"] if step.startswith("commit") else []))
    line = history.main_line("main~2", "main", root)
    (branch,) = history.branches_of(line[-1], root)
    assert [[each.subject for each in one] for one in (line, branch)] == [
        ["first", "m1", "merge"],
        ["first", "b1", "back", "b2"],
    ]
    assert [history.only_catches_up(each, line[-1], root) for each in branch[1:]] == [False, True, False]
    assert history.main_line("side~2", "main", root)[0].subject == "first"
    with pytest.raises(BadInput, match="the older one first"):
        history.main_line("main", "main~1", root)
