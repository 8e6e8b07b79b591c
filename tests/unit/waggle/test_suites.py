"""Finding a suite, taking its command apart, and the order of its benchmarks. Nothing is run."""

import random

import anyio
import pytest

from evidence_board.events import Timing
from tasks.drivers.waggle_suites.cargo import _times_for
from tasks.fs.places import within
from tasks.spec.task_toml import Spec
from tests.support.toy import snapshot
from verifier.api import Comparison, Score, unreported_loss, unshown_saving
from verifier.qualification.own_tool import _agree
from waggle.errors import BadInput
from waggle.prove.turns import Turns
from waggle.scaffold.suites.criterion import _for_cargo_and_for_criterion
from waggle.scaffold.suites.go import _sorted
from waggle.scaffold.suites.registry import find_suite
from waggle.scaffold.suites.words import split
from waggle.scaffold.toolchains import cargo
from waggle.scaffold.toolchains.base import Project

GO = "func BenchmarkA(b *testing.B) {}"
RUST = "criterion_main!(a);"


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"a/x_test.go": GO, "b/x_test.go": GO}, "go test -bench . ./..."),
        ({"benches/a.rs": "criterion_main!(a);", "benches/b.rs": "criterion_main!(b);"}, "cargo bench"),
        ({"benches/a.rs": "use criterion::Criterion;\nfn main() {}"}, "cargo bench"),
        ({"Cargo.toml": "[workspace]", "a/Cargo.toml": "", "a/b.rs": RUST}, "cargo bench --workspace"),
        ({"src/lib.rs": "// The criterion: speed", "vendor/a/benches/a.rs": RUST}, None),
        ({"test_a.py": "@fixture\ndef timer(benchmark): 1\ndef test_a(timer): 1"}, "pytest test_a.py"),
        ({"test_a.py": "def test_a(f: Annotated[int, Size(3)], benchmark): 1"}, "pytest test_a.py"),
        ({"benchmarks/asv.conf.json": "{}"}, "asv run"),
        ({"t/conftest.py": "def timer(benchmark): 1", "t/test_a.py": "def test_a(benchmark): 1"}, "pytest t"),
        ({"a.py": "@pytest.mark.benchmark", "pyproject.toml": "pytest-codspeed"}, "pytest a.py --codspeed"),
        ({"a.py": "def run(benchmark): 1"}, None),
    ],
)
def test_the_suite_that_is_found_is_the_whole_one(files, command):
    assert find_suite(snapshot(files)) == command


@pytest.mark.parametrize(
    "files",
    [
        {"go.mod": "", "x_test.go": GO, "sub/go.mod": "", "sub/deep/x_test.go": GO},
        {"Cargo.toml": "", "benches/a.rs": RUST, "sub/Cargo.toml": "", "sub/benches/a.rs": RUST},
        {"Cargo.toml": "[workspace]\nexclude = ['sub/']", "sub/Cargo.toml": "", "sub/benches/a.rs": RUST},
        {"Cargo.toml": "[workspace]", "sub/Cargo.toml": "[workspace]", "sub/benches/a.rs": RUST},
    ],
)
def test_a_suite_is_not_chosen_if_its_command_would_pass_over_a_part(files):
    with pytest.raises(BadInput, match="would leave out the benchmarks in sub,"):
        find_suite(snapshot(files))


@pytest.mark.parametrize(("ours", "agrees"), [(9, False), (11, True), (50, True), (139, True), (141, False)])
def test_our_time_may_lie_anywhere_between_the_tools_median_and_its_mean(ours, agrees):
    assert _agree(ours, (20, 70)) == agrees


@pytest.mark.parametrize(("folder", "check"), [("", "cargo test --workspace"), ("member", "cargo test")])
def test_in_a_members_folder_only_its_own_tests_run(tmp_path, folder, check):
    repository = snapshot({"Cargo.toml": "[workspace]", "member/Cargo.toml": "[package]"})
    own, root = within(folder, repository), tmp_path / folder
    recipe = cargo.recipe(Project(root, own, ["a.rs"], "", "", None, folder=folder, repository=repository))
    assert (recipe.check, recipe.warm_up) == (check, f"{check} --no-run")


@pytest.mark.parametrize(("version", "seconds"), [("0.3.6", "1"), ("0.5.1", "0.1")])
def test_an_old_criterion_gets_whole_seconds(version, seconds):
    assert _times_for(f"/src/criterion-{version}/src/lib.rs".encode()).endswith(f"--measurement-time {seconds}")


def test_the_user_chooses_among_the_suites_of_several_tools():
    with pytest.raises(BadInput, match="--suite 'asv run' or --suite 'go test"):
        find_suite(snapshot({"asv.conf.json": "{}", "x_test.go": GO}))


def test_earlier_commands_variables_quotes_and_globs_stay_the_shells():
    command = split("cd sub && N=3 M='a b' pytest bench_*.py -k 'a or b'")
    assert command.before == "cd sub && export N=3 && export M='a b' && "
    assert command.words == ["pytest", "bench_*.py", "-k", "'a or b'"] and command.is_plain
    assert not split("go test -bench . 2>&1").is_plain


def test_a_flags_value_is_neither_a_package_nor_a_filter():
    words = ["-tags", "fast", "-race", "-short", "./a", "./b", "-size", "3"]
    assert _sorted(words) == ("-tags fast -race", "./a ./b", "-test.short -size 3")
    words = split("cargo bench -p core --features simd parse -- --sample-size 500 --exact").words
    assert _for_cargo_and_for_criterion(words) == ("cargo bench -p core --features simd", "--exact parse")


def runs(reported, whole):
    """The old code reports 1 s, in a process of 1.5 s."""
    dice = random.Random(1)

    def side(its, ours):
        speeds = [dice.lognormvariate(0, 0.03) for _ in range(12)]
        return [Score(its * n, {"on_its_clock": its * n, "on_our_clock": ours * n}, "", (), ()) for n in speeds]

    return Comparison(side(reported, whole), side(1, 1.5), timing=Timing(way="in_turns"))


@pytest.mark.parametrize(("whole", "is_shown"), [(1.0, True), (1.2, True), (1.35, False), (1.5, False), (3, False)])
def test_half_of_a_reported_saving_must_show_on_our_clock(whole, is_shown):
    assert (not unshown_saving(runs(0.5, whole))) == is_shown


def test_a_report_cannot_hide_a_loss():
    assert unreported_loss(runs(1, 2), 0.02) and not unreported_loss(runs(1, 1.5), 0.02)


@pytest.mark.anyio
async def test_the_most_urgent_benchmarks_take_their_turns_first_and_one_at_a_time():
    turns, order = Turns(), []

    async def benchmark(urgency):
        for _ in range(2):
            async with turns.turn(lambda: urgency):
                order.append(urgency)
                await anyio.sleep(0)
                order.append(urgency)

    async with anyio.create_task_group() as tasks:
        for urgency in (9, 1, 2, 8):
            tasks.start_soon(benchmark, urgency)
    assert order[::2] == order[1::2] == [9, 8, 9, 8, 2, 1, 2, 1]


def stored(command, metric, /, **judge):
    metric = {"name": "seconds", "goal": "minimize", **metric}
    keys = {"metric": metric, "run": {"command": command}, "judge": {"benchmarks": ["a", "b"], **judge}}
    return Spec.model_validate({"name": "old", "description": "old", "editable": ["*"], **keys})


def test_the_suites_that_the_last_release_wrote_are_read_as_todays():
    run = "exec python -m pytest -p waggle_calls.pytest_plugin --benchmark-disable"
    command = f"case x in\na) {run} --waggle-repeats 7;;\nb) {run} --waggle-uncompared;;\nesac"
    spec = stored(command, {"source": "call_time"}, same_output=True)
    assert "a) exec python -m pytest -p waggle_suites.pytest_plugin;;" in spec.run.command
    assert (spec.judge.plans["a"].iterations, spec.judge.uncompared) == (7, ["b"])
    spec = stored("./bench", {"noisy": True}, command="python -m waggle_calls.criterion_report")
    assert (spec.metric.source, spec.metric.report, spec.judge.uncompared) == ("reported_time", "criterion", ["a", "b"])
