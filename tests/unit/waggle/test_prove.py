"""The answers of `waggle prove` on simulated times, and which files count as the benchmark."""

import random
from collections import Counter

import pytest

from evidence_board.results.account import Account
from tasks.fs.stand_ins import stand_in
from tasks.sandbox.base import NO_SANDBOX
from tests.support.toy import write
from verifier.rules.difference import Difference
from verifier.rules.rule import Elapsed
from verifier.statistics import Pair
from waggle.config.project_flags import ProjectOptions
from waggle.errors import BadInput
from waggle.prove.gate import decide
from waggle.prove.measure import Measurement
from waggle.prove.question import ERROR_RATE, Question, overall, read_question
from waggle.prove.report import Benchmark
from waggle.prove.revisions import benchmark_files, with_benchmark
from waggle.prove.rows import Measured
from waggle.scaffold.project import draft_project


def measured(row, rule):
    return Measured(row, rule.is_fast_enough, rule.gains_enough)


def tried(ratio, seed, question=Question(), benchmarks=1, noise=0.03, most=150):  # noqa: B008
    """One time in twenty is disturbed, and takes up to twice as long."""
    rng = random.Random(seed)
    trial = Difference(question.within, ERROR_RATE / benchmarks, 1, question.max_slowdown, question.min_gain)

    def time():
        return rng.lognormvariate(0, noise) * (rng.uniform(1, 2) if rng.random() < 0.05 else 1)

    while not trial.has_enough(Elapsed(0, 0)) and len(trial.pairs) < most:
        trial.add(Pair(ratio * time(), time()))
    return trial


@pytest.mark.parametrize(("ratio", "outcome"), [(0.85, "faster"), (1.15, "slower"), (1, "same")])
def test_a_clear_case_gets_its_answer(ratio, outcome):
    assert {tried(ratio, seed, Question(within=0.05), most=600).outcome for seed in range(10)} == {outcome}


def test_unchanged_code_raises_no_alarm_in_either_direction_over_many_benchmarks():
    suites = [[tried(1, (20 * n + k), benchmarks=20, most=40).outcome for k in range(20)] for n in range(30)]
    assert set(map(overall, suites)) <= {"same", "cannot_tell"}


@pytest.mark.parametrize("ratio", [0.979, 1.021])
def test_a_difference_just_over_the_stated_share_is_not_called_the_same(ratio):
    assert Counter(tried(ratio, seed).outcome for seed in range(100))["same"] <= 2


def test_a_gate_passes_or_fails_only_on_a_proof_and_is_otherwise_undecided():
    def gate(ratio, most=400, **limits):
        question = Question(**limits)
        rule = tried(ratio, 1, question, most=most)
        row = Benchmark(name="b", outcome=rule.outcome, base=1, head=ratio, gain=None, pairs=1, peak_memory=(1, 1))
        return decide(question, Measurement([measured(row, rule)], []), Account()).answer

    assert [gate(ratio, max_slowdown=0.1) for ratio in (0.9, 1, 1.07, 1.2)] == ["passed"] * 3 + ["failed"]
    assert tried(1.07, 1, Question(max_slowdown=0.1), most=400).outcome == "slower"
    assert [gate(ratio, min_gain=0.1) for ratio in (0.95, 0.8)] == ["failed", "passed"]
    assert {gate(ratio, 5, max_slowdown=0.1) for ratio in (1, 1.2)} == {gate(0.8, 5, min_gain=0.1)} == {"undecided"}


@pytest.mark.parametrize(
    ("held_out", "answer"),
    [("carries_over", "passed"), ("nothing_held_out", "passed"), ("cannot_tell", "undecided"), ("does_not", "failed")],
)
def test_a_gate_counts_a_gain_only_if_it_carries_over_and_a_limit_on_slowdowns_does_not_ask(held_out, answer):
    row = Benchmark(
        name="b", outcome="faster", base=2, head=1, gain=None, pairs=1, peak_memory=(1, 1), held_out=held_out
    )
    questions = Question(min_gain=0.1), Question(max_slowdown=0.1)
    gates = [decide(each, Measurement([measured(row, tried(0.5, 1, each))], []), Account()) for each in questions]
    assert [gate.answer for gate in gates] == [answer, "passed"]


def test_where_nothing_had_to_be_timed_a_limit_is_kept_and_a_gain_is_not_made():
    same = Measurement([], [], "the same files")
    assert decide(Question(max_slowdown=0.1), same, Account()).answer == "passed"
    assert decide(Question(min_gain=0.1), same, Account()).answer == "failed"


def test_one_slower_benchmark_outweighs_the_faster_ones():
    assert overall(["faster", "slower", "faster"]) == "slower"
    assert overall(["same", "cannot_tell"]) == "cannot_tell"


@pytest.mark.parametrize("within", ["0%", "lots", "-1%", "200%", "nan"])
def test_a_share_that_means_nothing_is_refused(within):
    with pytest.raises(BadInput, match="--within"):
        read_question(ProjectOptions(within=within), 1)


def files(*names, **links):
    return dict.fromkeys(names, (b"", False)) | {stand_in("link", k): (v.encode(), False) for k, v in links.items()}


BASE = files("run.py", "data/big.txt", "lib/core.py", "benchmarks/helper.py", "Makefile", "tests/conftest.py", "big")


@pytest.mark.parametrize(
    ("command", "globs", "held"),
    [
        ("PYTHONPATH=lib python ./run.py data", None, {"run.py", "data/big.txt", "benchmarks/helper.py"}),
        ("make speed", None, {"Makefile", "benchmarks/helper.py"}),
        ("python run.py", ["lib"], {"lib/core.py"}),
    ],
)
def test_the_benchmark_is_what_the_command_names(command, globs, held):
    assert benchmark_files(ProjectOptions(command=command, benchmark=tuple(globs or ())), BASE, BASE) == held


@pytest.mark.parametrize(
    "edit",
    [
        files("sitecustomize.py"),
        files("timeit.py", "src/pytest/__init__.py"),
        files("data/more.txt"),
        files(input="data/big.txt"),
        {"big": (b"less", False)},
        {"run.py": (b"less", False)},
    ],
)
def test_an_edit_of_what_is_measured_is_undone_and_one_of_the_code_stays(edit):
    base, change = BASE | files(input="big"), {"lib/core.py": (b"new", False)} | files("lib/new.py")
    head = base | change | edit
    held = benchmark_files(ProjectOptions(command="python run.py data input"), base, head)
    assert with_benchmark(head, base, held) == base | change


def test_no_gate_passes_where_nothing_shows_that_the_change_was_run():
    assert (
        decide(Question(max_slowdown=0.1), Measurement([], [], sees_the_change=False), Account()).answer == "undecided"
    )


def test_what_is_accepted_goes_into_the_task_and_into_the_notes_flags_for_prove(tmp_path):
    options = ProjectOptions(command="sh a.sh", edit=("a.sh",), accept=("lib.parse", "input/files"))
    draft = draft_project(write(tmp_path / "project", {"a.sh": "echo\n"}), tmp_path / "task", options, NO_SANDBOX)
    assert draft.spec.judge.accept == options.accept
    assert draft.spec.prove == "--command 'sh a.sh' --accept lib.parse --accept input/files"
