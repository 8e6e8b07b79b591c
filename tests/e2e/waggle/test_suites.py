"""A project's own benchmarks, with their real tools. Sleeps stand for work, so no test depends on a speed."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.command import require, tool
from tests.support.repository import FEW_PLUGINS, repository
from tests.support.toy import write

pytestmark = [pytest.mark.usefixtures("sandbox"), pytest.mark.slow]

TOTAL = "import time\ndef total(numbers):\n    time.sleep({})\n    return sum(numbers)\n"
SLOW, FAST = {"lib.py": TOTAL.format(0.05)}, {"lib.py": TOTAL.format(0.01)}
ONE = "import lib\ndef test_total(benchmark):\n    benchmark(lib.total, [100, 200, 300])\n"


@pytest.fixture
def prove(waggle, tmp_path):
    def prove(base, head, *flags, status=0):
        waggle.cwd = write(repository(tmp_path / "project", base), head)
        if status == 2:
            return waggle.refuses("prove", "--check", "", *flags)
        return waggle.json("prove", "--check", "", *flags, status=status)

    return prove


@pytest.fixture
def init(waggle, tmp_path):
    def init(files, *flags, edit="lib.py"):
        waggle("init", "task", "--from", write(tmp_path / "project", files), "--edit", edit, "--check", "", *flags)
        return tomllib.loads((tmp_path / "task/task.toml").read_text())["judge"]

    return init


def verdict(waggle, files, **options):
    mine = shutil.copytree(waggle.cwd / "task/workspace", waggle.cwd / "mine", dirs_exist_ok=True)
    return waggle.json("verify", "task", "--candidate", write(mine, files), **options)


def outcomes(proof):
    return {row["name"].rpartition("::")[2]: row["outcome"] for row in proof["benchmarks"]}


def test_a_first_call_that_the_tool_leaves_out_is_left_out_and_a_skipped_benchmark_is_named(prove):
    base = "import functools, time\n_once = functools.cache(time.sleep)\n" + TOTAL.format("_once(0.5) or 0.01")
    suite = ONE + "def test_more(benchmark): __import__('pytest').importorskip('absent')\n"
    proof = prove({"lib.py": base, "test_it.py": suite} | FEW_PLUGINS, SLOW)
    assert any("skips them in the sandbox: test_it.py::test_more." in note for note in proof["notes"])
    assert proof["outcome"] == "slower" and proof["benchmarks"][0]["base"] < 0.04


def test_no_benchmark_vanishes_whatever_the_projects_settings(init):
    suite = """
        import lib, os, pytest
        def test_plain(): raise AssertionError("this is no benchmark")
        @pytest.mark.parametrize("way", [lambda: lib.total([1]), lambda: lib.total([2])], ids=str)
        def test_address(benchmark, way): benchmark(way)
        def test_prints(benchmark, capsys):
            with capsys.disabled():
                benchmark(lambda: print("{", end="") or lib.total([int(os.environ["SIZE"])]))
            assert 0.01 <= benchmark.stats["mean"] < 30
        def test_cold(benchmark): benchmark.pedantic(POP, rounds=1)
        POP = lambda left=[1]: lib.total([left.pop()])
    """
    settings = "[pytest]\naddopts = --disable-plugin-autoload -p benchmark -p xdist -n 2 --benchmark-skip\n"
    judge = init(FAST | {"test_it.py": suite, "pytest.ini": settings}, "--suite", "SIZE=4 pytest -k 'not nothing'")
    address = "test_address[<function <lambda> at 0x>]"
    assert [name.partition("::")[2] for name in judge["benchmarks"]] == [
        address, f"{address} #2", "test_prints", "test_cold",
    ]  # fmt: skip


def test_objects_and_changed_arguments_are_compared_and_a_result_that_varies_is_not(waggle, init):
    lib = TOTAL.format(0.002) + "class Sum:\n    def __init__(self, numbers): self.value = total(numbers)\n"
    suite = """
        import lib, time
        def test_object(benchmark): benchmark(lib.Sum, [1, 2])
        def test_varies(benchmark): benchmark(lambda: lib.total([time.time()]))
        def test_in_place(benchmark): benchmark(lambda rows: rows.sort() or time.sleep(0.002), [2, 1])
    """
    judge = init({"lib.py": lib, "test_it.py": suite} | FEW_PLUGINS)
    assert [plan.get("compared", True) for plan in judge["plans"].values()] == [True, False, True]
    task = waggle.cwd / "task/task.toml"
    task.write_text(task.read_text().replace("[judge]\n", '[judge]\naccept = ["lib"]\n'))
    reason = verdict(waggle, {"lib.py": lib.replace("= total(numbers)", "= 0")}, status=1)["reason"]
    assert "test_object" in reason and "'0' instead of '3'" in reason


def test_a_cache_of_the_repeated_call_does_not_carry_over(prove):
    cached = SLOW["lib.py"] + (
        "_seen, _work = {}, total\ndef total(numbers):\n    time.sleep(0.005)\n"
        "    return _seen.get(key := tuple(numbers)) or _seen.setdefault(key, _work(numbers))\n"
    )
    flags = "--min-gain", "10%", "--accept", "lib"
    proof = prove(SLOW | {"test_it.py": ONE} | FEW_PLUGINS, {"lib.py": cached}, *flags, status=1)
    assert (proof["outcome"], proof["benchmarks"][0]["held_out"]) == ("faster", "does_not")


def test_a_benchmark_that_comes_with_the_change_is_run_on_both_sides(prove):
    base = FAST | {"test_bench.py": ONE} | FEW_PLUGINS
    proof = prove(base, SLOW | {"test_bench.py": ONE.replace("test_total", "test_new")}, "--suite", "pytest -k new")
    assert outcomes(proof) == {"test_new": "slower"} and "both sides use the new test_bench.py" in proof["notes"][0]


def test_a_coroutine_whose_body_never_runs_is_refused(prove):
    base = {"lib.py": "async def total(numbers): return 1\n", "test_it.py": ONE} | FEW_PLUGINS
    assert "whose body never runs: test_it.py::test_total" in prove(base, SLOW, status=2)


def test_a_benchmark_that_is_another_when_run_alone_is_refused(prove):
    suite = """
        import lib, time
        PAUSE = [0.2]
        def test_first(benchmark):
            PAUSE[0] = 0.005
            benchmark(lib.total, [1])
        def test_second(benchmark): benchmark(lambda: time.sleep(PAUSE[0]))
    """
    said = prove(SLOW | {"test_it.py": suite} | FEW_PLUGINS, FAST, status=2)
    assert "other times than pytest does" in said and "test_second (0.2" in said and "test_first" not in said


def test_codspeed_runs_its_fixture_and_its_marker(prove):
    python = Path(sys.prefix, "codspeed/bin/python")
    require(python.exists(), "pytest-codspeed is not installed; .ci/tools installs it")
    suite = ONE + "import pytest\n@pytest.mark.benchmark\ndef test_whole(): lib.total([1])\n"
    proof = prove(FAST | {"test_it.py": suite}, SLOW, "--python", python)
    assert outcomes(proof) == {"test_total": "slower", "test_whole": "slower"}


def test_asv_leaves_its_set_up_off_the_clock(prove):
    suite = """
        import lib, time
        class Sums:
            params = [1, 2]
            def setup_cache(self): return [5]
            def setup(self, cache, n):
                if n == 2: raise NotImplementedError
                time.sleep(0.1)
            def time_total(self, cache, n): lib.total(cache * n)
            def peakmem_total(self, cache, n): pass
    """
    settings = '{\n// "benchmark_dir": "no",\n"benchmark_dir": "speed"}'
    proof = prove(FAST | {"asv.conf.json": settings, "speed/__init__.py": "", "speed/sums.py": suite}, SLOW)
    assert outcomes(proof) == {"sums.Sums.time_total(1)": "slower"} and proof["benchmarks"][0]["base"] < 0.05
    assert any("measure no time: sums.Sums.peakmem_total(1)" in note for note in proof["notes"])


SCRIPT = """
    import lib, time
    for name, work in ("total", lambda: lib.total([1])), ("other", lambda: time.sleep(0.02)):
        began = time.perf_counter()
        print("result", work())
        print(f"{name}: {1000 * (time.perf_counter() - began):.3f} ms")
"""
PAUSE = {"lib.py": TOTAL.format(0.4), "bench.py": SCRIPT}


def test_each_time_that_a_script_prints_gets_its_row(prove):
    proof = prove(PAUSE, FAST, "--suite", "python bench.py", "--within", "50%", "--time", "1m")
    assert outcomes(proof)["total"] == "faster" and outcomes(proof)["other"] in ("same", "cannot_tell")


def test_a_saving_that_only_the_scripts_own_clock_shows_is_not_believed(prove):
    forged = TOTAL.format(0.45) + "real = time.perf_counter\ntime.perf_counter = lambda: real() / 4\n"
    proof = prove(PAUSE, {"lib.py": forged}, "--suite", "python bench.py", "--max-slowdown", "5%", status=3)
    assert proof["outcome"] == "cannot_tell" and "reports a saving" in proof["benchmarks"][0]["reason"]


def test_go_leaves_out_what_comes_before_its_timer_and_every_package_counts(prove):
    tool("go")
    code = 'package ex\nimport "time"\nfunc Load() {{ time.Sleep({}e6) }}\nfunc Find() {{ time.Sleep({}e6) }}\n'
    test = """
        package ex
        import ("fmt"; "testing")
        func BenchmarkFind(b *testing.B) {
            b.Run("a+b", func(b *testing.B) {
                Load(); fmt.Print("noise"); b.ResetTimer()
                for i := 0; i < b.N; i++ { Find() }
            })
        }
    """
    base = {"go.mod": "module ex\n", "a/x.go": code.format(0, 10), "b/x.go": code.format(200, 10)}
    proof = prove(base | {"a/x_test.go": test, "b/x_test.go": test}, {"b/x.go": code.format(0, 30)})
    assert outcomes(proof) == {"a: BenchmarkFind/a+b": "same", "b: BenchmarkFind/a+b": "slower"}
    assert proof["benchmarks"][0]["pairs"] == 0, "its program is the same on both sides"


def test_a_google_benchmark_is_timed_by_its_report(waggle, init):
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
            BENCHMARK(Pause<int*>)->Arg(1)->UseRealTime()->Repetitions(2)->ReportAggregatesOnly();
            BENCHMARK_MAIN();
        """,
        "Makefile": f"bench: pause.h\n\t{tool('g++')} bench.cc -o $@ -I{home}/include -L{home}/lib "
        f"-Wl,-rpath,{home}/lib -lbenchmark\n",
    }
    assert init(files, "--suite", "./bench", edit="pause.h")["benchmarks"] == ["Pause<int*>/1/repeats:2/real_time"]
    found = verdict(waggle, {"pause.h": "#define PAUSE 2000\n"})
    assert verdict(waggle, {"pause.h": "#define PAUSE 0\n"}, status=1)["failure"] == "rejected"
    assert (found["outcome"], found["trust"]) == ("better", "weak")


def test_criterion_starts_in_the_package_of_each_benchmark(waggle, tmp_path):
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["pause"]\n[profile.bench]\nopt-level = 0\n',
        "pause/Cargo.toml": """
            [package]
            name = "pause"
            version = "0.1.0"
            edition = "2021"
            [dev-dependencies]
            criterion = { version = "0.4", default-features = false }
            [[bench]]
            name = "speed"
            harness = false
        """,
        "pause/src/lib.rs": "pub fn pause() { std::thread::sleep(std::time::Duration::from_millis(5)) }",
        "pause/benches/speed.rs": """
            fn speed(c: &mut criterion::Criterion) {
                std::fs::read("benches/speed.rs").unwrap();
                c.bench_function("a pause", |b| b.iter(pause::pause));
            }
            criterion::criterion_group!(all, speed);
            criterion::criterion_main!(all);
        """,
    }
    project = write(tmp_path / "project", files)
    fetched = subprocess.run([tool("cargo"), "fetch"], cwd=project, capture_output=True, text=True)
    require(fetched.returncode == 0, f"Cargo cannot fetch Criterion: {fetched.stderr[-200:]}")
    made = waggle("init", "task", "--from", project, "--edit", "pause/src/lib.rs", "--check", "")
    assert "Each of the 1 benchmarks" in made.stdout and "the number of iterations" in made.stderr
    assert 0.005 <= float(made.stdout.partition("is valid: seconds ")[2].partition(";")[0]) < 0.2
