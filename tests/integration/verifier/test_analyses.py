"""Profiles and coverage, with the real profilers in the real sandbox."""

import pytest

from evidence_board.results.profiles import show_profile
from tasks.profilers.native import Callgrind, Perf
from tasks.profilers.python import PySpy, PythonTimer
from tasks.sandbox.registry import find_sandbox
from tasks.spec.load import find_task
from tests.support.command import tool
from tests.support.toy import context_for, make_task, snapshot
from verifier.jobs import profile as profile_job
from verifier.jobs.coverage import cover
from verifier.jobs.profile import NoProfile, take_profile
from waggle.scaffold.toolchains.base import Project
from waggle.scaffold.toolchains.registry import find_recipe

pytestmark = pytest.mark.anyio
TIMED = {"name": "seconds", "goal": "minimize", "source": "wall_time"}
SAME = {"command": None, "same_output": True}
PYTHON = """\
import zlib
def slow():
    return sum(n * n for n in range(4_000_000))
def native():
    return len(zlib.compress(str(list(range(400_000))).encode(), 9))
print(slow(), native())
"""
C = """\
#include <stdio.h>
static long work(long to) {
    long sum = 0;
    for (volatile long n = 0; n < to; n++) sum += n % 7;
    return sum;
}
int main(void) { printf("%ld", work(60000000)); }
"""
RUST = """\
fn work(to: u64) -> u64 {
    (0..to).map(|n| std::hint::black_box(n) % 7).sum()
}
fn main() { println!("{}", work(200_000_000)); }
"""
CARGO = '[package]\nname = "a"\nversion = "0.1.0"\n[[bin]]\nname = "a"\npath = "a.rs"\n'
NODE = "function work(to) {\n  let sum = 0;\n  for (let n = 0; n < to; n++) sum += Math.sin(n);\n  return sum;\n}\n"
NODE += "work(2e7);"
GO = "package main\n//go:noinline\nfunc work(to int) (s int) { for n := 0; n < to; n++ { s += n % 7 }; return }\n"
GO += "func main() { println(work(300000000)) }\n"


def timed_task(folder, name, source, files=(), judge=(), **run):
    files = {f"workspace/{name}": source, **dict(files)}
    return make_task(folder, files, editable=[name], metric=TIMED, judge=SAME | dict(judge), run=run)


async def profile_of(task, sandbox):
    async with context_for(task, sandbox) as context:
        return (await take_profile(context, context.prepared.task.baseline)).profile


@pytest.mark.slow
async def test_python_is_profiled_with_the_native_code_that_it_calls(tmp_path, namespaces):
    profile = await profile_of(timed_task(tmp_path, "a.py", PYTHON, command="python a.py"), namespaces)
    assert profile.profiler == "py-spy" and {spot.function for spot in profile.spots[:2]} == {"slow", "native"}
    assert "3: return sum(n * n for n in range(4_000_000))" in show_profile(profile)
    assert profile.libraries and profile.own < 0.95


@pytest.mark.slow
async def test_python_is_profiled_in_a_sandbox_without_namespaces(tmp_path, sandbox):
    landlock = await find_sandbox("landlock")
    profile = await profile_of(timed_task(tmp_path, "a.py", PYTHON, command="python a.py"), landlock)
    assert {spot.function for spot in profile.spots[:2]} == {"slow", "native"}


WORKS_WAITS_AND_COLLECTS = """\
import gc, os, threading, time
def spin():
    while time.thread_time() < 0.4: sum(range(999))
def nap():
    time.sleep(0.4)
def allocate(kept):
    while time.thread_time() < 0.4: kept += [[n] for n in range(999)]
gc.set_threshold(700, 1, 1)
if not os.fork():
    thread = threading.Thread(target=spin)
    thread.start(), thread.join(), os._exit(0)
os.wait(), allocate([]), nap(), print(1, flush=True), os._exit(0)
"""


@pytest.mark.slow
@pytest.mark.parametrize("profiler", [PySpy, PythonTimer])
async def test_collection_and_waiting_are_apart_and_a_forks_thread_is_seen(tmp_path, namespaces, monkeypatch, profiler):
    monkeypatch.setattr(profile_job, "profilers_for", lambda _: [profiler()])
    task = timed_task(tmp_path, "a.py", WORKS_WAITS_AND_COLLECTS, command="python a.py")
    profile = await profile_of(task, namespaces)
    spots = {spot.function: spot for spot in profile.spots}
    assert profile.collecting > 0.02 and spots["spin"].share > 0.1
    assert spots["nap"].waiting > 0.7 * spots["nap"].share and profile.waiting < 1.5 * spots["nap"].waiting


@pytest.mark.slow
async def test_a_suites_imports_and_set_up_are_not_in_its_profile(tmp_path, sandbox):
    source = "def prepare():\n    return sum(range(10**7))\ndef work():\n    return sum(range(10**5))\n"
    test = "import a\ndef test_work(benchmark):\n    a.prepare()\n    benchmark(a.work)\n"
    name = "test_a.py::test_work"
    task = make_task(
        tmp_path,
        {"workspace/a.py": source, "workspace/test_a.py": test},
        editable=["a.py"],
        metric=TIMED | {"source": "call_time"},
        judge=SAME | {"benchmarks": [name], "plans": {f'"{name}"': {"rounds": 5}}},
        run={"command": "exec python -m pytest -p waggle_suites.pytest_plugin -p no:cacheprovider"},
    )
    profile = await profile_of(task, sandbox)
    assert [spot.function for spot in profile.spots] == ["work"] and profile.spots[0].share > 0.8


@pytest.mark.slow
@pytest.mark.parametrize(
    ("profiler", "programs", "name", "source", "build", "command", "line"),
    [
        (Perf, ["perf", "cc"], "a.c", C, "cc -O2 a.c", "./a.out", 4),
        (Perf, ["perf", "g++"], "a.cpp", C, "g++ -O2 a.cpp", "./a.out", 4),
        (Callgrind, ["valgrind", "cc"], "a.c", C, "cc -O2 a.c", "./a.out", 4),
        (Perf, ["perf", "cargo"], "a.rs", RUST, "cargo build --release --offline", "target/release/a", 2),
        (Perf, ["perf", "go"], "a.go", GO, "go build -o a a.go", "./a", 3),
        (None, ["node"], "a.js", NODE, None, "node a.js", 3),
    ],
    ids=["C", "C++", "C under Callgrind", "Rust", "Go", "JavaScript"],
)
async def test_the_hottest_line_is_found_in_an_optimized_build_without_debug_information(
    tmp_path, namespaces, monkeypatch, profiler, programs, name, source, build, command, line
):
    for each in programs:
        tool(each)
    if profiler:
        monkeypatch.setattr(profile_job, "profilers_for", lambda _: [profiler()])
    files = snapshot({name: source, "Cargo.toml": CARGO} if name == "a.rs" else {name: source})
    recipe = find_recipe(Project(tmp_path, files, [name], command, build or command, None), (), False)
    run = {"build": build, "command": command, "readable": list(recipe.readable), "env": recipe.env}
    task = timed_task(tmp_path / "task", name, source, {"workspace/Cargo.toml": CARGO}, **run)
    top = (await profile_of(task, namespaces)).spots[0]
    assert (top.path, top.lines[0].number) == (name, line) and top.share > 0.5


@pytest.mark.slow
async def test_a_missing_profiler_gives_one_line_of_advice(tmp_path, namespaces, monkeypatch):
    for each in (Perf, Callgrind):
        monkeypatch.setattr(each, "command", lambda self: "a-program-that-is-not-there")
    with pytest.raises(NoProfile, match=r"^no profiler saw .* install perf .* or install valgrind$"):
        await profile_of(timed_task(tmp_path, "a.c", C, build=f"{tool('cc')} a.c", command="./a.out"), namespaces)


async def test_a_profile_runs_no_case_but_the_dev_ones(tmp_path, sandbox):
    source = "import os\nsplit = open(os.environ['WAGGLE_INPUT'] + '/split').read().strip()\nassert split == 'dev'\n"
    cases = {"cases": "echo $WAGGLE_SPLIT > $WAGGLE_INPUT/split"}
    task = timed_task(tmp_path, "a.py", source + PYTHON, judge=cases, command="python a.py")
    assert (await profile_of(task, sandbox)).spots


async def test_a_tasks_own_profiler_may_print_stacks_or_words(tmp_path, sandbox):
    stacks = make_task(tmp_path, run={"profile": "echo 'main (solve.sh:3);climb (solve.sh:2) 30'"})
    assert (await profile_of(stacks, sandbox)).spots[0].name == "climb in solve.sh"
    assert "cycles" in show_profile(await profile_of(find_task("kernel"), sandbox))


async def test_coverage_names_the_changed_lines_that_neither_a_case_nor_the_tests_run(tmp_path, sandbox):
    old = "def f(n):\n    return n\n"
    new = "def f(n):\n    # Why.\n    if n == 1:\n        return 1\n    if n == 2:\n        return 2\n    return n\n"
    commands = {"command": "python -c 'import a; a.f(0)'", "check": "python -c 'import a; a.f(1)'"}
    async with context_for(timed_task(tmp_path, "a.py", old, **commands), sandbox) as context:
        before = context.prepared.task.baseline
        covered = await cover(context, snapshot({"a.py": new}), before, every_case=True)
        whole = await cover(context, snapshot({"a.py": new.replace("n == 2", "n == 0")}), before, True)
    assert (covered.changed, covered.missed, covered.reason) == (4, {"a.py": (6,)}, "")
    assert (whole.changed, whole.missed) == (4, {})


async def test_coverage_follows_a_pool_of_processes_and_the_inside_of_a_long_string(tmp_path, namespaces):
    old = "import multiprocessing\ndef f(n):\n    return n\ndef g():\n    return '''\n    old\n    '''\n"
    old += "with multiprocessing.Pool(1) as pool:\n    pool.map(f, [1])\n"
    async with context_for(timed_task(tmp_path, "a.py", old, command="python a.py", timeout=3), namespaces) as context:
        before, faster = context.prepared.task.baseline, old.replace("return n", "return +n")
        in_a_worker = await cover(context, snapshot({"a.py": faster}), before, every_case=False)
        in_a_string = await cover(context, snapshot({"a.py": faster.replace("old", "new")}), before, every_case=False)
    assert (in_a_worker.changed, in_a_worker.missed, in_a_worker.reason) == (1, {}, "")
    assert in_a_string.missed == {"a.py": (5,)}


@pytest.mark.slow
async def test_code_that_never_ends_gets_one_profiler_and_is_told_why(tmp_path, sandbox):
    with pytest.raises(NoProfile, match="time limit of 2s"):
        await profile_of(timed_task(tmp_path, "a.py", "while True: pass", command="python a.py", timeout=1), sandbox)
