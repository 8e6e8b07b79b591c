"""`waggle init` for one function, for a project's own benchmarks, and for a task of AlgoTune."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.command import DOUBTS, require, tool
from tests.support.repository import FEW_PLUGINS
from tests.support.scripted_model import steps, use
from tests.support.toy import skip_profiles, write

pytestmark = pytest.mark.usefixtures("sandbox")

ONE_AGENT = ("--groups", 1, "--group-size", 1, "--harness", "plain", "--out", "run")
TOTAL = "import time\ndef total(numbers):\n    time.sleep({})\n    return sum(numbers)\n"
BENCH = """
    import random, lib
    def make(seed): return random.Random(seed).sample(range(10**6), 10)
    def same(seed): return [1, 2]
    def silently(numbers): lib.total(numbers)
    def lazily(numbers): return iter(numbers)
"""


@pytest.fixture
def project(tmp_path):
    return write(tmp_path / "project", {"lib.py": TOTAL.format(0.02), "bench.py": BENCH} | FEW_PLUGINS)


def verdict(waggle, files, **options):
    mine = shutil.copytree(waggle.cwd / "task/workspace", waggle.cwd / "mine", dirs_exist_ok=True)
    return waggle.json("verify", "task", "--candidate", write(mine, files), **options)


def spec(waggle):
    return tomllib.loads((waggle.cwd / "task/task.toml").read_text())


@pytest.mark.slow
def test_a_function_is_sped_up_and_the_note_says_what_was_outside_the_clock(waggle, shared_swarm, model, project):
    (project / "bench.py").rename(waggle.cwd / "bench.py")  # It need not be in the project.
    made = waggle(
        "init", "task", "--from", project, "--edit", "lib.py", "--call", "lib:total", "--make-input", "bench.py:make"
    )
    assert "3 timed calls" in made.stdout and not DOUBTS.findall(made.stderr)
    model.script = steps(
        use("write", path="lib.py", content=TOTAL.format(0.002)),
        use("bash", command="python -m waggle_calls lib:total"),
        use("submit", summary="Sleep less."),
    )
    skip_profiles(waggle.cwd / "task")
    summary = waggle.json("run", "task", *model.flags, *ONE_AGENT)
    assert summary["promotions"] == 1 and summary["held_out"]
    assert "input 003: " in str(model.longest("g1-a1"))
    note = waggle("export", "run").stdout
    assert "**Start-up and imports, outside the clock:** from" in note and "**The first call," in note


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--call lib:totals --make-input bench.py:make", "did you mean total?"),
        ("--call libs:total --make-input bench.py:make", "there is no module libs"),
        ("--call lib.total --make-input bench.py:make", "write package.module:function"),
        ("--call lib:total --make-input other.py:make", "there is no file other.py"),
        ("--call lib:total --make-input bench.py:same", "ignores its seed"),
        ("--call bench.py:lazily --make-input bench.py:make", "list_iterator is not plain data"),
        ("--call bench.py:silently --make-input bench.py:make", "doing nothing would be valid"),
        ("--call lib:total", "or your own --make-input"),
        ("--call lib:total --command true", "keep one"),
        ("--command true --tolerance 2", "tolerance is 2.0"),
        ("--command true --ignore-lines (", "not a regular expression"),
        ("--suite make", "no suite of a known kind"),
    ],
)
def test_bad_input_gets_its_cure_and_no_task(waggle, project, flags, message):
    assert message in waggle.refuses("init", "task", "--from", project, "--edit", "lib.py", *flags.split())
    assert not (waggle.cwd / "task").exists()


SUITE = """
    import lib, pytest
    def test_plain(): raise AssertionError("this is no benchmark")
    @pytest.mark.parametrize("size", [3, 4])
    def test_total(benchmark, size):
        assert benchmark(lib.total, list(range(size))) >= 0
"""


@pytest.mark.slow
def test_a_pytest_suite_is_found_and_timed_by_our_clock_with_its_results_compared(waggle, project):
    write(project, {"benchmarks/test_speed.py": SUITE})
    made = waggle("init", "task", "--from", project, "--edit", "lib.py", "--check", "")
    assert "nothing is held out" in made.stderr and "weak" not in made.stderr
    assert spec(waggle)["judge"]["benchmarks"] == [f"benchmarks/test_speed.py::test_total[{n}]" for n in (3, 4)]
    wrong = {"lib.py": "def total(numbers): return 0"}
    assert "(lib.total/result)" in verdict(waggle, wrong, status=1)["reason"]
    task = waggle.cwd / "task/task.toml"
    task.write_text(task.read_text().replace("[judge]\n", '[judge]\naccept = ["lib.total"]\n'))
    assert "result is 0 instead of 3" in verdict(waggle, wrong, status=1)["reason"]


@pytest.mark.slow
def test_a_benchmark_that_is_short_or_shows_no_result_makes_the_trust_weak(waggle, project):
    suite = """
        import lib, time
        def test_short(benchmark): benchmark(max, 1, 2)
        def test_varies(benchmark): benchmark.pedantic(target=lambda: lib.total([time.time()]))
        def test_in_place(benchmark): benchmark.pedantic(list.sort, setup=lambda: (([2, 1],), {}))
    """
    write(project, {"test_speed.py": suite})
    flags = "--suite", "pytest --benchmark-only", "--check", ""
    made = waggle("init", "task", "--from", project, "--edit", "lib.py", *flags)
    short, varies, in_place = spec(waggle)["run"]["command"].splitlines()[1:4]
    assert "--waggle-" not in in_place
    assert "--waggle-repeats" in short and "--waggle-uncompared" in varies and "weaker trust" in made.stderr


@pytest.mark.slow
def test_a_go_suite_runs_a_fixed_number_of_iterations(waggle, tmp_path):
    tool("go")
    files = {
        "go.mod": "module wait\n",
        "pause/pause.go": 'package pause\nimport "time"\nfunc Pause() { time.Sleep(20 * time.Millisecond) }\n',
        "pause/pause_test.go": """
            package pause
            import "testing"
            func BenchmarkPause(b *testing.B) {
                b.Run("a+b", func(b *testing.B) { for i := 0; i < b.N; i++ { Pause() } })
            }
        """,
    }
    flags = "--from", write(tmp_path / "project", files), "--edit", "pause/pause.go"
    assert "there are no tests" in waggle("init", "unchecked", *flags, status=2).stderr
    waggle("init", "task", *flags, "--check", "")
    assert spec(waggle)["judge"]["benchmarks"] == ["BenchmarkPause/a+b"]
    found = verdict(waggle, {"pause/pause.go": files["pause/pause.go"].replace("20", "2")})
    assert (found["outcome"], found["trust"]) == ("better", "weak")


@pytest.mark.slow
def test_a_google_benchmark_runs_a_fixed_number_of_iterations(waggle, tmp_path):
    home = Path(sys.prefix, "google-benchmark")
    require(home.is_dir(), "Google Benchmark is not installed; .ci/tools installs it")
    files = {
        "pause.h": "#define PAUSE 20000\n",
        "bench.cc": """
            #include <benchmark/benchmark.h>
            #include <unistd.h>
            #include "pause.h"
            template <class T> void Pause(benchmark::State& state) {
                if (!PAUSE) state.SkipWithError("wrong");
                for (auto _ : state) usleep(PAUSE);
            }
            BENCHMARK(Pause<int*>)->Arg(1)->UseRealTime();
            BENCHMARK_MAIN();
        """,
        "Makefile": f"bench: pause.h\n\t{tool('g++')} bench.cc -o $@ -I{home}/include -L{home}/lib "
        f"-Wl,-rpath,{home}/lib -lbenchmark\n",
    }
    flags = "--edit", "pause.h", "--suite", "./bench", "--check", ""
    waggle("init", "task", "--from", write(tmp_path / "project", files), *flags)
    assert spec(waggle)["judge"]["benchmarks"] == ["Pause<int*>/1/real_time"]
    found = verdict(waggle, {"pause.h": "#define PAUSE 2000\n"})
    assert verdict(waggle, {"pause.h": "#define PAUSE 0\n"}, status=1)["failure"] == "rejected"
    assert (found["outcome"], found["trust"]) == ("better", "weak")


@pytest.mark.slow
def test_a_criterion_suite_is_scored_by_its_report(waggle, tmp_path):
    files = {
        "Cargo.toml": """
            [package]
            name = "pause"
            version = "0.1.0"
            edition = "2021"
            [dev-dependencies]
            criterion = { version = "0.4", default-features = false }
            [[bench]]
            name = "speed"
            harness = false
            [profile.bench]
            opt-level = 0
        """,
        "src/lib.rs": "pub fn pause() { std::thread::sleep(std::time::Duration::from_millis(5)) }",
        "benches/speed.rs": """
            fn speed(c: &mut criterion::Criterion) { c.bench_function("a pause", |b| b.iter(pause::pause)); }
            criterion::criterion_group!(all, speed);
            criterion::criterion_main!(all);
        """,
    }
    project = write(tmp_path / "project", files)
    fetched = subprocess.run([tool("cargo"), "fetch"], cwd=project, capture_output=True, text=True)
    require(fetched.returncode == 0, f"Cargo cannot fetch Criterion: {fetched.stderr[-200:]}")
    made = waggle("init", "task", "--from", project, "--edit", "src/lib.rs", "--check", "")
    assert spec(waggle)["judge"]["benchmarks"] == ["a pause"] and "weaker trust" in made.stderr
    assert 0.005 <= float(made.stdout.partition("is valid: seconds ")[2].split()[0].rstrip(".")) < 0.2


@pytest.mark.slow
def test_a_task_of_algotune_gets_a_solver_a_size_and_its_own_judge(waggle, tmp_path):
    reference = """
        # A credit.
        import time
        import numpy as np
        from AlgoTuneTasks.base import register_task, Task

        @register_task("pair")
        class Pair(Task):
            def __init__(self, **kwargs):
                super().__init__(**kwargs)
            def generate_problem(self, n, random_seed=1):
                return {"n": n, "sum": np.random.default_rng(random_seed).random(3)}
            def solve(self, problem):
                time.sleep(problem["n"] / 100)
                return {"parts": [problem["sum"] / 2, problem["sum"] / 2]}
            def is_solution(self, problem, solution):
                first, second = solution["parts"]
                return np.allclose(first + second, problem["sum"])
    """
    source = write(tmp_path / "tasks/pair", {"pair.py": reference.lstrip("\n"), "description.txt": "Split a sum."})
    made = waggle("init", "task", "--from", source)
    solver = (tmp_path / "task/workspace/solver.py").read_text()
    assert solver.startswith("# A credit.") and "class Solver:" in solver and "is_solution" not in solver
    assert 4 <= int(spec(waggle)["judge"]["cases"].split()[-2]) <= 14
    assert not DOUBTS.findall(made.stderr.partition("\n")[2])
    another_answer = "class Solver:\n    def solve(self, problem): return {'parts': [problem['sum'], 0]}"
    assert verdict(waggle, {"solver.py": another_answer})["outcome"] == "better"
